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
_MESSAGE_CHARACTERS = 1000


def waits(sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> dict[str, Wait]:
    """Records new failures, and returns what each series has to wait for."""
    records, found = {}, {}
    for group in cluster.spec.groups:
        series = series_of(group)
        record = _updated(sync, cluster, group, owned, status.pod_failures.get(series))
        if record:
            records[series] = record
        if record and record.retry_time > sync.now:
            draft.requeue_at(record.retry_time)
            outlook = f"After {record.rounds} failures in a row, the next try is at {timestamp(record.retry_time)}"
            found[series] = Wait(Cause.POD_FAILED, f"{record.message.rstrip('. ')}. {outlook}")
    status.pod_failures = records
    return found


def _updated(
    sync: Sync, cluster: Cluster, group: GroupSpec, owned: OwnedPods, record: PodFailures | None
) -> PodFailures | None:
    pods = owned.pods.get(series_of(group), [])
    failed = [pod for pod in pods if pod.is_dead and _is_early_failure(sync, cluster, group, pod)]
    if not failed and not record:
        return None
    current = hashes.template_hash(cluster.spec, group)
    record = record if record and record.template_hash == current else None
    counted = record.last_serial if record else -1
    new = [p for p in failed if _serial(p) > counted and not hashes.is_outdated(p, {current})]
    if not new:
        return record
    has_recovered = any(_serial(pod) > counted and pod.is_ready and _age(sync, pod) >= 60 for pod in pods)
    is_in_a_row = record and not has_recovered and sync.seconds_since(record.retry_time) < 2 * LONGEST_SECONDS
    rounds = min(record.rounds + 1, 10**6) if record and is_in_a_row else 1
    seconds = min(2 ** min(rounds - _ROUNDS_WITHOUT_WAIT, 10), LONGEST_SECONDS) if rounds > _ROUNDS_WITHOUT_WAIT else 0
    return PodFailures(
        rounds=rounds,
        last_serial=owned.serial_ranges(series_of(group)).highest,
        template_hash=current,
        retry_time=sync.stamp + timedelta(seconds=seconds),
        message=new[0].failure[:_MESSAGE_CHARACTERS],
    )


def _is_early_failure(sync: Sync, cluster: Cluster, group: GroupSpec, pod: Pod) -> bool:
    """A worker that the autoscaler retires ends by itself, and has not failed."""
    is_retired = isinstance(group, WorkerGroupSpec) and (
        pod.name in group.scale_strategy.workers_to_delete
        or (cluster.spec.enable_in_tree_autoscaling and pod.status.phase == "Succeeded")
    )
    return not is_retired and not pod.metadata.is_terminating and _age(sync, pod) < LONGEST_SECONDS


def _serial(pod: Pod) -> int:
    serial = pod.metadata.number(labels.SERIAL)
    return -1 if serial is None else serial


def _age(sync: Sync, pod: Pod) -> float:
    return sync.seconds_since(pod.metadata.creation_timestamp or sync.now)
