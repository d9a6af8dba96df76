"""A RayCluster's status: what the spec asks for, what there is, and what the cluster waits for."""

from decimal import Decimal

from metaray.api.base import INT32_MAX
from metaray.api.raycluster import PROVISIONED, HeadInfo, RayClusterStatus
from metaray.cluster import upgrade_strategy
from metaray.cluster.roster import Roster
from metaray.cluster.suspend import SUSPENDED, SUSPENDING
from metaray.cluster.view import Cluster
from metaray.decision.refusals import Refusal
from metaray.decision.sync import Sync
from metaray.kube import kinds, quantity
from metaray.kube.json import Json
from metaray.protocol.objects import mappings
from metaray.protocol.pod import Pod


def report_spec(sync: Sync, cluster: Cluster, roster: Roster, status: RayClusterStatus) -> None:
    groups = [group for group in cluster.spec.worker_group_specs if not group.suspend]
    status.desired_worker_replicas = cluster.spec.desired_workers
    status.min_worker_replicas = min(sum(group.min_replicas * group.hosts for group in groups), INT32_MAX)
    status.max_worker_replicas = min(sum(group.max_replicas * group.hosts for group in groups), INT32_MAX)
    status.outdated_pods = len(upgrade_strategy.outdated_pods(cluster, roster))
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


def report_pods(sync: Sync, roster: Roster, service_name: str, status: RayClusterStatus) -> None:
    workers = [pod for pod in roster.workers if roster.stays(pod)]
    status.available_worker_replicas = sum(pod.is_running for pod in workers)
    status.ready_worker_replicas = sum(pod.is_ready for pod in workers)
    head, service = roster.head, sync.children.get(kinds.SERVICE, service_name)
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


def report_refusal(sync: Sync, refusal: Refusal | None, roster: Roster, status: RayClusterStatus) -> None:
    if not refusal:
        status.clear_condition("ReplicaFailure")
        return
    change, reason = refusal.change, refusal.reason
    if change.kind is kinds.POD:
        is_head = change.name in roster.head_names
        reason = f"Failed{change.action}{'HeadPod' if is_head else 'WorkerPod'}"
        if change.action == "Delete" and status.holds(SUSPENDING):
            reason = "FailedDeleteAllPods"
    status.set_condition("ReplicaFailure", True, reason, refusal.message, sync.now)


def report_state(sync: Sync, roster: Roster, obstacle: tuple[str, str] | None, status: RayClusterStatus) -> None:
    """Sets `state` and the conditions that sum up. An obstacle's reason and sentence come before any pod's."""
    waiting = obstacle or _suspension(roster, status) or _what_pods_lack(roster, status)
    status.reason = waiting[1] if waiting else ""
    status.set_condition("Ready", not waiting, *(waiting or ("AllPodsReady", "Every pod is ready")), sync.now)
    if not waiting:
        status.set_condition(PROVISIONED, True, "AllPodRunningAndReadyFirstTime", "Every pod has been ready", sync.now)
    elif not status.holds(PROVISIONED):
        status.set_condition(PROVISIONED, False, "RayClusterPodsProvisioning", "Not every pod has been ready", sync.now)

    state = status.state
    if status.holds(SUSPENDED):
        state = "suspended"
    elif not waiting:
        state = "ready"
    elif state == "ready" and not status.holds("HeadPodReady") and not status.holds(SUSPENDING):
        state = ""  # Kueue takes `ready` for "still has pods", so a suspension keeps it to the end
    if state and state != status.state:
        status.state_transition_times = {**status.state_transition_times, state: sync.stamp}
    status.state = state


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
    halted = next((c for c in head.status.container_statuses if c.halt and c.halt.reason), None)
    if ready.reason == "ContainersNotReady" and halted and halted.halt:
        return False, halted.halt.reason, f"{ready.message}; {halted.name}: {halted.halt.message}".rstrip(": ")
    return False, ready.reason or "Unknown", ready.message


def _suspension(roster: Roster, status: RayClusterStatus) -> tuple[str, str] | None:
    if status.holds(SUSPENDING):
        return (
            "Suspending",
            f"Suspending: waiting for pod {min(pod.name for pod in roster.all)} to go" if roster.all else "",
        )
    suspended = status.condition(SUSPENDED) if status.holds(SUSPENDED) else None
    return ("Suspended", suspended.message or "The cluster is suspended") if suspended else None


def _what_pods_lack(roster: Roster, status: RayClusterStatus) -> tuple[str, str] | None:
    head, pods = roster.head, [pod for pod in roster.all if roster.stays(pod)]
    heads = [pod.name for pod in roster.heads if roster.stays(pod)]
    unready = sorted((pod for pod in pods if not pod.is_ready), key=lambda pod: (pod is not head, pod.name))
    if len(heads) > 1:
        return "SeveralHeads", f"The cluster has several heads: {', '.join(sorted(heads))}. Delete all but one"
    if trouble := next((trouble for pod in unready if (trouble := pod.trouble)), None):
        return "PodStuck", trouble
    if not heads or not status.holds("HeadPodReady"):
        return "HeadNotReady", f"Waiting for the head{f', {heads[0]},' if heads else ''} to be ready"
    if unready or status.ready_worker_replicas < status.desired_worker_replicas:
        counts = (
            f"{status.ready_worker_replicas} of {max(status.desired_worker_replicas, len(pods) - 1)} workers are ready"
        )
        return "WorkersNotReady", f"{counts}; waiting for {unready[0].name}" if unready else counts
    return None
