"""What a RayService's Events tell beyond its children, read from the change in its status."""

from metaray.api.rayservice import RayServiceStatus
from metaray.kube import kinds
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_OF_CONDITIONS = {
    ("Ready", "NonZeroServeEndpoints"): ("Ready", False),
    ("Ready", "ZeroServeEndpoints"): ("NotReady", True),
    ("Ready", "InitializingTimeout"): ("RayServiceInitializingTimeout", True),
    ("RollbackInProgress", "DesiredClusterSpecChanged"): ("RollingBack", False),
    ("Suspended", "SuspendComplete"): ("Suspended", False),
    ("Suspended", "RayServiceResumed"): ("Resumed", False),
}
"""For a condition's type and new reason: the Event's reason, and whether it is a warning."""


def add(sync: Sync, draft: Draft, before: RayServiceStatus, after: RayServiceStatus) -> None:
    applied = after.condition("ServeConfigApplied")
    was_sent = sync.children.of(kinds.JOB) and not before.is_condition_true("ServeConfigApplied")
    if applied and applied.status == "True" and was_sent:
        draft.event("UpdatedServeApplications", applied.message)
    for old, new in (
        (before.active_service_status, after.active_service_status),
        (before.pending_service_status, after.pending_service_status),
    ):
        is_same = new.ray_cluster_name and new.ray_cluster_name == old.ray_cluster_name
        if is_same and None not in (capacities := {old.target_capacity, new.target_capacity}) and len(capacities) > 1:
            message = f"RayCluster {new.ray_cluster_name} goes to {new.target_capacity}% of its capacity"
            draft.event("UpdatedServeTargetCapacity", message)
    for condition in after.conditions:
        told, earlier = _OF_CONDITIONS.get((condition.type, condition.reason)), before.condition(condition.type)
        if told and not (earlier and earlier.reason == condition.reason):
            draft.event(told[0], condition.message, is_warning=told[1])
