"""The Events that tell a parent's story, each once and only if it is true.

A hook never learns whether its answer was applied. So a change to children is noted in the status when it is asked
for, and told by the sync that sees it done. An Event's name follows from the stored status, so a repeat is harmless.
"""

from collections.abc import Iterator

from metaray.api.base import EventLedger, ParentStatus, PendingEvent, Problem, timestamp
from metaray.api.causes import Cause
from metaray.kube import kinds
from metaray.kube.json import Json, digest
from metaray.kube.wording import first_few
from metaray.reconcile import lifecycle
from metaray.reconcile.draft import Change, Draft, Event
from metaray.reconcile.sync import Sync
from metaray.reconcile.sync_errors import Refusal
from metaray.reconcile.validation import sentence

_MESSAGE_CHARACTERS = 1024
_MOST_STANDING = 10
_NOT_FOUND = {"RayJob": "RayClusterNotFound", "RayCluster": "AutoscalerServiceAccountNotFound"}
_WITHOUT_EVENT = ("CreatedSecret", "DeletedJob")
"""Nearly every cluster gets a token, and a helper Job goes when it has done its work."""


def record(sync: Sync, draft: Draft, status: ParentStatus, refusal: Refusal | None, invalid: list[Problem]) -> None:
    """Sends the Events that are due, and notes them in the status."""
    ledger = status.events
    done, pending = _settle(sync, draft, ledger.pending, is_refused=bool(refusal))
    is_rebuilt = not sync.parent.status and not sync.children.is_empty  # what it shows is no news
    news = [] if is_rebuilt else draft.events
    found = [*done, *news, *_problems(sync, status, refusal, invalid)]
    due = [event for event in found if not event.is_standing or _key(event) not in ledger.standing]
    # A crash loop changes between several causes, so they are remembered until the wait is over.
    remembered = ledger.standing if status.wait else []
    standing = [*remembered, *(_key(event) for event in found if event.is_standing)]
    status.events = EventLedger(
        count=ledger.count + len(due),
        standing=list(dict.fromkeys(standing))[-_MOST_STANDING:],
        pending=[*pending, *_new_batches(sync, draft, pending)],
    )
    may_be_refused = due and (sync.meta.is_terminating or any(event.is_warning for event in due))
    if may_be_refused and lifecycle.namespace_is_terminating(sync):
        return
    for number, event in enumerate(due, ledger.count):
        draft.send(_manifest(sync, event, number))


def _settle(
    sync: Sync, draft: Draft, batches: list[PendingEvent], *, is_refused: bool
) -> tuple[list[Event], list[PendingEvent]]:
    """A batch is told as one, unless the API server refuses a part of it."""
    asked = {(change.action, change.kind.key, change.name) for change in draft.changes}
    done, pending = [], []
    for batch in (batch for batch in batches if batch.kind in kinds.BY_KEY):
        awaited = [name for name in batch.names if (batch.action, batch.kind, name) in asked]
        if awaited and not is_refused:
            pending.append(batch)
            continue
        if awaited:
            pending.append(batch.model_copy(update=_packed(awaited)))
        if names := [name for name in sorted({*batch.names} - {*awaited}) if _has_happened(sync, batch, name)]:
            kind = kinds.BY_KEY[batch.kind]
            what = kind.name if len(names) == 1 else f"{len(names)} {kind.plural}"
            done.append(Event(batch.reason, f"{batch.action}d {what} {first_few(names)}: {batch.message}"))
    return done, pending


def _has_happened(sync: Sync, batch: PendingEvent, name: str) -> bool:
    kind = kinds.BY_KEY[batch.kind]
    child = sync.children.pods.get(name) if kind is kinds.POD else sync.children.get(kind, name)
    if batch.action == "Delete":
        return not child or child.metadata.is_terminating
    if child or kind is kinds.POD:
        return bool(child)
    live = sync.get_object(kind, name)  # a decision that has found it there stops asking for it
    return bool(live and sync.claims(live.metadata))


