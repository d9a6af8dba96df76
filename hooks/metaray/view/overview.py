"""Each Ray object as one row: its state, and its cause or what it waits for. It is cheap enough for thousands."""

from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum

from metaray.api.base import OWN_MANAGER
from metaray.api.causes import RECONCILING, STALLED, WAITING, Cause
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import mappings, time_in
from metaray.view import timeline
from metaray.view.state import pool_counts

_MESSAGE_CHARACTERS = 400


class Health(IntEnum):
    """In the order in which people want to see them."""

    ATTENTION = 0
    BUSY = 1
    WELL = 2
    AT_REST = 3


@dataclass(frozen=True)
class Row:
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
        return self.health, self.namespace, self.kind.name, -self.created.timestamp() if self.created else 0, self.name

    def age(self, now: datetime) -> str:
        return timeline.duration((now - (self.created or now)).total_seconds())


def row_of(kind: Kind, obj: Json) -> Row:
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
    return Row(*where, state, health, cause, str(message).partition("\n")[0][:_MESSAGE_CHARACTERS])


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
