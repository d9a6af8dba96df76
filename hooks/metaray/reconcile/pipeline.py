"""The sync and finalize hooks of every kind: validate, reconcile, refusals, waiting, health, Events."""

from typing import Any

from metaray.api import default_status
from metaray.api.base import ParentStatus
from metaray.api.causes import Wait
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.protocol.response import Answer, NotNow, NotOurs
from metaray.reconcile import events, health, lifecycle, sync_errors
from metaray.reconcile.definition import Definition
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync
from metaray.reconcile.validation import Validated, sentence

AnyDefinition = Definition[Any, Any]


def sync_hook(definition: type[AnyDefinition], sync: Sync, *, may_release: bool = False) -> Answer:
    """`may_release` is for a controller that selects its parents. Metacontroller finalizes one that stops matching."""
    if sync.meta.is_terminating:
        return finalize_hook(definition, sync)
    if not sync.is_ours:
        return _leave_to_its_manager(definition, sync)
    subject = _read(definition, sync)
    if not sync.controller.finalizes and subject.needs_finalizer():
        raise NotNow("it needs a finalizer first, so a label will move it to the controller that adds one")
    status = _report(subject, subject.reconcile(), is_deleted=False)
    recheck = sync_errors.retry_seconds(sync, subject.status)
    if not may_release:
        return subject.draft.answer(status, recheck=recheck)
    subject.draft.requeue_after(recheck)  # if the label changes meanwhile, nothing else brings the finalizer back
    return subject.draft.answer(status, recheck=recheck, finalized=not subject.needs_finalizer())


def finalize_hook(definition: type[AnyDefinition], sync: Sync) -> Answer:
    finalizers = sync.meta.finalizers
    has_only_others = finalizers and not any(name.startswith(lifecycle.OUR_FINALIZER) for name in finalizers)
    if has_only_others or not definition.has_finalizer or not sync.controller.finalizes:
        raise NotOurs("it is being deleted, and has no finalizer of this controller's")
    subject = _read(definition, sync)
    if not sync.is_ours:
        return lifecycle.release(sync, subject.draft, sync.parent.status)
    cleanup = subject.finalize()
    status = _report(subject, cleanup.wait, is_deleted=True) if cleanup.wait else sync.parent.status
    if cleanup.is_done:
        return lifecycle.release(sync, subject.draft, status)
    return subject.draft.answer(status, finalized=False)


def _leave_to_its_manager(definition: type[AnyDefinition], sync: Sync) -> Answer:
    """MultiKueue patches a job's status and knows no conditions, so it would leave the default's in place for ever."""
    is_served_job = definition.kind is kinds.RAY_JOB and sync.settings.serves(sync.meta.namespace)
    status = default_status.without_new_condition(sync.parent.status) if is_served_job else None
    if status is None:
        raise NotOurs("another controller is in charge")
    draft = Draft(sync, {})
    draft.note("Remove the default condition: another controller is in charge")
    return draft.answer(status)


def _read(definition: type[AnyDefinition], sync: Sync) -> AnyDefinition:
    sync.set_foreign_aside(definition.is_derived)
    sync.fixed_names = definition.fixed_names(sync.meta.name)
    stored = definition.status_model.from_stored(sync.parent.status)
    return definition(sync, Draft(sync, stored.timers), definition.validator.validate(sync), stored)


def _report(subject: AnyDefinition, wait: Wait | None, *, is_deleted: bool) -> Json:
    """Completes the status, once the kind has asked for its children."""
    sync, draft, status = subject.sync, subject.draft, subject.status
    refusal = sync_errors.track(sync, draft, status)
    subject.report_refusal(refusal)
    if refusal:
        wait = wait.because(refusal.wait) if wait and is_deleted else refusal.wait
    status.set_wait(wait, sync.now)
    _report_validation(sync, status, subject.validated)
    if wait and is_deleted:
        subject.summarize_deletion(wait)
    else:
        subject.summarize(wait, refusal)
    subject.log_changes()
    cause = health.report(sync, draft, status, failure=subject.final_failure(), work=subject.work_under_way())
    status.cause = subject.cause(cause)
    subject.add_events()
    events.record(sync, draft, status, refusal, subject.validated.problems)
    status.observed_generation = sync.meta.generation
    return subject.status_as_stored()


def _report_validation(sync: Sync, status: ParentStatus, validated: Validated[Any]) -> None:
    if validated.problems:
        status.set_condition("SpecValid", False, "ValidationFailed", sentence(validated.problems), sync.now)
    else:
        status.clear_condition("SpecValid")
    if validated.ignored:
        status.set_condition("FieldsIgnored", True, "NoEffect", sentence(validated.ignored), sync.now)
    else:
        status.clear_condition("FieldsIgnored")
