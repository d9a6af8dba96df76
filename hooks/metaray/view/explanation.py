"""What a Ray object waits for or why it has failed, and what to do, from the object alone."""

from dataclasses import dataclass, replace
from datetime import datetime

from metaray.api.attempts import FailureCause
from metaray.api.base import ParentStatus
from metaray.api.causes import RECONCILING, STALLED, WAITING, Cause, Wait
from metaray.api.download import AWAITING_DOWNLOAD, Stage
from metaray.api.raycluster import RayClusterStatus
from metaray.api.rayclusterpool import RayClusterPoolStatus
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus, State
from metaray.api.rayservice import DRAINING, RayServiceStatus
from metaray.reconcile.lifecycle import OUR_FINALIZER
from metaray.view import state, text, versions
from metaray.view.advice import ADVICE, AFTER_A_FAILED_VERSION, AFTER_FAILURE, STEPS, STEPS_AFTER_FAILURE, WAIT, Step
from metaray.view.owner_tree import KUBERAY_FINALIZERS, Resource
from metaray.view.state import Health

_SUSPENSIONS = (Cause.SUSPENDED, Cause.IDLE_SUSPENDED)
_AS_PLANNED = (Cause.EARLIER_JOB_ACTIVE, Cause.POOL_FULL)
_MAY_TAKE_LONG = (Cause.EARLIER_JOB_ACTIVE, Cause.UPDATING, Cause.QUEUED)
_AGAIN = "create the job again"


@dataclass(frozen=True)
class Explanation:
    health: Health
    message: str
    """One line, for a row beside the state and the cause."""
    cause: str = ""
    advice: str = ""
    step: Step | None = None
    in_full: str = ""
    """The message as a sentence that stands alone, where it is none by itself."""
    notes: tuple[str, ...] = ()
    brief_since: datetime | None = None
    """When a wait began that should soon be over."""

    @classmethod
    def of_wait(cls, wait: Wait, health: Health) -> "Explanation":
        return cls(health, text.one_line(wait.message), wait.cause.value, ADVICE[wait.cause], STEPS.get(wait.cause))

    @property
    def finding(self) -> str:
        return self.in_full or self.message

    def with_note(self, note: str) -> "Explanation":
        return replace(self, notes=(*self.notes, note))

    def __str__(self) -> str:
        first = "; ".join(filter(None, [self.finding.rstrip(". "), self.advice]))
        return " ".join(f"{sentence.rstrip('. ')}." for sentence in (first, *self.notes))


def of(resource: Resource, status: ParentStatus) -> Explanation:
    found = (
        _of_deletion(resource, status)
        or _of_other_manager(resource)
        or _of_ended_job(status)
        or _of_unhandled(resource, status)
        or _of_invalid_spec(status)
        or _of_closed_pool(resource, status)
        or _of_latest_run(status)
        or _of_final_stall(status)
        or _of_failed_version(status)
        or _of_wait(resource, status)
        or _of_routine(status)
    )
    if not resource.meta.is_terminating:
        found = _with_download(found, status)
    if serving := _older_version_that_serves(status):
        found = found.with_note(f"Version {serving} serves meanwhile")
    ignored = status.condition("FieldsIgnored")
    return found.with_note(f"Ignored: {ignored.message}") if ignored else found


def is_handled(status: ParentStatus) -> bool:
    """Whether metaray has written this status."""
    return bool(status.observed_generation and (status.condition("Ready") or status.condition("Running")))


def _of_deletion(resource: Resource, status: ParentStatus) -> Explanation | None:
    if not resource.meta.is_terminating:
        return None
    finalizers, since = resource.meta.finalizers, resource.meta.deletion_timestamp
    if not finalizers or any(name.startswith(OUR_FINALIZER) for name in finalizers):
        return _of_wait(resource, status) or Explanation(Health.BUSY, "It is being deleted", brief_since=since)
    message = f"Its deletion waits for the finalizer {finalizers[0]}"
    if finalizers[0] in KUBERAY_FINALIZERS:
        return Explanation(Health.ATTENTION, message, advice="finish the move from KubeRay", step=Step.MIGRATE)
    return Explanation(Health.BUSY, message, advice="only its owner should remove that")


def _of_other_manager(resource: Resource) -> Explanation | None:
    manager = state.other_manager(resource)
    if not manager:
        return None
    in_full = f"It is managed by {manager}, so metaray leaves it alone"
    return Explanation(Health.AT_REST, f"By {manager}", advice="ask that controller", in_full=in_full)


