"""The janitor's hook. It deletes what has no parent to do that: expired jobs, and clusters whose job went too soon."""

from metaray.api.base import timestamp
from metaray.kinds.rayjob.cleanup import expiry
from metaray.kinds.rayjob.hand_over import transfer
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Object
from metaray.protocol.response import Answer
from metaray.reconcile.facts import Get
from metaray.reconcile.sync import Sync

BATCH = 200
"""How many objects one sync deletes. It reads each one live, and all its reads share one deadline."""


def sweep(sync: Sync) -> Answer:
    """The label alone deletes nothing: it can be copied, and a job's time can have been raised."""
    kept, changes, checked = [], [], 0
    for kind in kinds.CHILDREN[kinds.JANITOR]:
        for seen in (child for child in sync.children.of(kind).values() if not child.metadata.is_terminating):
            if checked >= BATCH or not _why_it_goes(sync, kind, seen):
                kept.append(_stub(kind, seen))
                continue
            checked += 1
            found = sync.facts.ask(Get(kind, seen.metadata.namespace, seen.name))
            live = Object.model_validate(found) if found else None
            if not live or live.metadata.is_terminating or live.metadata.uid != seen.metadata.uid:
                continue
            if why := _why_it_goes(sync, kind, live):
                changes.append(f"Delete {kind.name} {live.metadata.namespace}/{live.name}: {why}")
            else:
                kept.append(_stub(kind, live))
    body: Json = {"status": {}, "children": kept}
    if changes or kept:
        body["resyncAfterSeconds"] = 1 if checked >= BATCH else 5
    return Answer(body, changes)


def _why_it_goes(sync: Sync, kind: Kind, child: Object) -> str:
    if kind is kinds.RAY_CLUSTER:
        return "its job went during the hand-over" if transfer.is_abandoned(sync, child.metadata) else ""
    moment = expiry.expires_at(sync, child)
    return f"it expired at {timestamp(moment)}" if moment and moment <= sync.now else ""


def _stub(kind: Kind, child: Object) -> Json:
    """Metacontroller refuses a whole answer in which one child lacks the label that its parent selects by."""
    stub = kind.new(child.name, {labels.EXPIRED: "true"})
    stub["metadata"]["namespace"] = child.metadata.namespace
    return stub
