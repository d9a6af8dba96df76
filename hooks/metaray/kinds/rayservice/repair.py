"""A pod that is not ready although its Ray is, and the new cluster for a head that has lost its autoscaler.

While workers answer, a new head would take the application down. So the version that serves gets a new cluster, as in
an upgrade. A cluster that answers nobody replaces its head by itself, in `raycluster/dead_sidecar.py`.
"""

from datetime import timedelta

from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import PROVISIONED
from metaray.api.serve_versions import Outcome
from metaray.kinds.raycluster import dead_sidecar
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.versions.outcome import DEADLINE_SECONDS
from metaray.kube import labels
from metaray.protocol.pod import Pod

_MOST_REPAIRS, _PERIOD = 3, timedelta(days=1)


def is_wanted(rayservice: RayService) -> bool:
    """A new version comes first, wherever it goes."""
    goal, active = rayservice.goal, rayservice.cluster_of(rayservice.active)
    if not goal or goal.version.outcome != Outcome.SERVED or not active or not rayservice.upgrades:
        return False
    head = active.unready_head(rayservice.sync)
    return bool(head and dead_sidecar.has_lost_its_autoscaler(active.cluster, head))


def may_begin(rayservice: RayService) -> bool:
    if not is_wanted(rayservice) or _are_used_up(rayservice):
        return False
    pods = rayservice.sync.list_pods({labels.CLUSTER: rayservice.active.ray_cluster_name})
    return dead_sidecar.any_takes_traffic(pods)


def note_beginning(rayservice: RayService) -> None:
    """For a pending cluster that has just been given its name."""
    status, old, new = rayservice.status, rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name
    status.repair_times = [*status.repair_times, rayservice.sync.stamp][-_MOST_REPAIRS:]
    rayservice.pending.is_repair = True
    message = f"RayCluster {new} is to take the place of {old}, whose autoscaler has ended for good"
    rayservice.draft.event("ReplacingRayCluster", message, is_warning=True)


def is_under_way(rayservice: RayService) -> bool:
    return rayservice.pending.is_repair and is_wanted(rayservice)


def enforce_deadline(rayservice: RayService) -> None:
    """A version that has served never fails, so its own deadline does not end a cluster that cannot start."""
    if not is_under_way(rayservice) or rayservice.pending.traffic_routed_percent:
        return
    seconds = rayservice.spec.upgrade_strategy.progress_deadline_seconds or DEADLINE_SECONDS
    if rayservice.draft.run_timer(f"Repair/{rayservice.pending.ray_cluster_name}", seconds).has_run_out:
        rayservice.abandon(f"it did not get the traffic within {seconds} seconds")


def trouble(rayservice: RayService, cluster: ObservedCluster) -> Wait | None:
    """What keeps a pod whose Ray answers out of the serve Service, and what comes of that."""
    if cluster.status.is_condition_true("Ready") or not cluster.ray_is_ready(rayservice.sync):
        return None
    pods = rayservice.sync.list_pods({labels.CLUSTER: cluster.name})
    pod = cluster.unready_head(rayservice.sync) or next((pod for pod in pods if _has_a_broken_sidecar(pod)), None)
    if not pod:
        return None
    unready = f"Ray runs in pod {pod.name}, but the pod is not ready, so it gets no requests"
    if not pod.dead_sidecars:
        cause = Cause.POD_NOT_READY if cluster.status.is_condition_true(PROVISIONED) else Cause.STARTING
        return Wait(cause, unready).because(pod.stuck)
    ended = f"{unready}. Its container {pod.dead_sidecars[0]} has ended for good"
    if cluster.name == rayservice.active.ray_cluster_name and is_under_way(rayservice):
        return Wait(Cause.UPDATING, f"{ended}, so RayCluster {rayservice.pending.ray_cluster_name} takes over")
    if not dead_sidecar.any_takes_traffic(pods):
        return Wait(Cause.CONTAINER_FAILED, f"{ended}, and no other pod answers. Only a new pod mends that")
    spent = f", and {_MOST_REPAIRS} new clusters were tried within a day" if _are_used_up(rayservice) else ""
    return Wait(Cause.CONTAINER_FAILED, f"{ended}{spent}. Deleting the pod mends that, and ends what runs in it")


def _has_a_broken_sidecar(pod: Pod) -> bool:
    return pod.is_unready_beside_ray and bool(pod.stuck or pod.dead_sidecars)


def _are_used_up(rayservice: RayService) -> bool:
    recent = [time for time in rayservice.status.repair_times if rayservice.sync.now - time < _PERIOD]
    return len(recent) >= _MOST_REPAIRS
