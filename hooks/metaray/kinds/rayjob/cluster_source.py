"""Where a job's cluster comes from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import RayJobSpec
from metaray.kube import kinds, names
from metaray.protocol.objects import Object
from metaray.reconcile.sync import Sync


@dataclass(frozen=True)
class ClusterSource(ABC):
    sync: Sync
    spec: RayJobSpec

    is_shared: ClassVar[bool]
    """A shared cluster is no child: it sends us no events, outlives the attempt, and still knows earlier ones."""
    makes_cluster: ClassVar[bool] = False
    """Whether the job creates the cluster, and so creates it again if it goes."""

    @abstractmethod
    def name_for(self, attempt: int) -> str: ...

    @abstractmethod
    def find(self, name: str) -> Object | None: ...

    @abstractmethod
    def absence(self, name: str) -> Wait:
        """What it means that the cluster is not found."""


class OwnCluster(ClusterSource):
    """`rayClusterSpec`: each attempt gets a new cluster, as a child."""

    is_shared = False
    makes_cluster = True

    def name_for(self, attempt: int) -> str:
        return f"{self.sync.meta.name}-{names.suffix(f'{self.sync.meta.uid}/cluster', attempt)}"

    def find(self, name: str) -> Object | None:
        return self.sync.children.get(kinds.RAY_CLUSTER, name)

    def absence(self, name: str) -> Wait:
        return Wait(Cause.CREATING, f"RayCluster {name} is being created")


class SharedCluster(ClusterSource):
    """`clusterSelector`: every attempt runs on one cluster that exists already."""

    is_shared = True

    def name_for(self, attempt: int) -> str:
        return self.spec.selected_cluster

    def find(self, name: str) -> Object | None:
        return self.sync.get_object(kinds.RAY_CLUSTER, name) if name else None

    def absence(self, name: str) -> Wait:
        return Wait(Cause.NOT_FOUND, f"RayCluster {name} does not exist")


class PoolCluster(ClusterSource):
    """`clusterSelector` with a pool: each attempt is handed a running cluster, which then is a child like any other."""

    is_shared = False

    def name_for(self, attempt: int) -> str:
        return ""

    def find(self, name: str) -> Object | None:
        return self.sync.children.get(kinds.RAY_CLUSTER, name)

    def absence(self, name: str) -> Wait:
        return Wait(Cause.QUEUED, f"Waiting for a cluster of RayClusterPool {self.spec.pool}")


def of(sync: Sync, spec: RayJobSpec) -> ClusterSource:
    source = SharedCluster if spec.shares_a_cluster else PoolCluster if spec.cluster_selector else OwnCluster
    return source(sync, spec)
