"""Removing a deleted cluster's keys from Redis."""

from copy import deepcopy

from metaray.api.causes import Cause, Wait
from metaray.kinds.raycluster import child_names
from metaray.kinds.raycluster.cleanup import redis_keys
from metaray.kinds.raycluster.features import fault_tolerance
from metaray.kinds.raycluster.features.base import RayPod
from metaray.kinds.raycluster.helpers import helper_jobs, helper_pods
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.raycluster.pods.owned import is_head
from metaray.kinds.raycluster.ray_auth import RayAuth
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json
from metaray.protocol.objects import whole_number
from metaray.reconcile import lifecycle
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_TIMEOUT_ANNOTATION = "ray.io/gcs-ft-deletion-timeout"
_TIMEOUT_SECONDS = 300


def clean(sync: Sync, draft: Draft, cluster: Cluster) -> Wait | None:
    """Ends the pods, then runs the cleanup Job. Returns what the deletion waits for."""
    is_late = draft.run_timer("RedisCleanup", _timeout(cluster)).has_run_out
    if lifecycle.is_being_collected(sync) and not is_late:
        return Wait(Cause.TERMINATING, "Waiting for the garbage collector, before Redis is cleaned")
    live = sync.list_metadata(kinds.POD, {labels.CLUSTER: cluster.name})
    if any(is_head(pod) and not sync.claims(pod) for pod in live):
        draft.note("Leave Redis as it is: a head that outlives the cluster still uses it")
        return None
    pods = [pod.metadata for pod in sync.children.pods.values()]
    sync.compare(kinds.POD, (pod for pod in pods if pod.labels.get(labels.CLUSTER) == cluster.name), live)
    for pod in pods:
        draft.drop(kinds.POD, pod, "the cluster is being deleted")
    for head in filter(is_head, pods):
        draft.requeue_at(head.overdue_at)
        if not (is_late and head.is_overdue(sync.now)):
            return Wait(Cause.TERMINATING, f"Waiting for the head, {head.name}, to go, before Redis is cleaned")
    name = child_names.redis_cleanup_job(cluster.name)
    job = sync.children.get(kinds.JOB, name)
    end = job.true_condition("Complete", "Failed", "FailureTarget") if job else None
    if end:
        if end["type"] != "Complete":
            draft.note(f"Job {name} failed, so the cluster's keys may remain in Redis")
        return None
    if user := redis_keys.other_user(sync, cluster):
        draft.note(f"Leave Redis as it is: {user} uses the same keys")
        return None
    if is_late or (not job and lifecycle.namespace_is_terminating(sync)):
        draft.note("Give up on cleaning Redis, where the cluster's keys may remain")
        return None
    draft.want(_cleanup_job(sync, cluster, name), "the cluster's keys are in Redis")
    return helper_pods.wait_for_job(sync, draft, job, Wait(Cause.TERMINATING, f"Waiting for Job {name} to clean Redis"))


def _timeout(cluster: Cluster) -> int:
    return whole_number(cluster.meta.annotations.get(_TIMEOUT_ANNOTATION, "")) or _TIMEOUT_SECONDS


def _cleanup_job(sync: Sync, cluster: Cluster, name: str) -> Json:
    """The head's Ray container alone, since it knows how to reach Redis, running our cleanup in place of Ray."""
    pod = helper_jobs.bare_template(cluster, deepcopy(cluster.head.pod_spec))
    fault_tolerance.configure(RayPod(sync, cluster, cluster.head, RayAuth([], []), pod))
    pod["metadata"]["labels"] |= {labels.NODE_TYPE: "redis-cleanup", labels.IDENTIFIER: f"{cluster.name}-head"}
    ray = pod["spec"]["containers"][0]
    for key in ("args", "ports", "lifecycle", "startupProbe", "livenessProbe", "readinessProbe"):
        ray.pop(key, None)
    ray["command"] = containers.python(cluster.settings.shell, program("clean_redis"))
    ray["resources"] = sync.within_limits(containers.resources(("200m", "256Mi")))
    retries = {"RAY_redis_db_connect_retries": 120, "RAY_redis_db_connect_wait_milliseconds": 500}
    containers.append_absent(ray, "env", *(containers.variable(*item) for item in retries.items()))
    pod["spec"] |= {"containers": [ray], "restartPolicy": "Never"}
    pod["spec"].get("affinity", {}).pop("podAntiAffinity", None)  # it is meant to spread heads
    _remove_buckets(pod["spec"])
    spec = {"backoffLimit": 0, "activeDeadlineSeconds": max(_timeout(cluster), _TIMEOUT_SECONDS), "template": pod}
    return kinds.JOB.new(name, pod["metadata"]["labels"], spec=spec)


def _remove_buckets(pod_spec: Json) -> None:
    """A sidecar serves such a volume, and this pod has none. A CSI volume of secrets may hold Redis's certificate."""
    volumes = pod_spec.get("volumes", [])
    buckets = {volume["name"] for volume in volumes if "csi" in volume and "secret" not in volume["csi"]["driver"]}
    if not buckets:
        return

    def mounts_a_bucket(container: Json) -> bool:
        return any(mount["name"] in buckets for mount in container.get("volumeMounts", []))

    pod_spec["volumes"] = [volume for volume in volumes if volume["name"] not in buckets]
    pod_spec["initContainers"] = [init for init in pod_spec.get("initContainers", []) if not mounts_a_bucket(init)]
    ray = pod_spec["containers"][0]
    ray["volumeMounts"] = [mount for mount in ray.get("volumeMounts", []) if mount["name"] not in buckets]
