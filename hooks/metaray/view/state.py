"""An object's state in a few words."""

from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod
from metaray.view.owner_tree import Resource

_WELL = ("ready", "Ready", "Running", "Complete", "Succeeded", "Bound", "Scheduled")
_READY_PODS_SHOWN = 10


def is_well(state: str) -> bool:
    return state.startswith(_WELL)


def shown_children(resource: Resource) -> list[Resource]:
    """All but the ready pods beyond the first few."""
    ready = [child for child in resource.children if child.kind is kinds.POD and state_of(child) == "Ready"]
    hidden = {id(child) for child in ready[_READY_PODS_SHOWN:]}
    return [child for child in resource.children if id(child) not in hidden]


def pool_counts(status: Json) -> str:
    return f"{status.get('ready', 0)} ready, {status.get('inUse', 0)} in use, {status.get('queued', 0)} queued"


def state_of(resource: Resource) -> str:
    status, kind = resource.json.get("status") or {}, resource.kind
    if resource.meta.is_terminating:
        return "Terminating"
    if kind is kinds.POD:
        pod = Pod.model_validate(resource.json)
        states = (c.stopped for c in (*pod.status.init_container_statuses, *pod.status.container_statuses))
        stuck = next((state.reason for state in states if state and state.reason != "Completed"), None)
        return "Ready" if pod.is_ready else stuck or ("Not ready" if pod.is_running else pod.status.phase)
    if kind is kinds.JOB:
        end = Object.model_validate(resource.json).true_condition("Complete", "Failed")
        return str(end["type"]) if end else "Running"
    if kind is kinds.RAY_CLUSTER:
        workers = f"{status.get('readyWorkerReplicas', 0)}/{status.get('desiredWorkerReplicas', 0)} workers"
        return f"{status.get('state') or 'not ready'}, {workers}"
    if kind is kinds.RAY_CLUSTER_POOL:
        return pool_counts(status)
    if kind is kinds.RAY_JOB:
        return ", ".join(filter(None, [status.get("jobDeploymentStatus") or "New", status.get("jobStatus")]))
    return str(status.get("serviceStatus") or status.get("phase") or "")
