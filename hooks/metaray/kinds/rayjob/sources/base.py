"""What an attempt needs of the source of its cluster."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, ClassVar

from metaray.api.attempts import FailureCause
from metaray.api.base import Problem
from metaray.api.causes import Wait
from metaray.api.rayjob import RayJobSpec, Reason
from metaray.kinds.rayjob import child_names
from metaray.kinds.rayjob.attempt.failure import Diagnosis, Failure
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.protocol.objects import Meta, Object

if TYPE_CHECKING:
    from metaray.kinds.rayjob.rayjob import RayJob

_CLOCK_SKEW = timedelta(seconds=2)


class ClusterSource(ABC):
    is_child: ClassVar[bool] = True
    """Whether the cluster is the job's child. Then its changes wake the job, and its deletion ends the driver."""
    has_other_jobs: ClassVar[bool] = False
    """Whether its Ray may know other jobs, this job's earlier attempts among them."""
    makes_cluster: ClassVar[bool] = False
    """Whether the job creates the cluster, and so chooses how its pods start."""

    def __init__(self, rayjob: "RayJob") -> None:
        self.rayjob = rayjob

    @staticmethod
    @abstractmethod
    def problems(spec: RayJobSpec) -> Iterator[Problem]: ...

    @abstractmethod
    def name_for(self, attempt: int) -> str:
        """The cluster's name, if that is known when the attempt begins."""

    @abstractmethod
    def acquire(self) -> None:
        """Takes the next step towards a cluster, for an attempt that is starting."""

    @abstractmethod
    def absence(self) -> Wait:
        """What it means that the cluster is not found."""

    def place(self) -> str:
        """Where an attempt begins, in words."""
        return f"on RayCluster {self.rayjob.status.ray_cluster_name}"

    def find(self) -> Object | None:
        return self.rayjob.sync.children.get(kinds.RAY_CLUSTER, self.rayjob.status.ray_cluster_name)

    def is_settled(self) -> bool:
        """Whether no later sync can give this attempt another cluster, so that the job may be sent."""
        return True

    def maintain(self) -> None:
        """For an attempt that is running."""
        return

    def release(self) -> None:
        """For a job that has finished: gives back what was reserved for it."""
        return

    def loss_by_deletion(self) -> Failure | None:
        """The attempt's failure, if its cluster has been deleted."""
        sync, name = self.rayjob.sync, self.rayjob.status.ray_cluster_name
        live = sync.get_object(kinds.RAY_CLUSTER, name)
        if live:
            is_deleted = live.metadata.is_terminating or self._is_newer_than_the_job(live.metadata)
        else:
            is_deleted = sync.is_missing(kinds.RAY_CLUSTER, name)
        if not is_deleted:
            return None
        message = f"RayCluster {name} was deleted, and the job with it"
        return Failure(Reason.APP_FAILED, message, Diagnosis(FailureCause.DISRUPTED, message), is_lost=True)

    def backup_name(self) -> str:
        """The name of the Service that carries the backup of the job's status."""
        return child_names.outcome(self.rayjob.name)

    def backup_service(self) -> Json | None:
        """That Service. A first attempt that is under way needs none, since it would begin again as the same."""
        rayjob = self.rayjob
        if not rayjob.status.attempt_is_over and rayjob.status.attempt <= 1:
            return None
        return kinds.SERVICE.new(self.backup_name(), labels.origin("RayJob", rayjob.name), spec={"clusterIP": "None"})

    def _is_newer_than_the_job(self, cluster: Meta) -> bool:
        created, submitted = cluster.creation_timestamp, self.rayjob.status.ray_job_info.start_time
        return bool(created and submitted and created > submitted + _CLOCK_SKEW)