def _new_batches(sync: Sync, draft: Draft, pending: list[PendingEvent]) -> Iterator[PendingEvent]:
    noted = {(batch.action, batch.kind, name) for batch in pending for name in batch.names}
    batches: dict[tuple[str, str, str, str, str], list[str]] = {}
    for change in draft.changes:
        reason = f"{change.action}d{_subject(sync, change)}"
        if (change.action, change.kind.key, change.name) in noted or change.is_bookkeeping or reason in _WITHOUT_EVENT:
            continue
        family = change.name.rpartition("-")[0]
        batches.setdefault((change.action, change.kind.key, reason, change.reason, family), []).append(change.name)
    for (action, kind, reason, why, _), names in batches.items():
        yield PendingEvent(action=action, kind=kind, reason=reason, message=why, **_packed(names))


def _packed(names: list[str]) -> dict[str, str]:
    prefix = "".join(names[0].rpartition("-")[:2]) if len(names) > 1 else ""
    return {"prefix": prefix, "suffixes": ",".join(name.removeprefix(prefix) for name in names)}


def _subject(sync: Sync, change: Change) -> str:
    """What KubeRay's reasons call a child."""
    if change.kind is kinds.POD:
        return f"{change.node_type.capitalize()}Pod" if change.node_type in ("head", "worker") else "Pod"
    if change.kind is kinds.JOB and change.node_type == "redis-cleanup":
        return "RedisCleanupJob"
    if change.kind is kinds.JOB and change.name in (sync.meta.name, f"{sync.meta.name}-submit"):
        return "RayJobSubmitter"
    return "PVC" if change.kind is kinds.VOLUME_CLAIM else change.kind.name


def _problems(sync: Sync, status: ParentStatus, refusal: Refusal | None, invalid: list[Problem]) -> Iterator[Event]:
    def warning(reason: str, message: str) -> Event:
        return Event(reason, message, is_warning=True, is_standing=True)

    wait = status.wait
    if invalid:
        part = "Metadata" if invalid[0].path[0] == "metadata" else "Spec"
        yield warning(f"Invalid{sync.parent.kind}{part}", sentence(invalid))
    elif refusal:
        yield warning(f"FailedTo{refusal.change.action}{_subject(sync, refusal.change)}", refusal.wait.message)
    elif wait and wait.cause.needs_a_person:
        kuberays = _NOT_FOUND.get(sync.parent.kind) if wait.cause is Cause.NOT_FOUND else None
        yield warning(kuberays or wait.cause.value, wait.message)
    if ignored := status.condition("FieldsIgnored"):
        yield warning(ignored.type, ignored.message)


def _key(event: Event) -> str:
    """Another mistake in the spec is news. Another wording of one cause is not."""
    is_about_fields = event.reason.startswith(("Invalid", "FieldsIgnored"))
    return f"{event.reason}/{digest(event.message)[:8]}" if is_about_fields else event.reason


def _manifest(sync: Sync, event: Event, number: int) -> Json:
    """kubectl sorts Events by the second, and within one by name."""
    parent, now = sync.meta, timestamp(sync.now)
    version = next(
        (kind.api_version for kind in kinds.CHILDREN if kind.name == sync.parent.kind), kinds.RAY_JOB.api_version
    )
    about = {"apiVersion": version, "kind": sync.parent.kind, "namespace": parent.namespace}
    return kinds.EVENT.new(
        f"{parent.name[:200].rstrip('.-')}.{number:08x}{digest([parent.uid, event.reason, event.message])[:8]}",
        involvedObject={**about, "name": parent.name, "uid": parent.uid},
        type="Warning" if event.is_warning else "Normal",
        reason=event.reason,
        message=event.message[:_MESSAGE_CHARACTERS],
        source={"component": "metaray"},
        reportingComponent="metaray",
        firstTimestamp=now,
        lastTimestamp=now,
        count=1,
    )
