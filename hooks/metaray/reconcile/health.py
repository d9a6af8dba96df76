"""`Reconciling` and `Stalled`, by which kstatus and Flux judge an object, and `cause`, which people see first."""

from datetime import timedelta

from metaray.api.base import Condition, ParentStatus
from metaray.api.causes import RECONCILING, STALLED, WAITING, Cause
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_AT_REST = (Cause.SUSPENDED, Cause.IDLE_SUSPENDED, Cause.EARLIER_JOB_ACTIVE, Cause.POOL_FULL)
_OFTEN_PASSING = (
    Cause.UNSCHEDULABLE,
    Cause.NOT_FOUND,
    Cause.WORKING_DIR_NOT_FOUND,
    Cause.CONTAINER_CONFIG_ERROR,
    Cause.POD_NOT_READY,
)
"""A node may be on its way, or an object that comes later in the same apply."""
_PATIENCE = timedelta(minutes=5)


def report(
    sync: Sync, draft: Draft, status: ParentStatus, *, failure: Condition | None = None, work: Condition | None = None
) -> None:
    """`failure` is an end that is final, and `work` what goes on although nothing is awaited."""
    waiting = status.condition(WAITING)
    stalled = (
        status.condition("SpecValid") or failure or (waiting if waiting and _stalls(sync, draft, waiting) else None)
    )
    status.cause = next((source.reason for source in (stalled, waiting) if source), "")
    reconciling = None if stalled else waiting if waiting and Cause(waiting.reason) not in _AT_REST else work
    for type, source in ((RECONCILING, reconciling), (STALLED, stalled)):
        if source:
            status.set_condition(type, True, source.reason, source.message, sync.now)
        else:
            status.clear_condition(type)


def _stalls(sync: Sync, draft: Draft, waiting: Condition) -> bool:
    cause = Cause(waiting.reason)
    if cause is Cause.RAY_UNREACHABLE:  # only our own polls say that it has lasted
        return draft.run_timer(cause.value, _PATIENCE.total_seconds()).has_run_out
    if cause not in _OFTEN_PASSING:
        return cause.needs_a_person
    draft.requeue_at(waiting.last_transition_time + _PATIENCE)
    return sync.now >= waiting.last_transition_time + _PATIENCE
