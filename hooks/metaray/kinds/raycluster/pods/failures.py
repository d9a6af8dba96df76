"""A growing wait before the next pods of a group whose pods fail at once, as those do that a kubelet rejects."""

from datetime import timedelta

from metaray.api.base import timestamp
from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import GroupSpec, PodFailures, RayClusterStatus, WorkerGroupSpec
from metaray.kinds.raycluster.pods.owned import OwnedPods, series_of
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template import hashes
from metaray.kube import labels
from metaray.protocol.pod import Pod
from metaray.reconcile.backoff import LONGEST_SECONDS
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_ROUNDS_WITHOUT_WAIT = 2
_MOST_ROUNDS = 10**6
_RECOVERED_SECONDS = 60
_MESSAGE_CHARACTERS = 1000


def record(sync: Sync, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> None:
    records = {}
    for group in cluster.spec.groups:
        if failures := _updated(sync, cluster, group, owned, status):
            records[series_of(group)] = failures
    status.pod_failures = records


def back_off(sync: Sync, draft: Draft, status: RayClusterStatus) -> dict[str, Wait]:
    """Asks for a sync at each next try, and returns the wait of each series that has to wait for one."""
    waits = {}
    for series, failures in status.pod_failures.items():
        if failures.retry_time > sync.now:
            draft.requeue_at(failures.retry_time)
            outlook = f"After {failures.rounds} failures in a row, the next try is at {timestamp(failures.retry_time)}"
            waits[series] = Wait(Cause.POD_FAILED, f"{failures.message.rstrip('. ')}. {outlook}")
    return waits


def _updated(
    sync: Sync, cluster: Cluster, group: GroupSpec, owned: OwnedPods, status: RayClusterStatus
) -> PodFailures | None:
    earlier = status.pod_failures.get(series_of(group))
    pods = owned.pods.get(series_of(group), [])
    failed = [pod for pod in pods if not owned.stays(pod) and _is_early_failure(sync, cluster, group, pod)]
    if not failed and not earlier:
        return None
    current = hashes.template_hash(cluster.spec, group)
    if earlier and earlier.template_hash != current:
        earlier = None
    counted = earlier.last_serial if earlier else -1
    new = [pod for pod in failed if _serial(pod) > counted and not hashes.is_outdated(pod, {current})]
    if not new:
        return earlier
    rounds = 1
    if earlier and _is_in_a_row(sync, earlier, pods, status.idle_workers):
        rounds = min(earlier.rounds + 1, _MOST_ROUNDS)
    return PodFailures(
        rounds=rounds,
        last_serial=owned.serial_ranges(series_of(group)).highest,
        template_hash=current,
        retry_time=sync.stamp + timedelta(seconds=_wait_seconds(rounds)),
        message=new[0].failure[:_MESSAGE_CHARACTERS],
    )


def _is_in_a_row(sync: Sync, earlier: PodFailures, pods: list[Pod], idle: list[str]) -> bool:
    """Whether the earlier failures are recent, and no later pod has done well."""
    for pod in pods:
        is_well = pod.is_ready or pod.name in idle
        if _serial(pod) > earlier.last_serial and is_well and _age(sync, pod) >= _RECOVERED_SECONDS:
            return False
    return sync.seconds_since(earlier.retry_time) < 2 * LONGEST_SECONDS


def _wait_seconds(rounds: int) -> float:
    if rounds <= _ROUNDS_WITHOUT_WAIT:
        return 0
    doublings = min(rounds - _ROUNDS_WITHOUT_WAIT, 10)
    return min(2.0**doublings, LONGEST_SECONDS)


def _is_early_failure(sync: Sync, cluster: Cluster, group: GroupSpec, pod: Pod) -> bool:
    if pod.metadata.is_terminating or _is_retired(cluster, group, pod):
        return False
    return _age(sync, pod) < LONGEST_SECONDS


def _is_retired(cluster: Cluster, group: GroupSpec, pod: Pod) -> bool:
    """A worker that the autoscaler retires ends by itself, and has not failed."""
    if not isinstance(group, WorkerGroupSpec):
        return False
    if pod.name in group.scale_strategy.workers_to_delete:
        return True
    return cluster.spec.enable_in_tree_autoscaling and pod.status.phase == "Succeeded"


def _serial(pod: Pod) -> int:
    serial = pod.metadata.number(labels.SERIAL)
    return -1 if serial is None else serial


def _age(sync: Sync, pod: Pod) -> float:
    return sync.seconds_since(pod.metadata.creation_timestamp or sync.now)
