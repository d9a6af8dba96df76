"""`Reconciling` and `Stalled`, by which kstatus and Flux judge an object, and `cause`, which people see first."""

from datetime import datetime, timedelta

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


def report(sync: Sync, draft: Draft, status: ParentStatus, *, failure: Condition | None, work: Condition | None) -> str:
    """`failure` is an end that is final, and `work` what goes on although nothing is awaited. Returns the cause."""
    waiting = status.condition(WAITING)
    stalled = status.condition("SpecValid") or failure
    stall_time = _stall_time(sync, draft, waiting) if waiting and not stalled else None
    if stall_time and stall_time <= sync.now:
        stalled = waiting
    reconciling = work
    if waiting and Cause(waiting.reason) not in _AT_REST:
        reconciling = waiting
    if stalled:
        reconciling = None
    for type, source in ((RECONCILING, reconciling), (STALLED, stalled)):
        if source:
            status.set_condition(type, True, source.reason, source.message, sync.now)
        else:
            status.clear_condition(type)
    foremost = stalled or waiting
    return foremost.reason if foremost else ""


def _stall_time(sync: Sync, draft: Draft, waiting: Condition) -> datetime | None:
    """From when on a wait counts as stalled, if that is known yet. It asks for a sync at that time."""
    cause = Cause(waiting.reason)
    if cause is Cause.RAY_UNREACHABLE:  # only our own polls say that it has lasted
        timer = draft.run_timer(cause.value, _PATIENCE.total_seconds())
        return sync.now if timer.has_run_out else None
    if cause in _OFTEN_PASSING:
        draft.requeue_at(waiting.last_transition_time + _PATIENCE)
        return waiting.last_transition_time + _PATIENCE
    return sync.now if cause.needs_a_person else None
