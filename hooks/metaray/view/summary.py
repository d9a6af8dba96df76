"""Each Ray object as one row: its state, and its cause or what it waits for. It is cheap enough for thousands."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from metaray.api.base import OWN_MANAGER
from metaray.api.causes import RECONCILING, STALLED, WAITING, Cause
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Object, mappings, time_in
from metaray.protocol.pod import Pod
from metaray.view import timeline
from metaray.view.owner_tree import Resource

_MESSAGE_CHARACTERS = 400


class Health(Enum):
    ATTENTION = auto()
    BUSY = auto()
    WELL = auto()
    AT_REST = auto()


MOST_URGENT_FIRST = (Health.ATTENTION, Health.BUSY, Health.WELL, Health.AT_REST)


@dataclass(frozen=True)
class Summary:
    kind: Kind
    namespace: str
    name: str
    created: datetime | None
    state: str
    health: Health
    cause: str
    message: str

    @property
    def order(self) -> tuple[int, str, str, float, str]:
        """Within a kind, the newest is first."""
        age = -self.created.timestamp() if self.created else 0
        return MOST_URGENT_FIRST.index(self.health), self.namespace, self.kind.name, age, self.name

    def age(self, now: datetime) -> str:
        return timeline.duration((now - (self.created or now)).total_seconds())


def of(kind: Kind, obj: Json) -> Summary:
    metadata, status = obj["metadata"], obj.get("status") or {}
    every = {str(condition.get("type")): condition for condition in mappings(status.get("conditions"))}
    holding = {type: condition for type, condition in every.items() if condition.get("status") == "True"}
    state, summary = _state(kind, obj, status, holding)
    cause = str(status.get("cause") or "")
    ended = dig(status, "lastOutcome") or next(reversed(mappings(status.get("attempts"))), {})
    told = next((holding[type] for type in (STALLED, WAITING) if type in holding), {})
    message = (ended if cause and ended.get("cause") == cause else told).get("message") or summary
    has_failed = dig(status, "lastOutcome", "state") in ("Failed", "ValidationFailed")
    if (
        STALLED in holding
        or has_failed
        or (WAITING in holding and Cause(str(holding[WAITING].get("reason"))).needs_a_person)
    ):
        health = Health.ATTENTION
    elif state in ("Complete", "Suspended", "Idle", "Managed elsewhere"):
        health = Health.AT_REST
    else:
        health = Health.BUSY if RECONCILING in holding or state in ("New", "Terminating") else Health.WELL
    where = kind, metadata.get("namespace", ""), metadata["name"], time_in(metadata.get("creationTimestamp"))
    return Summary(*where, state, health, cause, str(message).partition("\n")[0][:_MESSAGE_CHARACTERS])


def _state(kind: Kind, obj: Json, status: Json, holding: Json) -> tuple[str, str]:
    """A word, and a summary for when the object waits for nothing."""
    manager = dig(obj, "spec", "managedBy") or OWN_MANAGER
    if "deletionTimestamp" in obj["metadata"]:
        return "Terminating", ""
    if manager != OWN_MANAGER:
        return "Managed elsewhere", f"By {manager}"
    if not status:
        return "New", "metaray has not handled it yet"
    if kind is kinds.RAY_JOB:
        cluster = status.get("rayClusterName") if not status.get("endTime") else None
        return status.get("jobDeploymentStatus") or "New", f"On {cluster}" if cluster else ""
    if dig(obj, "spec", "suspend") or dig(obj, "spec", "idleSuspend"):
        return "Suspended", ""
    state = "Ready" if "Ready" in holding or status.get("serviceStatus") == "Running" else "Not ready"
    if kind is kinds.RAY_CLUSTER:
        ready, desired = (status.get(f"{which}WorkerReplicas", 0) for which in ("ready", "desired"))
        return state, f"{ready} of {desired} workers" if ready or desired else "No workers"
    if kind is kinds.RAY_SERVICE:
        applications = ", ".join(dig(status, "activeServiceStatus", "applicationStatuses") or ())
        return "Upgrading" if "UpgradeInProgress" in holding else state, applications and f"Serves {applications}"
    if kind is kinds.RAY_CRON_JOB:
        return "Scheduled" if "Ready" in holding else state, dig(holding, "Ready", "message") or ""
    return "Idle" if dig(holding, "Ready", "reason") == "Idle" else state, pool_counts(status)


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
