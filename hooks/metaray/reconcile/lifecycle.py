"""The end of a parent's life, which is alike for every kind."""

from datetime import timedelta

from metaray.api.causes import Cause, Wait
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.protocol.response import Answer
from metaray.reconcile.draft import AT_ONCE, Draft
from metaray.reconcile.facts import Get
from metaray.reconcile.sync import Sync

OUR_FINALIZER = "metacontroller.io/compositecontroller-"


def release(sync: Sync, draft: Draft, status: Json) -> Answer:
    """Lets a deleted parent go.

    Metacontroller writes the status after it has removed our finalizer. Where another finalizer keeps the parent, that
    write would conflict with its owner's, so the status is settled first.
    """
    status = draft.with_timers({**status, "observedGeneration": sync.meta.generation})
    outlives_us = any(not name.startswith(OUR_FINALIZER) for name in sync.meta.finalizers)
    if outlives_us and status != sync.parent.status and sync.facts.writes_can_fail:
        draft.requeue_after(AT_ONCE)
        return draft.answer(status, finalized=False)
    draft.note("Release the finalizer: nothing is left to clean up")
    return draft.answer(status, finalized=True)


def drop_children(sync: Sync, draft: Draft, reason: str, timeout: timedelta | None = None) -> Wait | None:
    """Drops every cluster and Job. Returns which of them is still there, unless that has taken too long."""
    waiting = None
    for kind in (kinds.JOB, kinds.RAY_CLUSTER):
        sync.confirm_all(kind)
        for child in sync.children.of(kind).values():
            draft.drop(kind, child.metadata, reason)
            since = child.metadata.deletion_timestamp
            limit = since + timeout if since and timeout else None
            draft.requeue_at(limit)
            if not limit or limit > sync.now:
                waiting = Wait(Cause.TERMINATING, f"Waiting for {kind.name} {child.name} to go")
    return waiting


def is_being_collected(sync: Sync) -> bool:
    """Whether the garbage collector is at work on the children, during which Metacontroller applies none."""
    return any(name in ("foregroundDeletion", "orphan") for name in sync.meta.finalizers)


def namespace_is_terminating(sync: Sync) -> bool:
    """Whether no child can be created any more."""
    return bool(dig(sync.facts.ask(Get(kinds.NAMESPACE, "", sync.meta.namespace)), "metadata", "deletionTimestamp"))
