"""`RollingUpdate`: outdated workers are replaced a few replicas at a time, as a Deployment's pods are."""

from collections.abc import Iterator
from dataclasses import dataclass

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.cluster_options import RollingUpdate
from metaray.api.raycluster import RayClusterStatus, WorkerGroupSpec
from metaray.kinds.raycluster.pods.hosts import Replica
from metaray.kinds.raycluster.pods.owned import OwnedPods, series_of
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template import hashes
from metaray.kube import int_or_percent
from metaray.kube.schema import Path
from metaray.reconcile.sync import Sync

TYPE = "RollingUpdate"
_DEFAULT = "25%"


@dataclass(frozen=True)
class Step:
    retired: list[Replica]
    """The replicas to drop now."""
    room: int
    """How many replicas the group may have once they are gone."""


def step(cluster: Cluster, group: WorkerGroupSpec, live: list[Replica], desired: int) -> Step | None:
    """The next step in a group, if it is being rolled."""
    if cluster.spec.upgrade_strategy.type != TYPE:
        return None
    current = hashes.current_hashes(cluster.spec, group)
    old: list[Replica] = []
    new: list[Replica] = []
    for replica in sorted(live, key=lambda replica: replica.removal_order):
        if any(hashes.is_outdated(pod, current) for pod in replica.pods):
            old.append(replica)
        else:
            new.append(replica)
    if not old:
        return None
    unavailable, surge = _pace(cluster, group, desired)
    needed = desired - unavailable
    new_ready = [replica for replica in new if replica.is_ready]
    # An old replica goes, ready or not, only while the old and the ready new ones together are more than are needed.
    retired = old[: max(len(old) + len(new_ready) - needed, 0)]
    staying = len(old) - len(retired)
    room = min(desired + surge, desired + staying)
    if not cluster.spec.enable_in_tree_autoscaling:  # the group has been scaled down meanwhile
        retired += new[: max(staying + len(new) - room, 0)]
    return Step(retired, room)


def report(sync: Sync, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> Wait | None:
    if cluster.spec.upgrade_strategy.type != TYPE:
        status.clear_condition(TYPE)
        return None
    for group in cluster.spec.worker_group_specs:
        if wait := _progress(cluster, owned, group):
            status.set_condition(TYPE, True, "WorkersOutdated", wait.message, sync.now)
            return wait
    status.set_condition(TYPE, False, "WorkersCurrent", "", sync.now)
    return None


def problems(cluster: Cluster) -> Iterator[Problem]:
    strategy = cluster.spec.upgrade_strategy
    paces: dict[Path, RollingUpdate] = {("upgradeStrategy",): strategy.rolling_update}
    for index, group in enumerate(cluster.spec.worker_group_specs):
        paces["workerGroupSpecs", index] = group.rolling_update
    for path, pace in paces.items():
        given = pace.as_json()
        for field, value in given.items():
            if not int_or_percent.is_valid(value):
                yield Problem((*path, "rollingUpdate", field), int_or_percent.RULE)
        if given and strategy.type != TYPE:
            yield Problem((*path, "rollingUpdate"), f"needs upgradeStrategy.type {TYPE}")
        if len(given) == 2 and all(value in (0, "0%") for value in given.values()):
            yield Problem((*path, "rollingUpdate", "maxUnavailable"), "cannot be 0 when maxSurge is 0")


def _pace(cluster: Cluster, group: WorkerGroupSpec, desired: int) -> tuple[int, int]:
    given = cluster.spec.upgrade_strategy.rolling_update.as_json() | group.rolling_update.as_json()
    unavailable = int_or_percent.count(given.get("maxUnavailable", _DEFAULT), desired, rounds_up=False)
    surge = int_or_percent.count(given.get("maxSurge", _DEFAULT), desired, rounds_up=True)
    if cluster.spec.enable_in_tree_autoscaling:  # it would remove nodes above the maximum, busy ones too
        surge = min(surge, max(group.max_replicas - desired, 0))
    if not unavailable and not surge:
        return 1, 0
    return unavailable, surge


def _progress(cluster: Cluster, owned: OwnedPods, group: WorkerGroupSpec) -> Wait | None:
    current = hashes.current_hashes(cluster.spec, group)
    pods = sorted((pod for pod in owned.pods.get(series_of(group), []) if pod.is_alive), key=lambda pod: pod.name)
    outdated = [pod for pod in pods if hashes.is_outdated(pod, current)]
    if not outdated:
        return None
    wait = Wait(Cause.UPDATING, f"{len(outdated)} of the {len(pods)} pods of group {group.name} are outdated")
    for pod in pods:
        if not pod.is_ready and not hashes.is_outdated(pod, current):
            return wait.because(pod.stuck or Wait(Cause.UPDATING, f"Waiting for pod {pod.name} to be ready"))
    return wait
