"""Whether the present spec of a cluster, a pool or a cron job is ready, and whether it still can be."""

from metaray.api.base import ParentStatus
from metaray.api.causes import RECONCILING, STALLED, Cause
from metaray.client.errors import NotReady
from metaray.client.objects import RayObject
from metaray.client.results import DELETED
from metaray.view import explanation, state
from metaray.view.owner_tree import Resource

STALL_SECONDS = 60
"""In this time a pull or a container is tried again more than once."""


class Readiness:
    def __init__(self) -> None:
        self._stalled_seconds = self._last_look = 0.0
        """A container that keeps crashing stalls its cluster only now and then, so the times add up."""

    def obstacle(self, obj: RayObject, seconds: float) -> str | None:
        if obj._is_going:
            raise NotReady(f"{obj} was deleted before it was ready", DELETED)
        resource = Resource.of(obj._kind, obj._json)
        status = state.status_of(resource)
        is_observed = explanation.is_handled(status) and status.observed_generation == resource.meta.generation
        if is_observed and status.is_condition_true(STALLED):
            self._stalled_seconds += seconds - self._last_look
        self._last_look = seconds
        cause = _final_cause(resource, status) if is_observed else None
        if not cause and is_observed and _is_ready(status):
            return None
        if not cause and is_observed and status.is_condition_true(STALLED) and self._stalled_seconds >= STALL_SECONDS:
            cause = status.cause
        if cause or state.other_manager(resource):
            raise NotReady(f"{obj} will not become ready. {explanation.of(resource, status)}", cause or "Unknown")
        return obj._wait_in_words()


def _is_ready(status: ParentStatus) -> bool:
    """`Ready` stays true while the pods of an earlier spec are replaced."""
    return status.is_condition_true("Ready") and not status.is_condition_true(RECONCILING)


def _final_cause(resource: Resource, status: ParentStatus) -> str | None:
    if status.condition("SpecValid"):
        return Cause.INVALID_SPEC.value
    if status.wait and status.wait.cause is Cause.NO_LOCAL_QUEUE:
        return Cause.NO_LOCAL_QUEUE.value
    if state.is_closed_pool(resource):
        return Cause.POOL_FULL.value
    if state.asks_for_suspension(resource) and not state.is_in_a_kueue_queue(resource):
        return Cause.SUSPENDED.value
    return None
