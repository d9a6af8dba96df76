"""What a RayService's Events say beyond its children, read from the change in its status."""

from metaray.api.rayservice import RayServiceStatus, ServingStatus
from metaray.kube import kinds, labels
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
    helped = {job.metadata.labels.get(labels.HELPER_OF) for job in sync.children.of(kinds.JOB).values()}
    was_sent = helped - before.retired_clusters.keys() and not before.is_condition_true("ServeConfigApplied")
    if applied and applied.status == "True" and was_sent:
        draft.event("UpdatedServeApplications", applied.message)
    for old, new in (
        (before.active_service_status, after.active_service_status),
        (before.pending_service_status, after.pending_service_status),
    ):
        if _has_changed_capacity(old, new):
            message = f"RayCluster {new.ray_cluster_name} goes to {new.target_capacity}% of its capacity"
            draft.event("UpdatedServeTargetCapacity", message)
    for condition in after.conditions:
        earlier = before.condition(condition.type)
        is_new = not earlier or earlier.reason != condition.reason
        if is_new and (condition.type, condition.reason) in _OF_CONDITIONS:
            reason, is_warning = _OF_CONDITIONS[condition.type, condition.reason]
            draft.event(reason, condition.message, is_warning=is_warning)


def _has_changed_capacity(old: ServingStatus, new: ServingStatus) -> bool:
    if not new.ray_cluster_name or new.ray_cluster_name != old.ray_cluster_name:
        return False
    if old.target_capacity is None or new.target_capacity is None:
        return False
    return old.target_capacity != new.target_capacity
