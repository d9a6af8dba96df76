"""A RayJob during one decision: its spec, the status so far, and the moves between states."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from metaray.api.causes import Wait
from metaray.api.raycluster import RayClusterStatus
from metaray.api.rayjob import FINAL_IN_RAY, Mode, RayJobInfo, RayJobSpec, RayJobStatus, State
from metaray.cluster.observed import ObservedCluster
from metaray.decision.draft import AT_ONCE, Draft
from metaray.decision.sync import Sync
from metaray.job import cluster_source
from metaray.job.failure import Failure
from metaray.kube import labels, names
from metaray.protocol.objects import Meta


@dataclass
class RayJob:
    sync: Sync
    draft: Draft
    spec: RayJobSpec
    status: RayJobStatus
    waiting: Wait | None = None

    @property
    def name(self) -> str:
        return self.sync.meta.name

    @property
    def state(self) -> str:
        return self.status.job_deployment_status

    @property
    def mode(self) -> Mode:
        return Mode(self.spec.submission_mode)

    @property
    def has_ended_in_ray(self) -> bool:
        return self.status.job_status in FINAL_IN_RAY

    @property
    def child_labels(self) -> dict[str, str]:
        return labels.origin("RayJob", self.name) | {labels.ATTEMPT: str(self.status.attempt)}

    @cached_property
    def source(self) -> cluster_source.ClusterSource:
        return cluster_source.of(self.sync, self.spec)

    @cached_property
    def cluster(self) -> ObservedCluster | None:
        """The attempt's cluster, if it exists."""
        return ObservedCluster.of(self.sync, self.source.find(self.status.ray_cluster_name))

    def is_of_this_attempt(self, child: Meta) -> bool:
        """A child without our label is KubeRay's, from the attempt that we took over."""
        return child.number(labels.ATTEMPT) in (None, self.status.attempt)

    def is_recorded(self) -> bool:
        """Whether the stored status has this state yet. Until it has, nothing may be destroyed on its account."""
        recorded = self.sync.parent.status.get("jobDeploymentStatus") == self.state
        if not recorded:
            self.draft.wake_in(AT_ONCE)
        return recorded

    def after_start(self, seconds: int | None) -> datetime | None:
        start = self.status.start_time
        return start + timedelta(seconds=seconds) if start and seconds is not None else None

    def enter(self, state: State, reason: str = "", message: str = "") -> None:
        self.status.job_deployment_status, self.status.reason, self.status.message = state.value, str(reason), message

    def begin(self, attempt: int) -> None:
        """Starts an attempt. Its names follow from its number, so a stale sync starts the same one again."""
        self.forget_attempt()
        status, uid = self.status, self.sync.meta.uid
        status.attempt, status.start_time = attempt, self.sync.stamp
        status.ray_cluster_name = self.source.name_for(attempt)
        if self.mode != Mode.INTERACTIVE:
            status.job_id = self.spec.job_id or f"{self.name}-{names.suffix(f'{uid}/job', attempt)}"
        if self.spec.job_id and self.source.is_shared and attempt > 1:  # Ray still has the earlier ones
            status.job_id += f"-{attempt}"
        self.enter(State.INITIALIZING)

    def forget_attempt(self) -> None:
        status = self.status
        status.ray_cluster_name = status.job_id = status.dashboard_url = status.job_status = ""
        status.ray_cluster_status, status.ray_job_info = RayClusterStatus(), RayJobInfo()
        status.job_status_check_failure_start_time = None
        vars(self).pop("cluster", None)

    def complete(self, reason: str = "", message: str = "") -> None:
        self.status.succeeded += self.status.job_status == "SUCCEEDED"
        self._finish(State.COMPLETE, reason, message)

    def fail(self, failure: Failure) -> None:
        """Ends the attempt as a failure, and the job with it unless `backoffLimit` allows another."""
        self.status.failed = min(self.status.failed + 1, 2**31 - 1)
        if self.status.failed <= self.spec.backoff_limit and failure.may_be_retried:
            self.enter(State.RETRYING, failure.reason, failure.message)
        else:
            self._finish(State.FAILED, failure.reason, failure.message)

    def _finish(self, state: State, reason: str, message: str) -> None:
        self.status.end_time = self.sync.stamp
        self.waiting = None
        self.enter(state, reason, message)