def _of_ended_job(status: ParentStatus) -> Explanation | None:
    if not isinstance(status, RayJobStatus) or not status.is_finished:
        return None
    has_failed = status.job_deployment_status == State.FAILED
    last = status.attempts[-1] if status.attempts else None
    if last and last.cause:
        cause, message = FailureCause(last.cause), text.one_line(last.message)
        return Explanation(
            Health.ATTENTION if has_failed else Health.AT_REST,
            message,
            last.cause,
            AFTER_FAILURE[cause].then(_AGAIN),
            STEPS_AFTER_FAILURE.get(cause),
            in_full=f"It has {'failed' if has_failed else 'ended'} ({last.cause}): {message}",
        )
    if has_failed:
        message = text.one_line(status.message)
        in_full = f"It has failed ({status.reason}): {message}"
        return Explanation(Health.ATTENTION, message, status.reason, f"mend the cause, and {_AGAIN}", in_full=in_full)
    if status.is_stopping and status.wait:
        return Explanation.of_wait(status.wait, Health.BUSY)
    return Explanation(Health.AT_REST, "", in_full="It has finished")


def _with_download(found: Explanation, status: ParentStatus) -> Explanation:
    """A failure stays the cause, with the download beside it."""
    download = status.condition(AWAITING_DOWNLOAD)
    if not download or download.reason in (Stage.DOWNLOADED, Stage.NOT_STARTED):
        return found
    message, wait = text.one_line(download.message), status.wait
    if found.cause:
        advice = ADVICE[wait.cause] if wait and wait.cause is Cause.AWAITING_DOWNLOAD else ""
        both = replace(found, message=f"{found.message.rstrip('. ')}. {message}", in_full=found.finding)
        return both.with_note("; ".join(filter(None, [message, advice])))
    if wait:
        return replace(Explanation.of_wait(wait, Health.BUSY), in_full=f"It has finished. {message}")
    return Explanation(Health.ATTENTION, message, in_full=f"It has finished. {message}")


def _of_unhandled(resource: Resource, status: ParentStatus) -> Explanation | None:
    advice, step = "if that lasts, check the installation", Step.CHECK_THE_INSTALLATION
    if not is_handled(status):
        since = resource.meta.creation_timestamp
        return Explanation(Health.BUSY, "metaray has not handled it yet", "", advice, step, brief_since=since)
    if status.observed_generation != resource.meta.generation:
        return Explanation(Health.BUSY, "metaray has not handled its latest spec yet", "", advice, step)
    return None


def _of_invalid_spec(status: ParentStatus) -> Explanation | None:
    invalid = status.condition("SpecValid")
    if not invalid:
        return None
    message, advice = text.one_line(invalid.message), ADVICE[Cause.INVALID_SPEC]
    if isinstance(status, RayJobStatus) and status.job_deployment_status == State.VALIDATION_FAILED:
        advice = f"{advice}, and {_AGAIN}"
    return Explanation(Health.ATTENTION, message, invalid.reason, advice, in_full=f"Its spec is invalid: {message}")


def _of_closed_pool(resource: Resource, status: ParentStatus) -> Explanation | None:
    if not isinstance(status, RayClusterPoolStatus) or not state.is_closed_pool(resource):
        return None
    return Explanation(
        Health.ATTENTION if status.queued else Health.AT_REST,
        "maxClusters is 0, so no job gets a cluster",
        Cause.POOL_FULL.value,
        "raise the pool's maxClusters",
        Step.RAISE_THE_LIMIT,
    )


def _of_latest_run(status: ParentStatus) -> Explanation | None:
    last = status.last_outcome if isinstance(status, RayCronJobStatus) else None
    if not last or last.state == State.COMPLETE:
        return None
    if status.wait and status.wait.cause is not Cause.EARLIER_JOB_ACTIVE:
        return None
    message, advice = text.one_line(last.message), AFTER_FAILURE[FailureCause(last.cause)].for_a_cron_job
    in_full = f"Its latest job, {last.job_name}, has failed ({last.cause}): {message}"
    return Explanation(Health.ATTENTION, message, last.cause, advice, in_full=in_full)


def _of_final_stall(status: ParentStatus) -> Explanation | None:
    """Such as a service that has used up its time to start."""
    stalled = status.condition(STALLED)
    if not stalled or (status.wait and status.wait.cause == stalled.reason):
        return None
    advice = "mend the cause, and create it again"
    return Explanation(Health.ATTENTION, text.one_line(stalled.message), stalled.reason, advice)


