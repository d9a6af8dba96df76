"""What each cluster is sent, and when the pending one gets the traffic."""

from metaray.api.causes import Cause, Wait, most_pressing
from metaray.api.rayservice import ServingStatus
from metaray.api.serve_versions import Outcome
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice import (
    active_edits,
    applications,
    incremental,
    ray_cluster_config,
    repair,
    sending,
    traffic,
)
from metaray.kinds.rayservice.applications import ConfigState
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.release import Release
from metaray.kinds.rayservice.versions import history, outcome


def serve(rayservice: RayService) -> ConfigState | None:
    """The goal goes to the pending cluster if there is one. Returns how far the goal's cluster has come, if any has."""
    goal, active = rayservice.goal, rayservice.cluster_of(rayservice.active)
    if not active:
        rayservice.status.serving_version = 0
    repair.enforce_deadline(rayservice)
    if active:
        _pass_edits_on(rayservice, active)
    if rayservice.pending.ray_cluster_name:
        kept = _look_after(rayservice, active) if active else None
        if goal and repair.is_under_way(rayservice):
            return _prepare_replacement(rayservice, goal, kept)
        if kept and rayservice.is_rolling_back:
            _roll_back(rayservice)
            return kept
        return _prepare_pending(rayservice, goal, kept) if goal else None
    if not active:
        return None
    if not goal:
        return _look_after(rayservice, active)
    state = _pursue(rayservice, goal, rayservice.active, active)
    _note_serving_version(rayservice, goal, state)
    return state


def _pass_edits_on(rayservice: RayService, active: ObservedCluster) -> None:
    is_made_from_it = ray_cluster_config.is_foreign(active) or ray_cluster_config.fits(rayservice.spec, active)
    if rayservice.pending.ray_cluster_name or (rayservice.upgrades and not is_made_from_it):
        active_edits.follow(rayservice, active)
    else:
        ray_cluster_config.update(rayservice, active)


def _look_after(rayservice: RayService, active: ObservedCluster) -> ConfigState:
    """The cluster that has the traffic keeps the last version that served, whatever happens to it meanwhile."""
    release = history.last_served(rayservice)
    state = sending.apply(rayservice, rayservice.active, active, release)
    _note_serving_version(rayservice, release, state)
    rayservice.active_trouble = _obstacle(rayservice.active, state) or rayservice.active_trouble
    return state


def _prepare_pending(rayservice: RayService, goal: Release, kept: ConfigState | None) -> ConfigState:
    """`kept` is the state of the active cluster, if there is one."""
    pending = rayservice.cluster_of(rayservice.pending)
    if not pending:
        goal.version.ray_cluster_name = rayservice.pending.ray_cluster_name
        creating = Wait(Cause.CREATING, f"RayCluster {rayservice.pending.ray_cluster_name} is being created")
        rayservice.waiting = creating.because(goal.flaw)
        return ConfigState(False, "Sending", rayservice.waiting.message, rayservice.waiting.cause)
    ray_cluster_config.update(rayservice, pending)
    state = _pursue(rayservice, goal, rayservice.pending, pending)
    obstacle = rayservice.waiting = rayservice.waiting or traffic.cannot_answer(rayservice, pending)
    if obstacle and (unready := repair.trouble(rayservice, pending)):
        obstacle = rayservice.waiting = most_pressing([obstacle, obstacle.because(unready)])
    if kept and (options := rayservice.incremental):
        incremental.step(rayservice, options, obstacle=obstacle, loser_is_set=kept.is_applied is not False)
    elif not obstacle:
        rayservice.promote()
    if rayservice.active.ray_cluster_name == pending.name:
        outcome.mark_served(rayservice, goal.version)
        rayservice.status.serving_version = goal.version.number
        rayservice.active_trouble = None
    return state


def _prepare_replacement(rayservice: RayService, goal: Release, kept: ConfigState | None) -> ConfigState | None:
    """The version stays that of the active cluster, and so does the state, until the new one has the traffic."""
    state = _prepare_pending(rayservice, goal, kept)
    goal.version.ray_cluster_name = rayservice.active.ray_cluster_name
    return kept if rayservice.pending.ray_cluster_name else state


def _roll_back(rayservice: RayService) -> None:
    """One step of an incremental upgrade that has turned round."""
    pending, options = rayservice.cluster_of(rayservice.pending), rayservice.incremental
    is_set = not pending or sending.apply(rayservice, rayservice.pending, pending, None).is_applied is not False
    if options:
        incremental.step(rayservice, options, obstacle=None, loser_is_set=is_set)


def _pursue(rayservice: RayService, goal: Release, serving: ServingStatus, cluster: ObservedCluster) -> ConfigState:
    goal.version.ray_cluster_name = cluster.name
    state = sending.apply(rayservice, serving, cluster, goal)
    outcome.judge(rayservice, goal, serving, state)
    rayservice.waiting = _obstacle(serving, state)
    return state


def _obstacle(serving: ServingStatus, state: ConfigState) -> Wait | None:
    failing = applications.not_running(serving)
    return state.wait or (failing.wait if failing else None)


def _note_serving_version(rayservice: RayService, release: Release | None, state: ConfigState) -> None:
    """`release` is what the active cluster is to have. A change of its capacity, or Ray's silence, changes nothing."""
    status, apps = rayservice.status, rayservice.active.application_statuses
    if not apps or (release and release.version.outcome != Outcome.SERVED):
        status.serving_version = 0
    elif release and state.is_applied:
        states = {app.status for app in apps.values()}
        if states <= {"RUNNING", *applications.FAILED} and states != {"DEPLOY_FAILED"}:
            status.serving_version = release.version.number
