"""A RayJob during one decision: its spec, the status so far, and the moves between states."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from metaray.api.attempts import Attempt, FailureCause
from metaray.api.base import INT32_MAX
from metaray.api.causes import Wait
from metaray.api.raycluster import PROVISIONED, RayClusterStatus
from metaray.api.rayjob import (
    FINAL_IN_RAY,
    SAVING_OUTPUT,
    STOPPING,
    RayJobInfo,
    RayJobSpec,
    RayJobStatus,
    Reason,
    State,
)
from metaray.kinds.raycluster.dashboard import Dashboard
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayjob.attempt import attempt_spec, failure_policy, records
from metaray.kinds.rayjob.attempt.failure import Diagnosis, Failure
from metaray.kinds.rayjob.sources.base import ClusterSource
from metaray.kinds.rayjob.submitters.base import Submitter
from metaray.kube import kinds, labels, names
from metaray.protocol.objects import Meta
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync
from metaray.reconcile.validation import Validated

STARTING = (State.INITIALIZING, State.WAITING)
UNDER_WAY = (*STARTING, State.RUNNING)


@dataclass
class RayJob:
    sync: Sync
    draft: Draft
    validated: Validated[RayJobSpec]
    """The spec as it is written now."""
    spec: RayJobSpec
    """The spec that the attempt goes by."""
    stored: RayJobStatus
    status: RayJobStatus
    source_for: Callable[[RayJobSpec], type[ClusterSource]]
    submitter_for: Callable[[RayJobSpec], type[Submitter]]
    waiting: Wait | None = None

    @property
    def source(self) -> ClusterSource:
        return self.source_for(self.spec)(self)

    @property
    def submitter(self) -> Submitter:
        return self.submitter_for(self.spec)(self)

    @property
    def has_valid_spec(self) -> bool:
        """Without one, the attempt goes on, but gets neither a cluster nor a submitter."""
        return self.validated.valid_spec is not None

    @property
    def name(self) -> str:
        return self.sync.meta.name

    @property
    def state(self) -> str:
        return self.status.job_deployment_status

    @property
    def has_ended_in_ray(self) -> bool:
        return self.status.job_status in FINAL_IN_RAY

    @property
    def attempt_seconds(self) -> float:
        return self.sync.seconds_since(self.status.start_time or self.sync.now)

    @property
    def child_labels(self) -> dict[str, str]:
        return labels.origin("RayJob", self.name) | {labels.ATTEMPT: str(self.status.attempt)}

    @property
    def generated_job_id(self) -> str:
        return f"{self.name}-{names.suffix(f'{self.sync.meta.uid}/job', self.status.attempt)}"

    @cached_property
    def cluster(self) -> ObservedCluster | None:
        """The attempt's cluster, if it exists."""
        return ObservedCluster.of(self.sync, self.source.find())

    @property
    def live_cluster(self) -> ObservedCluster | None:
        """The same as the API server has it now."""
        name = self.status.ray_cluster_name
        return ObservedCluster.of(self.sync, self.sync.get_object(kinds.RAY_CLUSTER, name)) if name else None

    @property
    def ray(self) -> Dashboard:
        return Dashboard(self.sync, self.status.ray_cluster_name)

    def is_of_this_attempt(self, child: Meta) -> bool:
        """A child without our label is KubeRay's, from the attempt that we took over."""
        return child.number(labels.ATTEMPT) in (None, self.status.attempt)

    def is_recorded(self) -> bool:
        """Whether the stored status has this state yet. Until it has, nothing may be destroyed on its account."""
        return self.stored.job_deployment_status == self.state

    def may_have_reached_ray(self) -> bool:
        if not self.status.job_id:
            return False
        return self.state != State.INITIALIZING or self.submitter.may_have_sent()

    def enter(self, state: State, reason: str = "", message: str = "") -> None:
        self.status.job_deployment_status = state.value
        self.status.reason, self.status.message = str(reason), message

    def begin(self, attempt: int) -> None:
        """Starts an attempt. Its names follow from its number, so a stale sync starts the same one again."""
        self.forget_attempt()
        status = self.status
        if self.has_valid_spec:
            status.attempt_spec = {}
            self.refresh_spec()
        status.attempt, status.start_time = attempt, self.sync.stamp
        status.ray_cluster_name = self.source.name_for(attempt)
        if not self.submitter.is_the_user:
            status.job_id = self.spec.job_id or self.generated_job_id
        if self.spec.job_id and self.source.has_other_jobs and attempt > 1:  # Ray still has the earlier ones
            status.job_id += f"-{attempt}"
        self.enter(State.INITIALIZING)
        records.ensure_current(status)

    def refresh_spec(self) -> None:
        """For when `status.attemptSpec` has changed."""
        self.spec = attempt_spec.in_force(self.validated, self.status) or self.spec
        self._forget_cluster()

    def use_cluster(self, name: str) -> None:
        self.status.ray_cluster_name = name
        records.ensure_current(self.status)
        self._forget_cluster()

    def hand_to_ray(self) -> None:
        """The job is on its way there, or waits for the user to send it."""
        if self.cluster:
            self.status.dashboard_url = self.cluster.dashboard_address
        self.waiting = None
        self.enter(State.RUNNING if self.status.job_id else State.WAITING)

    def complete(self, reason: str = "", message: str = "", diagnosis: Diagnosis | None = None) -> None:
        if self.status.job_status == "SUCCEEDED":
            self.status.succeeded += 1
        self._close_attempt(diagnosis)
        self._finish(State.COMPLETE, reason, message)

    def suspend(self) -> None:
        self._close_attempt(Diagnosis(FailureCause.STOPPED, "The job was suspended"))
        self.enter(State.SUSPENDING)

    def stop(self, message: str) -> None:
        """Ends the job, whatever would allow another attempt. KubeRay has no reason for that."""
        self._close_attempt(Diagnosis(FailureCause.STOPPED, message))
        self._finish(State.FAILED, Reason.APP_FAILED, message)

    def refuse(self, message: str) -> None:
        """Ends a job that no further attempt could submit either."""
        self._close_attempt(Diagnosis(FailureCause.SUBMISSION_FAILED, message))
        self.status.failed = min(self.status.failed + 1, INT32_MAX)
        self._finish(State.FAILED, Reason.SUBMISSION_FAILED, message)

    def fail(self, failure: Failure) -> None:
        """Fails the attempt, and the job with it unless `failurePolicy` or `backoffLimit` allows another."""
        status = self.status
        action = failure_policy.action_for(self.spec, status, failure.diagnosis)
        if failure.is_lost and status.job_status:
            status.job_status = "FAILED"
        record = self._close_attempt(failure.diagnosis)
        record.ignored = action == failure_policy.IGNORE
        if record.ignored:
            status.ignored_failures += 1
        else:
            status.failed = min(status.failed + 1, INT32_MAX)
        may_be_retried = action == failure_policy.COUNT if action else failure.may_be_retried
        if record.ignored or (may_be_retried and status.failed <= self.spec.backoff_limit):
            self.waiting = None
            self.enter(State.RETRYING, failure.reason, failure.message)
        else:
            self._finish(State.FAILED, failure.reason, failure.message)

    def begin_winding_down(self) -> None:
        """Notes what is left to do for an attempt that may have reached Ray."""
        if not self.has_ended_in_ray:
            self.status.set_condition(STOPPING, True, "AttemptIsOver", "The driver is to be stopped", self.sync.now)
        if self.sync.settings.record_log_tail:
            self.status.set_condition(SAVING_OUTPUT, True, "AttemptIsOver", "The output is to be saved", self.sync.now)

    def forget_attempt(self) -> None:
        status = self.status
        status.ray_cluster_name = status.job_id = status.dashboard_url = status.job_status = ""
        status.ray_cluster_status, status.ray_job_info = RayClusterStatus(), RayJobInfo()
        status.job_status_check_failure_start_time = None
        status.clear_condition(STOPPING)
        status.clear_condition(SAVING_OUTPUT)
        self._forget_cluster()

    def _forget_cluster(self) -> None:
        vars(self).pop("cluster", None)

    def _close_attempt(self, diagnosis: Diagnosis | None) -> Attempt:
        if self.may_have_reached_ray():
            self.begin_winding_down()
        return records.close(self.status, self.sync.stamp, diagnosis, keeps_log=self.sync.settings.record_log_tail)

    def _finish(self, state: State, reason: str, message: str) -> None:
        self.status.end_time = self.sync.stamp
        self.waiting = None
        self.enter(state, reason, message)


def has_lost_its_head(cluster: ObservedCluster) -> bool:
    return cluster.status.is_condition_true(PROVISIONED) and not cluster.status.head.pod_name
