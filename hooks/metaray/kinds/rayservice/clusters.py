"""Which cluster is active and which is pending."""

from metaray.api.causes import Wait
from metaray.api.rayservice import ServingStatus
from metaray.api.serve_versions import Outcome
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice import incremental, ray_cluster_config, repair, start_options, traffic
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.release import Release
from metaray.kube import kinds, labels
from metaray.reconcile import sync_errors


def restore(rayservice: RayService) -> None:
    """Rebuilds from the children what the status has lost, or what a failed write never put there."""
    status = rayservice.status
    serials = {name: observed.cluster.meta.number(labels.SERIAL) or 0 for name, observed in rayservice.clusters.items()}
    selected = traffic.selected_cluster(rayservice)
    if not rayservice.active.ray_cluster_name and selected in rayservice.clusters:
        if rayservice.pending.ray_cluster_name == selected:
            status.pending_service_status = ServingStatus()
        status.active_service_status = ServingStatus(ray_cluster_name=selected)
    newest = max(serials, key=lambda name: serials[name], default="")
    is_unrecorded = serials.get(newest, 0) > status.cluster_serial
    if is_unrecorded and newest not in (rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name):
        status.pending_service_status = ServingStatus(ray_cluster_name=newest)
    status.cluster_serial = max([status.cluster_serial, *serials.values()])


def wait_for_unclaimed(rayservice: RayService) -> Wait | None:
    """Nothing may change while this service has a cluster that Metacontroller does not show us."""
    named = {rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name} - {""}
    if named and named <= rayservice.clusters.keys():
        return None
    sync = rayservice.sync
    live = sync.list_metadata(kinds.RAY_CLUSTER, rayservice.child_labels)
    if found := next((meta for meta in live if not sync.claims(meta) and not meta.is_terminating), None):
        rayservice.draft.requeue_after(sync_errors.recheck_seconds(sync, found))
        return sync_errors.unclaimed(sync, "RayCluster", found)
    sync.confirm_all(kinds.RAY_CLUSTER)
    return None


def forget_lost_active(rayservice: RayService) -> None:
    if rayservice.active.ray_cluster_name and not rayservice.cluster_of(rayservice.active):
        message = f"RayCluster {rayservice.active.ray_cluster_name}, which served, is gone"
        rayservice.draft.note(message)
        rayservice.draft.event("LostRayCluster", message, is_warning=True)
        rayservice.status.active_service_status = ServingStatus()
        rayservice.status.clear_condition("RollbackInProgress")


def choose(rayservice: RayService) -> None:
    """Makes the pending cluster one that the goal can run on, if the active one is not."""
    _review_pending(rayservice)
    goal = rayservice.goal
    if not goal:
        return
    if not rayservice.pending.ray_cluster_name and _needs_a_cluster(rayservice, goal):
        ray_cluster_config.begin(rayservice)
    elif not rayservice.pending.ray_cluster_name and repair.may_begin(rayservice):
        ray_cluster_config.begin(rayservice)
        repair.note_beginning(rayservice)
    if rayservice.pending.ray_cluster_name and not rayservice.cluster_of(rayservice.pending):
        ray_cluster_config.create(rayservice, goal)


def _review_pending(rayservice: RayService) -> None:
    """Abandons a pending cluster that the goal does not call for, or turns an incremental upgrade round."""
    goal, pending = rayservice.goal, rayservice.cluster_of(rayservice.pending)
    if not rayservice.pending.ray_cluster_name:
        return
    if repair.is_under_way(rayservice) and (pending or not _was_lost(rayservice)):
        incremental.set_direction(rayservice, turn_round="")
        return
    if not pending:
        if _was_lost(rayservice):
            rayservice.abandon("it is gone")
        elif not goal or not _needs_a_cluster(rayservice, goal):
            rayservice.abandon(_why_unneeded(rayservice))
        return
    is_needed = bool(goal and _is_needed(rayservice, goal, pending))
    if rayservice.active.ray_cluster_name and rayservice.incremental:
        incremental.set_direction(rayservice, turn_round="" if is_needed else _why_unneeded(rayservice))
    elif is_needed:
        incremental.set_direction(rayservice, turn_round="")
    else:
        rayservice.abandon(_why_unneeded(rayservice))


def _why_unneeded(rayservice: RayService) -> str:
    version = rayservice.spec_version
    if rayservice.pending.is_repair and rayservice.goal and rayservice.goal.version.outcome == Outcome.SERVED:
        return "the cluster that serves no longer has to be replaced"
    if version and version.outcome == Outcome.FAILED:
        return f"version {version.number} has failed"
    return "the spec has changed again"


def _needs_a_cluster(rayservice: RayService, goal: Release) -> bool:
    active = rayservice.cluster_of(rayservice.active)
    if not active:
        return True
    if not rayservice.upgrades or ray_cluster_config.is_foreign(active):
        return False
    return goal.version.outcome == Outcome.DEPLOYING and not _can_take(rayservice, goal, active, has_traffic=True)


def _is_needed(rayservice: RayService, goal: Release, pending: ObservedCluster) -> bool:
    active = rayservice.cluster_of(rayservice.active)
    if active and goal.version.outcome != Outcome.DEPLOYING:
        return False
    if ray_cluster_config.is_foreign(pending):
        return True
    if active and not ray_cluster_config.is_foreign(active) and _can_take(rayservice, goal, active, has_traffic=True):
        return False
    return _can_take(rayservice, goal, pending, has_traffic=bool(active and rayservice.incremental))


def _can_take(rayservice: RayService, goal: Release, cluster: ObservedCluster, *, has_traffic: bool) -> bool:
    """Whether a version may be sent to a cluster that exists."""
    if not ray_cluster_config.fits(goal.spec, cluster) or not start_options.fit(goal.spec, cluster):
        return False
    version, place = goal.version, rayservice.spec.upgrade_strategy.serve_config_update
    if version.ray_cluster_name == cluster.name or not has_traffic or place == "InPlace":
        return True
    sent = [other for other in rayservice.status.versions if other.ray_cluster_name == cluster.name]
    served = [other for other in sent if other.outcome == Outcome.SERVED]
    if not sent:
        return True
    running = served[-1] if served else sent[-1]
    if (running.working_dir_from, running.env_from) != (version.working_dir_from, version.env_from):
        return False
    return place != "NewCluster" or running.config_hash == version.config_hash


def _was_lost(rayservice: RayService) -> bool:
    """Whether the pending cluster has existed, as opposed to being on its way."""
    pending = rayservice.pending
    has_reported = bool(pending.ray_cluster_status.conditions)
    return has_reported or rayservice.sync.children.has(kinds.RAY_CLUSTER, pending.ray_cluster_name)
