"""A pod whose Ray runs beside a container that the kubelet will not start again. Only a new pod brings that back.

A new head ends all that runs in Ray. So the head is replaced only while that loses nothing.
"""

from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import PROVISIONED, RayClusterStatus
from metaray.kinds.raycluster import dashboard
from metaray.kinds.raycluster.pods.owned import OwnedPods
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.protocol.pod import Pod
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_POLL_SECONDS = 10
_WITHOUT_TRAFFIC_SECONDS = 10
"""A worker is unready after one slow answer of its proxy."""
_OUTCOME_SECONDS = 300
"""Whoever submitted a job has this long to read how it ended."""
_MOST_ENTRIES = 1000


def has_lost_its_autoscaler(cluster: Cluster, head: Pod) -> bool:
    return cluster.spec.enable_in_tree_autoscaling and "autoscaler" in head.dead_sidecars


def any_takes_traffic(pods: list[Pod]) -> bool:
    return any(pod.is_ready and pod.is_alive and pod.metadata.labels.get(labels.SERVE) == "true" for pod in pods)


def replace_workers(sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> None:
    """Only where a service answers nobody. Otherwise their tasks and replicas are still of use."""
    if cluster.origin != "RayService" or not status.is_condition_true(PROVISIONED):
        return
    workers = [pod for pod in owned.workers if pod.is_alive and pod.dead_sidecars]
    if workers and not _why_a_service_needs_it(sync, draft, cluster, owned, workers[0]):
        owned.drop(workers, "a container beside Ray's has ended for good, and no pod takes requests")


def replace_head(sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> Wait | None:
    """Drops such a head if it may. Returns what is wrong with it."""
    head = owned.head
    if not head or not head.is_alive or not head.dead_sidecars:
        return None
    is_service = cluster.origin == "RayService"
    has_served = is_service and status.is_condition_true(PROVISIONED)  # else the container may be meant to end
    if not has_lost_its_autoscaler(cluster, head) and not has_served:
        return None
    draft.poll_after(_POLL_SECONDS)
    if cluster.has_true_annotation(labels.NO_HEAD_RESTART):
        kept = f"the annotation {labels.NO_HEAD_RESTART} forbids a new one"
    elif is_service:
        kept = _why_a_service_needs_it(sync, draft, cluster, owned, head)
    else:
        kept = _why_ray_needs_it(sync, cluster)
    ended = f"Container {head.dead_sidecars[0]} of pod {head.name} has ended, and only a new head brings it back"
    if kept:
        return Wait(Cause.CONTAINER_FAILED, f"{ended}. This one stays, since {kept}")
    owned.drop([head], f"its container {head.dead_sidecars[0]} has ended for good, and Ray has nothing to lose")
    return Wait(Cause.CONTAINER_FAILED, ended)


def _why_a_service_needs_it(sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, pod: Pod) -> str:
    if any_takes_traffic(owned.all):
        return "workers still answer requests"
    service = sync.get_object(kinds.RAY_SERVICE, cluster.meta.labels.get(labels.ORIGIN_NAME, ""))
    if service and dig(service.status, "retiredClusters", cluster.name):
        return "it is finishing its requests"
    if not draft.run_timer(f"DeadSidecar/{pod.name}", _WITHOUT_TRAFFIC_SECONDS).has_run_out:
        return f"it is replaced only when no pod has taken requests for {_WITHOUT_TRAFFIC_SECONDS} seconds"
    return ""


def _why_ray_needs_it(sync: Sync, cluster: Cluster) -> str:
    ray = dashboard.Dashboard(sync, cluster.name)
    jobs = ray.state("jobs", detail=True, limit=_MOST_ENTRIES)
    actors = ray.state("actors", limit=_MOST_ENTRIES, state="ALIVE")
    if jobs is None or actors is None or len(jobs) >= _MOST_ENTRIES:
        return "Ray does not say what runs on it"
    if any(cluster.origin == "RayJob" or _is_current(sync, job) for job in jobs):
        return "a job runs on it, or has just ended"
    if any(not _is_rays_own(actor) for actor in actors):
        return "actors live on it"
    return ""


def _is_current(sync: Sync, job: Json) -> bool:
    ended = dashboard.time_of(job.get("end_time"))
    return not ended or sync.seconds_since(ended) < _OUTCOME_SECONDS


def _is_rays_own(actor: Json) -> bool:
    return str(actor.get("ray_namespace") or "").startswith("_ray_internal")
