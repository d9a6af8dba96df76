"""`suspend`: all goes but what keeps the versions, and a suspension that has begun is carried through."""

from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import DRAINING, UP_TO_DATE, ServingStatus
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds
from metaray.reconcile import lifecycle

_OTHERS = ("Ready", "UpgradeInProgress", "RollbackInProgress", UP_TO_DATE)
_RUNNING_KINDS = [kind for kind in kinds.CHILDREN[kinds.RAY_SERVICE] if kind is not kinds.SECRET]


def apply(rayservice: RayService) -> bool:
    """Says whether the service is to have no children."""
    sync, status = rayservice.sync, rayservice.status
    has_children = any(sync.children.of(kind) for kind in _RUNNING_KINDS)
    if not rayservice.spec.suspend and not status.is_condition_true("Suspending"):
        if status.is_condition_true("Suspended"):
            status.conditions = [c for c in status.conditions if c.type not in _OTHERS]
            status.set_condition("Suspended", False, "RayServiceResumed", "The service is resumed", sync.now)
        return False
    rayservice.waiting = Wait(Cause.SUSPENDED, "The service is suspended")
    if status.is_condition_true("Suspended") and not has_children:
        return True
    status.active_service_status, status.pending_service_status = ServingStatus(), ServingStatus()
    status.num_serve_endpoints = status.spec_version = status.serving_version = 0
    status.service_status = ""
    status.retired_clusters, status.draining_clusters = {}, []
    for kind in _RUNNING_KINDS:
        rayservice.draft.drop_unwanted(kind, "the service is suspended")
    waiting = lifecycle.drop_children(sync, rayservice.draft, "the service is suspended")
    if has_children:
        reason = "SuspendInProgress"
        message = waiting.message if waiting else "Waiting for the Services to go"
        rayservice.waiting = Wait(Cause.TERMINATING, message)
        first = "SuspendInProgress" if status.is_condition_true("Suspending") else "SuspendRequested"
        status.set_condition("Suspending", True, first, message, sync.now)
    else:
        reason, message = "SuspendComplete", "The service is suspended"
        status.set_condition("Suspending", False, reason, message, sync.now)
        status.set_condition("Suspended", True, reason, message, sync.now)
        if not rayservice.spec.suspend:
            rayservice.draft.requeue_after(0)
    for name in _OTHERS:
        status.set_condition(name, False, reason, message, sync.now)
    for name in ("ServeConfigApplied", "ApplicationsRunning", DRAINING):
        status.clear_condition(name)
    return True
