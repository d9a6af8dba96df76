"""Which clusters a RayService has, what they are sent, and which of them gets the traffic."""

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import ServingStatus
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice import (
    applications,
    clusters,
    gateway,
    incremental,
    ray_cluster_config,
    serve_config,
    suspension,
    traffic,
)
from metaray.kinds.rayservice import status as reports
from metaray.kinds.rayservice.applications import ConfigState
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds

_RESTING_POLL_SECONDS = 3


def advance(rayservice: RayService) -> None:
    if reports.check_timeout(rayservice):
        clusters.retire(rayservice, at_once_if_unused=False)
        rayservice.draft.drop_unwanted(kinds.JOB, "the service has timed out")
        return
    if suspension.apply(rayservice):
        return
    clusters.restore(rayservice)
    if unclaimed := clusters.unclaimed(rayservice):
        rayservice.waiting = unclaimed
    else:
        clusters.choose(rayservice)
        incremental.fill_shares(rayservice)
        _serve(rayservice)
        if active := rayservice.cluster_of(rayservice.active):
            traffic.want_services(rayservice, active)
        incremental.fill_shares(rayservice)
        gateway.want_routing(rayservice)
        clusters.retire(rayservice)
        rayservice.draft.drop_unwanted(kinds.JOB, "its config is not to be sent any more")
    reports.report(rayservice)
    reports.check_timeout(rayservice)
    rayservice.draft.requeue_after(_poll_seconds(rayservice))


def _serve(rayservice: RayService) -> None:
    """The spec goes to the pending cluster if there is one. The active one then keeps what it has."""
    is_upgrading = bool(rayservice.active.ray_cluster_name and rayservice.pending.ray_cluster_name)
    is_for_pending = bool(rayservice.pending.ray_cluster_name) and not rayservice.is_rolling_back
    target, other = (
        (rayservice.pending, rayservice.active) if is_for_pending else (rayservice.active, rayservice.pending)
    )
    cluster = rayservice.cluster_of(target)
    if not cluster:
        config = serve_config.read(rayservice.spec.serve_config_v2)
        flaw = Wait(Cause.INVALID_SERVE_CONFIG, str(config)) if isinstance(config, Problem) else None
        creating = Wait(Cause.CREATING, f"RayCluster {target.ray_cluster_name} is being created")
        rayservice.waiting = creating.because(flaw)
        return
    if not rayservice.is_rolling_back:
        ray_cluster_config.update(rayservice, cluster)
    serve = _configure(rayservice, target, cluster)
    reports.report_serve(rayservice, target, serve)
    failing = applications.not_running(target)
    obstacle = serve.wait or (failing[1] if failing else None)
    if serve.is_applied and (empty := serve_config.emptiness(rayservice.spec.serve_config_v2)):
        obstacle = Wait(Cause.INVALID_SERVE_CONFIG, str(empty))
    if not obstacle and target is rayservice.pending:
        obstacle = traffic.cannot_answer(rayservice, cluster)
    rayservice.waiting = obstacle
    if is_upgrading and (options := rayservice.incremental):
        loser = rayservice.cluster_of(other)
        is_set = not loser or applications.apply(rayservice, other, loser, None).is_applied is not False
        incremental.step(rayservice, options, obstacle=obstacle, loser_is_set=is_set)
    elif target is rayservice.pending:
        other.application_statuses = {}
        if not obstacle:
            rayservice.promote()


def _configure(rayservice: RayService, serving: ServingStatus, cluster: ObservedCluster) -> ConfigState:
    config = serve_config.read(rayservice.spec.serve_config_v2)
    if isinstance(config, Problem):
        applications.observe(rayservice, serving, cluster)
        return ConfigState(False, "InvalidServeConfig", str(config), Cause.INVALID_SERVE_CONFIG)
    return applications.apply(rayservice, serving, cluster, config)


def _poll_seconds(rayservice: RayService) -> float:
    """Ray sends no events. We ask often while something is awaited, and less often the longer that takes."""
    status = rayservice.status
    awaited = [
        c
        for c in status.conditions
        if c.type in ("Ready", "ServeConfigApplied", "ApplicationsRunning") and c.status != "True"
    ]
    awaited += [c for c in status.conditions if c.type == "UpgradeInProgress" and c.status == "True"]
    age = min((rayservice.sync.seconds_since(c.last_transition_time) for c in awaited), default=float("inf"))
    return min(max(age / 60, 0.3), _RESTING_POLL_SECONDS)
