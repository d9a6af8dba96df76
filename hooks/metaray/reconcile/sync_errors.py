"""Why a change to a child does not happen. A hook never sees the API server's answer, so it has to look for it."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from metaray.api.base import ParentStatus, PendingChild, timestamp
from metaray.api.causes import Cause, Wait
from metaray.kube import kinds
from metaray.protocol.objects import Meta
from metaray.reconcile.draft import MAX_CHILD_BYTES, Change, Draft
from metaray.reconcile.facts import List
from metaray.reconcile.sync import Sync

_TIMEOUT_SECONDS = 2
_SLOWEST_RETRY_SECONDS = 15
_PODS_PER_SECOND = 100  # Metacontroller syncs ten times as many, and the next change has to wait for that
_PREAMBLE = re.compile(r"^.*?can't reconcile children for \S+ \S+: ", re.DOTALL)
_NEXT_ERROR = re.compile(r""", (?=\S+ "[^"]+" (?:is|not) |admission webhook |can't (?:create|update|delete) )""")
_API_ERROR = re.compile(r'\S+ "[^"]*" is (invalid|forbidden): (exceeded quota|failed quota)?')


@dataclass(frozen=True)
class Refusal:
    change: Change
    wait: Wait

    @property
    def reason(self) -> str:
        return f"Failed{self.change.action}{self.change.kind.name}"


def track(sync: Sync, draft: Draft, status: ParentStatus) -> Refusal | None:
    """Records in the status which change is awaited. Once that has taken too long, finds out why."""
    changes = sorted(draft.changes, key=lambda change: change.kind is not kinds.POD)
    awaited = status.pending_child
    if not awaited or not any(_is(awaited, change) for change in changes):
        awaited = None
        status.pending_child = _pending(changes[0], sync.stamp) if changes else None
    if large := next((change for change in changes if change.excess_bytes), None):
        return _too_large(large)
    if not awaited or sync.seconds_since(awaited.since) < _TIMEOUT_SECONDS:
        return None
    return _from_events(sync, changes, awaited.since) or _clash(sync, next(c for c in changes if _is(awaited, c)))


def retry_seconds(sync: Sync, status: ParentStatus) -> float:
    """How soon to ask again: the longer a change has been refused, or the more a sync costs, the less often."""
    waited = sync.seconds_since(status.pending_child.since) if status.pending_child else 0
    return min(max(waited / 4, len(sync.children.pods) / _PODS_PER_SECOND, _TIMEOUT_SECONDS), _SLOWEST_RETRY_SECONDS)


def unclaimed(sync: Sync, kind: str, child: Meta) -> Wait:
    """Explains an object that is in the way of one of our children."""
    owner = child.controller
    if child.is_terminating:
        return Wait(Cause.TERMINATING, f"Waiting for the earlier {kind} {child.name} to go")
    if owner and owner.uid != sync.meta.uid:
        whose = f"{kind} {child.name} belongs to another {owner.kind}, {owner.name}"
        return Wait(Cause.TERMINATING, f"{whose}. Waiting for it to go")
    return Wait(
        Cause.UNCLAIMED_CHILD,
        f"{kind} {child.name} exists, but metaray has not taken it over. "
        f"To keep it, run the commands that `metaray migrate -n {sync.meta.namespace}` prints",
    )


def recheck_seconds(sync: Sync, child: Meta) -> float:
    """When to look again at an object that is in the way. Only one that is on its way out is worth watching closely."""
    is_anothers = child.controller and child.controller.uid != sync.meta.uid
    return 1 if child.is_terminating or is_anothers else 10


def refused(error: str) -> Wait:
    """The API server's words on an object that it has refused. A quoted name cannot pass for them."""
    form = _API_ERROR.search(error)
    if form and form[2]:
        return Wait(Cause.QUOTA_EXCEEDED, error)
    return Wait(Cause.CHILD_INVALID if form and form[1] == "invalid" else Cause.CHILD_FORBIDDEN, error)


def _too_large(change: Change) -> Refusal:
    size = f"is {change.excess_bytes:,} bytes over the limit of {MAX_CHILD_BYTES // 1024} KiB for a child"
    why = "Metacontroller copies each child into an annotation, and Kubernetes allows no more there"
    return Refusal(change, Wait(Cause.CHILD_TOO_LARGE, f"{change.kind.name} {change.name} {size}. {why}"))


def _pending(change: Change, since: datetime) -> PendingChild:
    return PendingChild(action=change.action, kind=change.kind.name, name=change.name, since=since)


def _is(awaited: PendingChild, change: Change) -> bool:
    return (awaited.action, awaited.kind, awaited.name) == (change.action, change.kind.name, change.name)


def _from_events(sync: Sync, changes: list[Change], since: datetime) -> Refusal | None:
    selector = f"involvedObject.uid={sync.meta.uid},reason=SyncError"
    events = sync.facts.ask(List(kinds.EVENT, sync.meta.namespace, fields=selector))
    recent = [e for e in events if (e.get("lastTimestamp") or "") >= timestamp(since - timedelta(seconds=1))]
    latest = max(
        (e for e in recent if _PREAMBLE.match(e.get("message", ""))), key=lambda e: e["lastTimestamp"], default=None
    )
    if not latest:
        return None
    text = _PREAMBLE.sub("", latest["message"])
    errors = sorted(_NEXT_ERROR.split(text[1:-1] if text.startswith("[") and text.endswith("]") else text))
    errors = [error for error in errors if not error.startswith('events "')]  # a refused Event holds nothing up
    for change in changes:
        for error in errors:
            if change.name in error and (change.kind.plural in error or change.kind.name in error):
                return Refusal(change, refused(error))
    return Refusal(changes[0], refused(errors[0])) if errors else None  # a webhook's denial need not name the object


def _clash(sync: Sync, change: Change) -> Refusal | None:
    live = sync.get_object(change.kind, change.name) if change.action == "Create" else None
    if live and not sync.claims(live.metadata):
        return Refusal(change, unclaimed(sync, change.kind.name, live.metadata))
    return None
