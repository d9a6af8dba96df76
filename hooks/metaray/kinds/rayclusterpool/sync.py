"""The hooks of a RayClusterPool."""

from metaray.api.causes import Cause, Wait
from metaray.api.rayclusterpool import RayClusterPoolStatus
from metaray.kinds.rayclusterpool import grants, spares
from metaray.kinds.rayclusterpool import status as reports
from metaray.kinds.rayclusterpool.pool import Pool
from metaray.kinds.rayclusterpool.validation import VALIDATOR
from metaray.kube import kinds, labels
from metaray.protocol.response import Answer, NotOurs
from metaray.reconcile import events, health, lifecycle, sync_errors
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_RESYNC_SECONDS = 20
"""Metacontroller drops an event on a related object while it cannot reach the hooks."""


def decide(sync: Sync) -> Answer:
    before, draft = RayClusterPoolStatus.from_stored(sync.parent.status), Draft(sync)
    pool, validated, is_idle = Pool.read(sync, draft, before.model_copy()), VALIDATOR.validate(sync), False
    status, wait = pool.status, None
    spares.note_serials(pool)
    if spec := validated.valid_spec:
        spares.drop_unfit(pool)
        reports.count(pool)
        is_idle = spares.is_idle(pool, spec)
        grants.serve_queue(pool, before.last_serial)
        spares.scale(pool, spec, 0 if is_idle else spec.spare)
        wait = reports.wait_of(pool, spec)
    else:
        reports.count(pool)
        held = "The pool's spec is invalid, so it makes and gives out no cluster"
        wait = Wait(Cause.INVALID_SPEC, f"{held}. {lifecycle.sentence(validated.problems)}")
    refusal = sync_errors.report(sync, draft, status)
    status.set_wait(refusal.wait if refusal else wait, sync.now)
    lifecycle.report_validation(sync, status, validated)
    reports.report_readiness(pool, status.wait, is_idle=is_idle)
    lifecycle.note_transitions(draft, before, status)
    health.report(sync, draft, status)
    events.record(sync, draft, status, refusal)
    draft.requeue_after(_RESYNC_SECONDS)
    return draft.answer(reports.stored(pool), recheck=sync_errors.retry_seconds(sync, status))


def leave_to_the_collector(sync: Sync) -> Answer:
    """A pool has no finalizer. Its spares go with it, and the clusters in use are no longer its own."""
    raise NotOurs("the pool is being deleted")


def related(sync: Sync) -> Answer:
    """The customize hook. These objects are no children, and Metacontroller is to call us when they change."""
    label_set = {kinds.RAY_JOB: labels.QUEUED_FOR, kinds.RAY_CLUSTER: labels.POOL}
    rules = [
        {
            "apiVersion": kind.api_version,
            "resource": kind.plural,
            "labelSelector": {"matchLabels": {key: sync.meta.name}},
        }
        for kind, key in label_set.items()
    ]
    return Answer({"relatedResources": rules})
