"""Which children a RayCluster gets, as a list of priorities."""

from metaray.api.causes import Cause, Wait, most_pressing
from metaray.api.raycluster import PROVISIONED, RayClusterStatus, WorkerGroupSpec
from metaray.kinds.raycluster import dead_sidecar, services
from metaray.kinds.raycluster.features import auth_options
from metaray.kinds.raycluster.features.registry import FEATURES
from metaray.kinds.raycluster.pods import (
    before_head,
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
    if in_the_way := unclaimed.wait_for_pods(sync, draft, owned):
        return NotReady("UnclaimedPods", in_the_way)
    live_head_labels = owned.head.metadata.labels if owned.head and owned.head.is_alive else None
    is_unready_beside_ray = bool(owned.head and owned.head.is_unready_beside_ray)
    services.want_all(sync, draft, cluster, live_head_labels, leads_to_unready_head=is_unready_beside_ray)
    # Metacontroller creates pods before other kinds, so they are asked for once what they need is observed.
    lacking = most_pressing([feature.children(sync, draft, cluster) for feature in FEATURES])
    if suspension.apply(sync, draft, cluster, owned, status):
        return None
    if upgrade_strategy.recreate(cluster, owned, status):
        return NotReady("Recreating", Wait(Cause.UPDATING, "The spec has changed, so every pod is replaced"))
    _replace_pods_without_a_token(sync, cluster, owned, status)
    dead_sidecar.replace_workers(sync, draft, cluster, owned, status)
    without_sidecar = dead_sidecar.replace_head(sync, draft, cluster, owned, status)
    failures.record(sync, cluster, owned, status)
    backoffs = failures.back_off(sync, draft, status)
    if lacking:
        workers.scale_all(sync, draft, cluster, owned, may_create=False, backing_off=backoffs)
        return NotReady("PrerequisiteMissing", lacking)
    headless = head.ensure(sync, draft, cluster, owned, status, backoffs.get(HEAD))
    may_create = _may_create_workers(sync, cluster, owned, status, is_head_asked_for=not headless)
    workers.scale_all(sync, draft, cluster, owned, may_create=may_create, backing_off=backoffs)
    if headless:
        return NotReady("HeadNotReady", headless)
    if without_sidecar:
        return NotReady("PodStuck", without_sidecar)
    for group in cluster.spec.worker_group_specs:
        if series_of(group) in backoffs and _is_short_of_pods(owned, group):
            return NotReady("PodStuck", backoffs[series_of(group)])
    return None


def _replace_pods_without_a_token(sync: Sync, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> None:
    if not status.is_condition_true(PROVISIONED):
        stuck = [pod for pod in owned.all if auth_options.has_lost_its_secret(sync, cluster, pod)]
        owned.drop(stuck, "another Secret has taken the name of its token's")


def _may_create_workers(
    sync: Sync, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus, *, is_head_asked_for: bool
) -> bool:
    """Most wait for the head's pod, or they could take the room that it needs."""
    if before_head.give_way(owned, status):
        return False
    if any(owned.stays(pod) for pod in owned.heads):
        return True
    if not is_head_asked_for:
        return False
    return not sync.facts.writes_can_fail or before_head.may_start(sync, cluster, owned, status)


def _is_short_of_pods(owned: OwnedPods, group: WorkerGroupSpec) -> bool:
    staying = [pod for pod in owned.pods.get(series_of(group), []) if owned.stays(pod)]
    return len(staying) < group.desired_replicas * group.hosts