def _of_failed_version(status: ParentStatus) -> Explanation | None:
    failed, wait = state.failed_version(status), status.wait
    if not isinstance(status, RayServiceStatus) or not failed or not wait or wait.cause != failed.cause:
        return None
    advice, message = AFTER_A_FAILED_VERSION[wait.cause], text.one_line(wait.message)
    if earlier := versions.way_back(status):
        advice = f"{advice}, or roll back to version {earlier.number}"
    if status.serving_version and wait.cause is Cause.APPLICATION_FAILED:  # Serve's preamble would fill a row
        error = text.plain(failed.message).strip().split("\n")[-1].strip()
        message = f"Version {failed.number} has failed, and version {status.serving_version} serves. {error}"
    return Explanation(Health.ATTENTION, message, wait.cause.value, advice, Step.LEAVE_THE_FAILED_VERSION)


def _older_version_that_serves(status: ParentStatus) -> int | None:
    """While the spec's is not there yet. The message on one that has failed says this by itself."""
    if not isinstance(status, RayServiceStatus) or state.failed_version(status):
        return None
    is_behind = status.serving_version != status.spec_version and status.is_condition_true("Ready")
    return status.serving_version if is_behind else None


def _of_wait(resource: Resource, status: ParentStatus) -> Explanation | None:
    wait, waiting = status.wait, status.condition(WAITING)
    if not wait or not waiting:
        return None
    if wait.cause is Cause.SUSPENDED and state.is_in_a_kueue_queue(resource):
        advice = "Kueue resumes it once its quota has room, and its Workload says what is lacking"
        return replace(Explanation.of_wait(wait, Health.AT_REST), advice=advice)
    if wait.cause in _SUSPENSIONS and state.asks_for_suspension(resource):
        return Explanation.of_wait(wait, Health.AT_REST)
    if wait.cause is Cause.SUSPENDED:  # its cluster is, and does not resume by itself
        return replace(Explanation.of_wait(wait, Health.ATTENTION), advice="resume that cluster")
    if wait.cause.needs_a_person or wait.cause is Cause.IDLE_SUSPENDED:
        return Explanation.of_wait(wait, Health.ATTENTION)
    if wait.cause in _AS_PLANNED:
        return Explanation.of_wait(wait, Health.WELL)
    found = Explanation.of_wait(wait, Health.BUSY)
    if found.advice == WAIT and wait.cause not in _MAY_TAKE_LONG:
        return replace(found, brief_since=waiting.last_transition_time)
    return found


def _of_routine(status: ParentStatus) -> Explanation:
    """For an object that waits for nothing."""
    if isinstance(status, RayJobStatus):
        return _of_active_job(status)
    ready = status.condition("Ready")
    message = text.one_line(ready.message) if ready else ""
    health = Health.BUSY if status.condition(RECONCILING) else Health.WELL
    if not ready or ready.status != "True":
        return Explanation(health, message)
    if isinstance(status, RayClusterStatus):
        message = state.counts(status) or "No workers"
        return Explanation(health, message, in_full="Every pod is ready, and it waits for nothing")
    if isinstance(status, RayClusterPoolStatus):
        return Explanation(Health.AT_REST if ready.reason == "Idle" else health, state.counts(status), in_full=message)
    if isinstance(status, RayServiceStatus) and status.active_service_status.application_statuses:
        return _of_serving(status, health)
    return Explanation(health, message)


def _of_serving(status: RayServiceStatus, health: Health) -> Explanation:
    """An old cluster that is still there costs as much as the one that serves."""
    applications, draining = ", ".join(status.active_service_status.application_statuses), status.condition(DRAINING)
    old = f". {text.one_line(draining.message)}" if draining else ""
    return Explanation(health, f"Serves {applications}{old}", in_full=f"It serves {applications}{old}")


def _of_active_job(status: RayJobStatus) -> Explanation:
    cluster = status.ray_cluster_name
    if status.job_deployment_status != State.RUNNING:
        return Explanation(Health.BUSY, text.one_line(status.message) or "metaray is about to take its next step")
    if status.job_status == "RUNNING":
        return Explanation(Health.BUSY, f"On {cluster}", in_full=f"Its driver runs on RayCluster {cluster}")
    if status.job_status in ("", "PENDING"):
        pending = Explanation(Health.BUSY, f"Ray has yet to start its driver on RayCluster {cluster}")
        return pending.with_note(f"Ray says: {text.one_line(status.message)}") if status.message else pending
    return Explanation(Health.BUSY, f"Its driver has ended as {status.job_status}")
