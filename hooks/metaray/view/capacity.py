"""How much of what a spec asks for is there. What was refused counts as missing, and not as unwanted."""

from dataclasses import dataclass

from metaray.api.raycluster import RayClusterSpec
from metaray.api.rayclusterpool import RayClusterPoolSpec, RayClusterPoolStatus
from metaray.reconcile.sync import read_spec
from metaray.view import state
from metaray.view.owner_tree import Resource


@dataclass(frozen=True)
class WorkerGroup:
    name: str
    desired: int
    ready: int | None
    """None if the pods cannot be read."""
    is_suspended: bool


def worker_groups(cluster: Resource, *, knows_pods: bool) -> list[WorkerGroup] | None:
    """None if the spec cannot be parsed."""
    spec = read_spec(RayClusterSpec, cluster.json.get("spec") or {}, cluster.meta.annotations).model
    if not spec:
        return None
    idle = set(state.idle_workers(cluster))
    staying = [pod for pod in cluster.pods() if not pod.metadata.is_terminating]
    ready = [pod.group for pod in staying if pod.is_ready or pod.name in idle]
    return [
        WorkerGroup(
            name=group.name,
            desired=group.desired_replicas * group.hosts,
            ready=ready.count(group.name) if knows_pods else None,
            is_suspended=spec.is_suspended or group.suspend,
        )
        for group in spec.worker_group_specs
    ]


@dataclass(frozen=True)
class PoolSize:
    spare: int
    """As the spec asks."""
    limit: int | None
    in_use: int
    queued: int
    is_idle: bool

    @classmethod
    def of(cls, pool: Resource) -> "PoolSize":
        spec, status = pool.json.get("spec") or {}, RayClusterPoolStatus.from_stored(pool.json.get("status") or {})
        ready = status.condition("Ready")
        return cls(
            spare=spec.get("spare", RayClusterPoolSpec.model_fields["spare"].default),
            limit=spec.get("maxClusters"),
            in_use=status.in_use,
            queued=status.queued,
            is_idle=bool(ready and ready.reason == "Idle"),
        )

    @property
    def desired_spares(self) -> int:
        """One more is started for each job that waits."""
        wanted = 0 if self.is_idle else self.spare + self.queued
        return wanted if self.limit is None else max(min(wanted, self.limit - self.in_use), 0)

    @property
    def is_at_its_limit(self) -> bool:
        """Whether the limit would keep one more spare from starting."""
        return self.limit is not None and self.in_use + self.queued + self.spare >= self.limit

    @property
    def is_full(self) -> bool:
        """Whether a new job would have to wait for another to end."""
        return self.limit is not None and self.in_use + self.queued >= self.limit
