"""A RayCluster's status: what the spec asks for, what there is, and what the cluster waits for."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from metaray.api.base import INT32_MAX
from metaray.api.causes import Cause, Wait, most_pressing
from metaray.api.raycluster import PROVISIONED, HeadInfo, RayClusterStatus
from metaray.kinds.raycluster.features import schedulers, tls_options
from metaray.kinds.raycluster.pods import losses, readiness, upgrade_strategy
from metaray.kinds.raycluster.pods.owned import OwnedPods
from metaray.kinds.raycluster.pods.suspension import SUSPENDED, SUSPENDING
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, quantity
from metaray.kube.json import Json
from metaray.kube.wording import with_detail
from metaray.protocol.objects import mappings, time_in
from metaray.protocol.pod import Pod
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync
from metaray.reconcile.sync_errors import Refusal


class NotReady(NamedTuple):
    reason: str
    """That of the condition `Ready`, which is coarser than the wait's cause."""
    wait: Wait


def report_spec(sync: Sync, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> None:
    groups = [group for group in cluster.spec.worker_group_specs if not group.suspend]
    status.desired_worker_replicas = cluster.spec.desired_workers
    status.min_worker_replicas = min(sum(group.min_replicas * group.hosts for group in groups), INT32_MAX)
    status.max_worker_replicas = min(sum(group.max_replicas * group.hosts for group in groups), INT32_MAX)
    status.outdated_pods = len(upgrade_strategy.outdated_pods(cluster, owned))
    counts = [(cluster.head, 1), *((group, max(group.replicas, 0) * group.hosts) for group in groups)]
    total = quantity.total((quantity.of_containers(group.containers), pods) for group, pods in counts)
    none = Decimal(0)
    status.desired_cpu = quantity.text(total.get("cpu", none))
    status.desired_memory = quantity.text(total.get("memory", none))
    status.desired_gpu = quantity.text(sum((n for name, n in total.items() if quantity.is_gpu(name)), none))
    status.desired_tpu = quantity.text(total.get("google.com/tpu", none))
    if hostless := [group.name for group in groups if not group.hosts]:
        message = f"numOfHosts is below 1, so these groups get no pods: {', '.join(hostless)}"
        status.set_condition("GroupWithoutHosts", True, "NumOfHostsIsZero", message, sync.now)
    else:
        status.clear_condition("GroupWithoutHosts")


def report_pods(sync: Sync, owned: OwnedPods, service_name: str, status: RayClusterStatus) -> None:
    workers = [pod for pod in owned.workers if owned.stays(pod)]
    status.available_worker_replicas = len([pod for pod in workers if pod.is_running])
    status.ready_worker_replicas = len([pod for pod in workers if pod.is_ready])
    status.pod_losses = losses.updated(status.pod_losses, owned.all, _vanished_head(sync, status), sync.stamp)
    status.pods_scheduled_time = status.pods_scheduled_time or _scheduled_time(owned, status)
    head, service = owned.head, sync.children.get(kinds.SERVICE, service_name)
    pod_ip = head.status.pod_ip if head else ""
    service_ip = str(service.spec.get("clusterIP", "")) if service else ""
    status.head = HeadInfo(
        pod_name=head.name if head else "",
        pod_ip=pod_ip,
        service_name=service_name,
        service_ip=pod_ip if service_ip == "None" else service_ip,
    )
    if service:
        status.endpoints = {str(p.get("name", "")): _endpoint(p) for p in mappings(service.spec.get("ports"))}
    status.set_condition("HeadPodReady", *_head_readiness(head), sync.now)


def report_refusal(sync: Sync, refusal: Refusal | None, status: RayClusterStatus) -> None:
    if not refusal:
        status.clear_condition("ReplicaFailure")
        return
    change, reason = refusal.change, refusal.reason
    if change.kind is kinds.POD:
        what = "HeadPod" if change.node_type == "head" else "WorkerPod"
        reason = f"Failed{change.action}{what}"
        if change.action == "Delete" and status.is_condition_true(SUSPENDING):
            reason = "FailedDeleteAllPods"
    status.set_condition("ReplicaFailure", True, reason, refusal.wait.message, sync.now)


def wait_for_pods(
    sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus, from_ray: Wait | None
) -> NotReady | None:
    """`from_ray` is why workers are unready, if Ray has said that."""
    return _suspension(cluster, owned, status) or _wait_until_ready(sync, draft, cluster, owned, status, from_ray)


def report_state(sync: Sync, waiting: NotReady | None, status: RayClusterStatus) -> None:
    """Sets `state` and the conditions that sum up."""
    status.reason = waiting.wait.message if waiting else ""
    reason = waiting.reason if waiting else "AllPodsReady"
    all_is_well = "Every pod is ready, or waits for a Serve replica" if status.idle_workers else "Every pod is ready"
    status.set_condition("Ready", not waiting, reason, status.reason or all_is_well, sync.now)
    if not waiting:
        status.set_condition(PROVISIONED, True, "AllPodRunningAndReadyFirstTime", "Every pod has been ready", sync.now)
    elif not status.is_condition_true(PROVISIONED):
        status.set_condition(PROVISIONED, False, "RayClusterPodsProvisioning", "Not every pod has been ready", sync.now)

    state = status.state
    if status.is_condition_true(SUSPENDED):
        state = "suspended"
    elif not waiting:
        state = "ready"
    elif state == "ready" and not status.is_condition_true("HeadPodReady") and not status.is_condition_true(SUSPENDING):
        state = ""  # Kueue takes `ready` for "still has pods", so a suspension keeps it to the end
    if state and state != status.state:
        status.state_transition_times = {**status.state_transition_times, state: sync.stamp}
    status.state = state


def _vanished_head(sync: Sync, status: RayClusterStatus) -> str:
    """The head that the stored status names, if it is gone. A stale cache can hide one that lives."""
    name = status.head.pod_name
    if not name or sync.children.has(kinds.POD, name) or sync.get(kinds.POD, name):
        return ""
    return name


def _scheduled_time(owned: OwnedPods, status: RayClusterStatus) -> datetime | None:
    if not owned.heads or len(owned.workers) < status.desired_worker_replicas:
        return None
    times = []
    for pod in owned.all:
        scheduled = pod.condition("PodScheduled")
        if not scheduled or scheduled.status != "True" or not scheduled.last_transition_time:
            return None
        times.append(scheduled.last_transition_time)
    return time_in(max(times))


def _endpoint(port: Json) -> str:
    return str(port.get("nodePort") or port.get("targetPort") or port.get("port"))


def _head_readiness(head: Pod | None) -> tuple[bool, str, str]:
    if not head:
        return False, "HeadPodNotFound", "The cluster has no head pod"
    if head.metadata.is_terminating:
        return False, "HeadPodTerminating", f"Pod {head.name} is terminating"
    ready = head.condition("Ready")
    if not ready:
        return (True, "HeadPodRunningAndReady", "") if head.is_ready else (False, "Unknown", "")
    if ready.status == "True":
        return True, ready.reason or "HeadPodRunningAndReady", ready.message
    if ready.reason == "ContainersNotReady":
        for container in head.status.container_statuses:
            stopped = container.stopped
            if stopped and stopped.reason:
                return False, stopped.reason, with_detail(f"{ready.message}; {container.name}", stopped.message)
    return False, ready.reason or "Unknown", ready.message


def _suspension(cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> NotReady | None:
    if status.is_condition_true(SUSPENDING):
        message = f"Suspending: waiting for pod {min(pod.name for pod in owned.all)} to go" if owned.all else ""
        return NotReady("Suspending", Wait(Cause.TERMINATING, message))
    suspended = status.condition(SUSPENDED)
    if suspended and suspended.status == "True":
        cause = Cause.IDLE_SUSPENDED if cluster.spec.idle_suspend else Cause.SUSPENDED
        return NotReady("Suspended", Wait(cause, suspended.message or "The cluster is suspended"))
    return None


def _hindrance(sync: Sync, draft: Draft, cluster: Cluster, unready: list[Pod]) -> Wait | None:
    """What keeps pods from starting. A gang's scheduler and cert-manager know more of that than the pods show."""
    stuck = next((pod.stuck for pod in unready if pod.stuck), None)
    if stuck and stuck.cause is not Cause.UNSCHEDULABLE:
        return stuck
    unplaced = schedulers.why_unplaced(sync, draft, cluster, unready) or stuck
    return most_pressing([unplaced, tls_options.why_uncertified(sync, draft, cluster, unready)])


def _wait_until_ready(
    sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus, from_ray: Wait | None
) -> NotReady | None:
    heads = [pod for pod in owned.heads if owned.stays(pod)]
    if len(heads) > 1:
        message = f"The cluster has several heads: {', '.join(sorted(pod.name for pod in heads))}. Delete all but one"
        return NotReady("SeveralHeads", Wait(Cause.SEVERAL_HEADS, message))
    workers = [pod for pod in owned.workers if owned.stays(pod)]
    unready_heads = [pod for pod in heads if not pod.is_ready]
    idle = set(status.idle_workers)
    awaited = (pod for pod in workers if not pod.is_ready and pod.name not in idle)
    unready_workers = sorted(awaited, key=lambda pod: pod.name)
    unready = unready_heads + unready_workers
    if wait := _hindrance(sync, draft, cluster, unready):
        if wait.cause.needs_a_person:
            return NotReady("PodStuck", wait)
        return NotReady("HeadNotReady" if unready_heads else "WorkersNotReady", wait)
    if not heads or not status.is_condition_true("HeadPodReady"):  # workers cannot be ready without their head
        message = f"Waiting for the head, {heads[0].name}, to be ready" if heads else "Waiting for the head to be ready"
        wait = readiness.wait_for_unready(sync, draft, unready_heads)
        return NotReady("HeadNotReady", wait or Wait(Cause.STARTING, message))
    if not unready and status.working_workers >= status.desired_worker_replicas:
        return None
    if wait := from_ray or readiness.wait_for_unready(sync, draft, unready):
        return NotReady("WorkersNotReady", wait)
    counts = f"{status.working_workers} of {max(status.desired_worker_replicas, len(workers))} workers are ready"
    if unready:
        return NotReady("WorkersNotReady", Wait(Cause.STARTING, f"{counts}; waiting for {unready[0].name}"))
    if owned.awaited:
        message = f"{counts}; waiting for {min(pod.name for pod in owned.awaited)} to go"
        return NotReady("WorkersNotReady", Wait(Cause.TERMINATING, message))
    return NotReady("WorkersNotReady", Wait(Cause.STARTING, counts))
