"""The finalize hook of a RayCluster. Only a cluster that keeps its state in Redis has anything to clean up."""

from copy import deepcopy
from datetime import timedelta

from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import RayClusterSpec, RayClusterStatus
from metaray.cluster.features import fault_tolerance
from metaray.cluster.features.base import RayPod
from metaray.cluster.helpers import helper_jobs
from metaray.cluster.helpers.programs import program
from metaray.cluster.ray_auth import RayAuth
from metaray.cluster.raycluster import Cluster
from metaray.decision import lifecycle, sync_errors
from metaray.decision.draft import Draft
from metaray.decision.facts import Get
from metaray.decision.sync import Sync
from metaray.kube import containers, kinds, labels, names
from metaray.kube.json import Json, dig
from metaray.protocol.objects import whole_number
from metaray.protocol.response import Answer

_TIMEOUT_ANNOTATION = "ray.io/gcs-ft-deletion-timeout"
_TIMEOUT_SECONDS = 300


def decide(sync: Sync) -> Answer:
    status, draft = RayClusterStatus.salvage(sync.parent.status), Draft(sync)
    spec, _ = sync.spec(RayClusterSpec)
    cluster = Cluster(sync.meta, spec, sync.settings) if spec and spec.head_group_spec.containers else None
    has_keys = cluster and fault_tolerance.uses_redis(cluster) and sync.settings.enable_gcs_ft_redis_cleanup
    waiting = _clean_redis(sync, draft, cluster) if cluster and has_keys else None
    if not waiting:
        return lifecycle.release(sync, draft, sync.parent.status)
    refusal = sync_errors.track(sync, draft, status)
    wait = Wait(Cause.TERMINATING, waiting).because(refusal.wait if refusal else None)
    status.state, status.reason = "", wait.message
    status.set_wait(wait, sync.now)
    status.set_condition("Ready", False, "Deleting", status.reason, sync.now)
    return draft.answer(lifecycle.stamped(sync, status), finalized=False)


def _clean_redis(sync: Sync, draft: Draft, cluster: Cluster) -> str | None:
    """Ends the pods, then runs the cleanup Job. Returns what the deletion waits for."""
    deadline = (sync.meta.deletion_timestamp or sync.now) + timedelta(seconds=_timeout(cluster))
    is_late = sync.now >= deadline
    draft.wake_at(deadline)
    if lifecycle.is_being_collected(sync) and not is_late:
        return "Waiting for the garbage collector, before Redis is cleaned"
    live = sync.list_metadata(kinds.POD, {labels.CLUSTER: cluster.name})
    if any(pod.labels.get(labels.NODE_TYPE) == "head" and not sync.claims(pod) for pod in live):
        draft.note("Leave Redis as it is: a head that outlives the cluster still uses it")
        return None
    pods = [pod.metadata for pod in sync.children.pods.values()]
    sync.compare(kinds.POD, pods, live)
    for pod in pods:
        draft.drop(kinds.POD, pod, "the cluster is being deleted")
    for head in (pod for pod in pods if pod.labels.get(labels.NODE_TYPE) == "head"):
        draft.wake_at(head.overdue_at)
        if not (is_late and head.is_overdue(sync.now)):
            return f"Waiting for the head, {head.name}, to go, before Redis is cleaned"
    name = names.tail(f"{cluster.name}-redis-cleanup", 63)
    job = sync.children.get(kinds.JOB, name)
    if job and (end := job.true_condition("Complete", "Failed", "FailureTarget")):
        if end["type"] != "Complete":
            draft.note(f"Job {name} failed, so the cluster's keys may remain in Redis")
        return None
    if is_late or (not job and _namespace_is_terminating(sync)):
        draft.note("Give up on cleaning Redis, where the cluster's keys may remain")
        return None
    draft.want(_cleanup_job(cluster, name), "the cluster's keys are in Redis")
    return f"Waiting for Job {name} to clean Redis"


def _timeout(cluster: Cluster) -> int:
    return whole_number(cluster.meta.annotations.get(_TIMEOUT_ANNOTATION, "")) or _TIMEOUT_SECONDS


def _namespace_is_terminating(sync: Sync) -> bool:
    return bool(dig(sync.facts.ask(Get(kinds.NAMESPACE, "", sync.meta.namespace)), "metadata", "deletionTimestamp"))


def _cleanup_job(cluster: Cluster, name: str) -> Json:
    """The head's Ray container alone, since it knows how to reach Redis, running our cleanup in place of Ray."""
    pod = helper_jobs.bare_template(cluster, deepcopy(cluster.head.pod_spec))
    fault_tolerance.configure(RayPod(cluster, cluster.head, RayAuth([], []), pod))
    pod["metadata"]["labels"] |= {labels.NODE_TYPE: "redis-cleanup", labels.IDENTIFIER: f"{cluster.name}-head"}
    ray = pod["spec"]["containers"][0]
    for key in ("args", "ports", "lifecycle", "startupProbe", "livenessProbe", "readinessProbe"):
        ray.pop(key, None)
    ray["command"] = containers.python(cluster.settings.shell, program("clean_redis"))
    ray["resources"] = containers.resources(("200m", "256Mi"))
    retries = {"RAY_redis_db_connect_retries": 120, "RAY_redis_db_connect_wait_milliseconds": 500}
    containers.append_absent(ray, "env", *(containers.variable(*item) for item in retries.items()))
    pod["spec"] |= {"containers": [ray], "restartPolicy": "Never"}
    spec = {"backoffLimit": 0, "activeDeadlineSeconds": _TIMEOUT_SECONDS, "template": pod}
    return kinds.JOB.new(name, pod["metadata"]["labels"], spec=spec)
