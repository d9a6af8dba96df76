"""Which children a RayCluster gets, as a list of priorities."""

from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import RayClusterStatus
from metaray.kinds.raycluster import services
from metaray.kinds.raycluster.features.registry import FEATURES
from metaray.kinds.raycluster.pods import (
    failures,
    head,
    suspension,
    unclaimed,
    upgrade_strategy,
    workers,
)
from metaray.kinds.raycluster.pods.owned import HEAD, OwnedPods, series_of
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.status import NotReady
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync


def converge(sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> NotReady | None:
    if in_the_way := unclaimed.in_the_way(sync, draft, owned):
        return NotReady("UnclaimedPods", in_the_way)
    services.want_all(sync, draft, cluster, owned.head.metadata.labels if owned.head and owned.head.is_alive else None)
    # Metacontroller creates pods before other kinds, so they are asked for once what they need is observed.
    waits = [feature.children(sync, draft, cluster) for feature in FEATURES]
    lacking = max(filter(None, waits), key=lambda wait: wait.cause.needs_a_person, default=None)
    if suspension.apply(sync, draft, cluster, owned, status):
        return None
    if upgrade_strategy.recreate(cluster, owned, status):
        return NotReady("Recreating", Wait(Cause.UPDATING, "The spec has changed, so every pod is replaced"))
    backoffs = failures.waits(sync, draft, cluster, owned, status)
    headless = None if lacking else head.ensure(sync, draft, cluster, owned, status, backoffs.get(HEAD))
    # Workers wait for the head's pod, or under a quota they could take the room that it needs.
    is_head_certain = not headless and not sync.facts.writes_can_fail
    has_head = any(map(owned.stays, owned.heads)) or is_head_certain
    workers.scale_all(sync, draft, cluster, owned, may_create=has_head and not lacking, held=backoffs)
    if lacking:
        return NotReady("PrerequisiteMissing", lacking)
    if headless:
        return NotReady("HeadNotReady", headless)
    short = (wait for series, wait in backoffs.items() if _is_short_of_pods(cluster, owned, series))
    return next((NotReady("PodStuck", wait) for wait in short), None)


def _is_short_of_pods(cluster: Cluster, owned: OwnedPods, series: str) -> bool:
    wanted = sum(g.desired_replicas * g.hosts for g in cluster.spec.worker_group_specs if series_of(g) == series)
    return sum(map(owned.stays, owned.pods.get(series, []))) < wanted
