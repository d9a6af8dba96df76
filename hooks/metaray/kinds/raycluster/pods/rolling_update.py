"""`RollingUpdate`: outdated workers are replaced a few replicas at a time, as a Deployment's pods are."""

from collections.abc import Iterator
from dataclasses import dataclass

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import RayClusterStatus, WorkerGroupSpec
from metaray.kinds.raycluster.pods.hosts import Replica
from metaray.kinds.raycluster.pods.owned import OwnedPods, series_of
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template import hashes
from metaray.kube import int_or_percent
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
        (old if any(hashes.is_outdated(pod, current) for pod in replica.pods) else new).append(replica)
    if not old:
        return None
    unavailable, surge = _pace(cluster, group, desired)
    needed, new_ready = desired - unavailable, sum(replica.is_ready for replica in new)
    # An old replica goes, ready or not, only while the old and the ready new ones together are more than are needed.
    retired = old[: max(len(old) + new_ready - needed, 0)]
    staying = len(old) - len(retired)
    room = min(desired + surge, desired + staying)
    if not cluster.spec.enable_in_tree_autoscaling:  # the group has been scaled down meanwhile
        retired += new[: max(staying + len(new) - room, 0)]
    return Step(retired, room)


def report(sync: Sync, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> Wait | None:
    is_on = cluster.spec.upgrade_strategy.type == TYPE
    waits = (_progress(cluster, owned, group) for group in cluster.spec.worker_group_specs if is_on)
    if wait := next(filter(None, waits), None):
        status.set_condition(TYPE, True, "WorkersOutdated", wait.message, sync.now)
    elif is_on:
        status.set_condition(TYPE, False, "WorkersCurrent", "", sync.now)
    else:
        status.clear_condition(TYPE)
    return wait


def problems(cluster: Cluster) -> Iterator[Problem]:
    strategy = cluster.spec.upgrade_strategy
    groups = (
        (("workerGroupSpecs", index), g.rolling_update) for index, g in enumerate(cluster.spec.worker_group_specs)
    )
    for path, pace in ((("upgradeStrategy",), strategy.rolling_update), *groups):
        given = pace.as_json()
        for field in (field for field, value in given.items() if not int_or_percent.is_valid(value)):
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
    return unavailable if unavailable or surge else 1, surge


def _progress(cluster: Cluster, owned: OwnedPods, group: WorkerGroupSpec) -> Wait | None:
    current = hashes.current_hashes(cluster.spec, group)
    pods = sorted((pod for pod in owned.pods.get(series_of(group), []) if pod.is_alive), key=lambda pod: pod.name)
    outdated = sum(hashes.is_outdated(pod, current) for pod in pods)
    if not outdated:
        return None
    awaited = next((pod for pod in pods if not pod.is_ready and not hashes.is_outdated(pod, current)), None)
    why = awaited.stuck or Wait(Cause.UPDATING, f"Waiting for pod {awaited.name} to be ready") if awaited else None
    return Wait(Cause.UPDATING, f"{outdated} of the {len(pods)} pods of group {group.name} are outdated").because(why)
