"""One sentence on what an object waits for, and what to do."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from metaray.api.attempts import FailureCause
from metaray.api.base import OWN_MANAGER, ParentStatus
from metaray.api.causes import WAITING, Cause, Wait
from metaray.api.raycluster import RayClusterStatus
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus, State
from metaray.kube import kinds
from metaray.kube.json import dig
from metaray.reconcile.lifecycle import OUR_FINALIZER
from metaray.view import timeline
from metaray.view.advice import ADVICE, AFTER_FAILURE, WAIT
from metaray.view.owner_tree import KUBERAY_FINALIZERS, Resource

_PATIENCE = timedelta(minutes=10)
_WAITS_FOR_OTHERS = (Cause.EARLIER_JOB_ACTIVE, Cause.UPDATING, Cause.QUEUED)


@dataclass(frozen=True)
class Explanation:
    finding: str
    advice: str = ""
    ignored: str = ""
    """The fields that have no effect."""

    @classmethod
    def of_wait(cls, wait: Wait) -> "Explanation":
        return cls(_in_brief(wait.message), ADVICE[wait.cause])

    def __str__(self) -> str:
        sentence = f"{self.finding.rstrip('. ')}{f'; {self.advice}' if self.advice else ''}."
        return f"{sentence} Ignored: {self.ignored.rstrip('. ')}." if self.ignored else sentence


def explain(root: Resource, now: datetime | None = None) -> Explanation:
    status = ParentStatus.from_stored(root.json.get("status") or {})
    ignored = status.condition("FieldsIgnored")
    found = _of_state(root, status)
    found = _unless_futile(root, status, found, now or datetime.now(UTC)) if found.advice == WAIT else found
    return replace(found, ignored=ignored.message if ignored else "")


def _of_state(root: Resource, status: ParentStatus) -> Explanation:
    migrate = f"run the commands that `metaray migrate -n {root.meta.namespace}` prints"
    manager = dig(root.json, "spec", "managedBy")
    foreign = [name for name in root.meta.finalizers if not name.startswith(OUR_FINALIZER)]
    if root.meta.is_terminating and foreign and len(foreign) == len(root.meta.finalizers):
        advice = migrate if foreign[0] in KUBERAY_FINALIZERS else "only its owner should remove that"
        return Explanation(f"Its deletion waits for the finalizer {foreign[0]}", advice)
    if manager and manager != OWN_MANAGER:
        return Explanation(f"It is managed by {manager}, so metaray leaves it alone", "ask that controller")
    if unclaimed := next((child for resource in (root, *root.descendants()) for child in resource.unclaimed), None):
        return Explanation(f"{unclaimed.title} has not been taken over by metaray", migrate)
    if status.observed_generation != root.meta.generation:
        return Explanation("metaray has not handled its latest spec yet", "if that lasts, run `metaray doctor`")
    return _of_end(root, status) or _of_progress(root, status)


def _of_end(root: Resource, status: ParentStatus) -> Explanation | None:
    """For an object that will do no more as it is."""
    job = RayJobStatus.from_stored(root.json.get("status") or {}) if root.kind is kinds.RAY_JOB else RayJobStatus()
    last = job.attempts[-1] if job.attempts else None
    if invalid := status.condition("SpecValid"):
        again = ", and create the job again" if job.job_deployment_status == State.VALIDATION_FAILED else ""
        return Explanation(f"Its spec is invalid: {invalid.message}", ADVICE[Cause.INVALID_SPEC] + again)
    if job.is_finished and last and last.cause:
        verb = "failed" if status.is_condition_true("Failed") else "ended"
        return Explanation(
            f"It has {verb} ({last.cause}): {_in_brief(last.message)}",
            AFTER_FAILURE[FailureCause(last.cause)].then("create the job again"),
        )
    if status.is_condition_true("Complete"):
        return Explanation("It has finished, and waits for nothing")
    if failure := status.condition("Failed"):
        finding = f"It has failed ({failure.reason}): {_in_brief(job.message or failure.message)}"
        return Explanation(finding, "mend the cause, and create the job again")
    return None


def _of_progress(root: Resource, status: ParentStatus) -> Explanation:
    if wait := next((pod.stuck for pod in root.pods() if pod.is_alive and pod.stuck), status.wait):
        return Explanation.of_wait(wait)
    last = RayCronJobStatus.from_stored(root.json.get("status") or {}).last_outcome
    if last and last.state != State.COMPLETE:
        finding = f"Its latest job, {last.job_name}, has failed ({last.cause}): {_in_brief(last.message)}"
        return Explanation(finding, AFTER_FAILURE[FailureCause(last.cause)].for_a_cron_job)
    summary = status.condition("Ready") or status.condition("Running")
    if not summary:
        return Explanation("metaray has not handled it yet", "if that lasts, run `metaray doctor`")
    if status.is_condition_true("Suspended"):
        return Explanation.of_wait(Wait(Cause.SUSPENDED, summary.message))
    if summary.status != "True":
        return Explanation(summary.message)
    return Explanation(f"{summary.message.rstrip('. ')}, and it waits for nothing")


def _unless_futile(root: Resource, status: ParentStatus, found: Explanation, now: datetime) -> Explanation:
    """What looks like a start can be a pod's next try, or can have gone on for too long."""
    if any(dig(pool.json, "spec", "maxClusters") == 0 for pool in root.children if pool.is_borrowed):
        return replace(found, advice="raise the pool's maxClusters, since with 0 no job gets a cluster")
    for pod in root.pods():
        for container in (c for c in pod.status.container_statuses if pod.is_unready_since_a_crash_of(c)):
            again = f"Container {container.name} of pod {pod.name} has exited, and is starting again"
            return Explanation(again, ADVICE[Cause.CRASH_LOOP])
    for cluster in (resource for resource in (root, *root.descendants()) if resource.kind is kinds.RAY_CLUSTER):
        own = RayClusterStatus.from_stored(cluster.json.get("status") or {})
        for failures in (f for f in own.pod_failures.values() if f.rounds > 1 and now - f.retry_time < _PATIENCE):
            if not own.is_condition_true("Ready"):
                return Explanation(f"Its pods keep failing. {failures.message}", ADVICE[Cause.POD_FAILED])
    waiting = status.condition(WAITING)
    if waiting and Cause(waiting.reason) not in _WAITS_FOR_OTHERS and now - waiting.last_transition_time > _PATIENCE:
        lasted = timeline.duration((now - waiting.last_transition_time).total_seconds())
        return replace(
            found, advice=f"after {lasted} that is unlikely to pass. Run `kubectl describe` on what it names"
        )
    return found


def _in_brief(message: str) -> str:
    """A traceback's first and last lines."""
    first, *others = message.strip().split("\n")
    return f"{first} … {others[-1].strip()}" if others else first
