"""Which clusters a RayService has, what they are sent, and which of them gets the traffic."""

from metaray.api.base import Condition, Problem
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
    reports.enforce_timeout(rayservice)
    if reports.has_timed_out(rayservice.status):
        clusters.retire(rayservice, at_once_if_unused=False)
        rayservice.draft.drop_unwanted(kinds.JOB, "the service has timed out")
        return
    if suspension.apply(rayservice):
        return
    clusters.restore(rayservice)
    if unclaimed := clusters.wait_for_unclaimed(rayservice):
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
    reports.enforce_timeout(rayservice)
    rayservice.draft.requeue_after(_poll_seconds(rayservice))


def _serve(rayservice: RayService) -> None:
    """The spec goes to the pending cluster if there is one. The active one then keeps what it has."""
    is_upgrading = bool(rayservice.active.ray_cluster_name and rayservice.pending.ray_cluster_name)
    if rayservice.pending.ray_cluster_name and not rayservice.is_rolling_back:
        target, other = rayservice.pending, rayservice.active
    else:
        target, other = rayservice.active, rayservice.pending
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
    obstacle = serve.wait or _why_it_cannot_serve(rayservice, target, cluster)
    rayservice.waiting = obstacle
    options = rayservice.incremental
    if is_upgrading and options:
        is_set = True
        if loser := rayservice.cluster_of(other):
            capacity = applications.apply(rayservice, other, loser, None)
            is_set = capacity.is_applied is not False
        incremental.step(rayservice, options, obstacle=obstacle, loser_is_set=is_set)
    elif target is rayservice.pending:
        other.application_statuses = {}
        if not obstacle:
            rayservice.promote()


def _why_it_cannot_serve(rayservice: RayService, serving: ServingStatus, cluster: ObservedCluster) -> Wait | None:
    """For a cluster that has the config."""
    if empty := serve_config.emptiness(rayservice.spec.serve_config_v2):
        return Wait(Cause.INVALID_SERVE_CONFIG, str(empty))
    if failing := applications.not_running(serving):
        return failing.wait
    if serving is rayservice.pending:
        return traffic.cannot_answer(rayservice, cluster)
    return None


def _configure(rayservice: RayService, serving: ServingStatus, cluster: ObservedCluster) -> ConfigState:
    config = serve_config.read(rayservice.spec.serve_config_v2)
    if isinstance(config, Problem):
        applications.observe(rayservice, serving, cluster)
        return ConfigState(False, "InvalidServeConfig", str(config), Cause.INVALID_SERVE_CONFIG)
    return applications.apply(rayservice, serving, cluster, config)


def _poll_seconds(rayservice: RayService) -> float:
    """Ray sends no events. We ask often while something is awaited, and less often the longer that takes."""
    awaited = [condition for condition in rayservice.status.conditions if _is_awaited(condition)]
    if not awaited:
        return _RESTING_POLL_SECONDS
    age = min(rayservice.sync.seconds_since(condition.last_transition_time) for condition in awaited)
    return min(max(age / 60, 0.3), _RESTING_POLL_SECONDS)


def _is_awaited(condition: Condition) -> bool:
    if condition.type == "UpgradeInProgress":
        return condition.status == "True"
    return condition.type in ("Ready", "ServeConfigApplied", "ApplicationsRunning") and condition.status != "True"
