"""The start and the end of a parent's life, which are alike for every kind."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from metaray.api.base import ParentStatus, Problem
from metaray.api.causes import WAITING, Cause, Wait
from metaray.api.raycluster import RayClusterStatus
from metaray.api.rayservice import RayServiceStatus
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.kube.wording import first_few
from metaray.protocol.response import Answer, NotOurs
from metaray.reconcile.draft import AT_ONCE, Draft
from metaray.reconcile.facts import Get
from metaray.reconcile.sync import IsDerived, Sync
from metaray.reconcile.validation import Validated

Decide = Callable[[Sync], Answer]

OUR_FINALIZER = "metacontroller.io/compositecontroller-"


def hooks(on_sync: Decide, on_finalize: Decide, is_derived: IsDerived) -> tuple[Decide, Decide]:
    """A kind's sync and finalize hooks, which leave alone what is not ours to change."""

    def finalize(sync: Sync) -> Answer:
        finalizers = sync.meta.finalizers
        if finalizers and not any(name.startswith(OUR_FINALIZER) for name in finalizers):
            raise NotOurs("our finalizer is gone")
        sync.set_foreign_aside(is_derived)
        return on_finalize(sync) if sync.is_ours else release(sync, Draft(sync), sync.parent.status)

    def sync_hook(sync: Sync) -> Answer:
        if sync.meta.is_terminating:
            return finalize(sync)
        if not sync.is_ours:
            raise NotOurs("another controller is in charge")
        sync.set_foreign_aside(is_derived)
        return on_sync(sync)

    return sync_hook, finalize


def release(sync: Sync, draft: Draft, status: Json) -> Answer:
    """Lets a deleted parent go.

    Metacontroller writes the status after it has removed our finalizer. Where another finalizer keeps the parent, that
    write would conflict with its owner's, so the status is settled first.
    """
    status = draft.with_timers({**status, "observedGeneration": sync.meta.generation})
    outlives_us = any(not name.startswith(OUR_FINALIZER) for name in sync.meta.finalizers)
    if outlives_us and status != sync.parent.status and not sync.facts.offline:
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


def sentence(problems: list[Problem]) -> str:
    return first_few(problems, separator="; ")


def report_validation(sync: Sync, status: ParentStatus, validated: Validated[Any]) -> None:
    if validated.problems:
        status.set_condition("SpecValid", False, "ValidationFailed", sentence(validated.problems), sync.now)
    else:
        status.clear_condition("SpecValid")
    if validated.ignored:
        status.set_condition("FieldsIgnored", True, "NoEffect", sentence(validated.ignored), sync.now)
    else:
        status.clear_condition("FieldsIgnored")


def note_transitions(draft: Draft, before: ParentStatus, after: ParentStatus) -> None:
    """Logs each condition whose value or reason has changed."""
    for condition in after.conditions:
        old = before.condition(condition.type)
        is_news = (old.status, old.reason) != (condition.status, condition.reason) if old else bool(condition.message)
        if is_news and condition.type != WAITING:  # it repeats another
            draft.note(f"{condition.type} is {condition.status} ({condition.reason}): {condition.message}".strip(": "))


def stamped(sync: Sync, status: RayClusterStatus | RayServiceStatus) -> Json:
    """The status as JSON, with a new `lastUpdateTime` only if something else in it is new."""
    status.observed_generation = sync.meta.generation
    if status.as_json() != sync.parent.status:
        status.last_update_time = sync.stamp
    return status.as_json()
