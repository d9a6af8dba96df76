"""One sync of a RayService, step by step."""

from metaray.api.base import Condition
from metaray.api.rayservice import UP_TO_DATE
from metaray.api.serve_versions import Outcome
from metaray.kinds.rayservice import clusters, gateway, incremental, retirement, serving, suspension, traffic
from metaray.kinds.rayservice import status as reports
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.versions import history, outcome, records, sources
from metaray.kube import kinds

_RESTING_POLL_SECONDS = 3


def advance(rayservice: RayService) -> None:
    records.restore(rayservice)
    reports.enforce_timeout(rayservice)
    if reports.has_timed_out(rayservice.status):
        retirement.retire(rayservice, at_once_if_unused=False)
        rayservice.draft.drop_unwanted(kinds.JOB, "the service has timed out")
    elif not suspension.apply(rayservice):
        _run(rayservice)
        reports.enforce_timeout(rayservice)
        rayservice.draft.requeue_after(_poll_seconds(rayservice))
    records.want(rayservice)
    sources.drop_unused_copies(rayservice)


def _run(rayservice: RayService) -> None:
    clusters.restore(rayservice)
    if unclaimed := clusters.wait_for_unclaimed(rayservice):
        rayservice.waiting = unclaimed
        rayservice.status.spec_version = 0
        reports.report(rayservice, None, None)
        return
    clusters.forget_lost_active(rayservice)
    unreadable = history.follow_spec(rayservice)
    rayservice.goal = history.goal(rayservice)
    clusters.choose(rayservice)
    incremental.fill_shares(rayservice)
    state = serving.serve(rayservice)
    outcome.enforce_deadline(rayservice)
    if active := rayservice.cluster_of(rayservice.active):
        traffic.want_services(rayservice, active)
    incremental.fill_shares(rayservice)
    gateway.want_routing(rayservice)
    retirement.retire(rayservice)
    rayservice.draft.drop_unwanted(kinds.JOB, "its config is not to be sent any more")
    reports.report(rayservice, state, unreadable)


def _poll_seconds(rayservice: RayService) -> float:
    """Ray sends no events. We ask often while something is awaited, and less often the longer that takes."""
    awaited = [condition for condition in rayservice.status.conditions if _is_awaited(condition)]
    if not awaited or _rests_after_a_failure(rayservice) or _awaits_only_pods(rayservice):
        return _RESTING_POLL_SECONDS
    age = min(rayservice.sync.seconds_since(condition.last_transition_time) for condition in awaited)
    return min(max(age / 20, 0.3), _RESTING_POLL_SECONDS)


def _rests_after_a_failure(rayservice: RayService) -> bool:
    version, status = rayservice.spec_version, rayservice.status
    has_failed = bool(version and version.outcome == Outcome.FAILED)
    is_taken_back = bool(status.serving_version) and not rayservice.pending.ray_cluster_name
    return has_failed and is_taken_back and status.is_condition_true("Ready")


def _awaits_only_pods(rayservice: RayService) -> bool:
    """A new cluster wakes us when its head is ready. Meanwhile the active one is looked after as at rest."""
    pending = rayservice.cluster_of(rayservice.pending)
    if not pending or rayservice.is_rolling_back or pending.ray_is_ready(rayservice.sync):
        return False
    return not rayservice.active.ray_cluster_name or rayservice.status.is_condition_true("Ready")


def _is_awaited(condition: Condition) -> bool:
    if condition.type == "UpgradeInProgress":
        return condition.status == "True"
    awaited = ("Ready", "ServeConfigApplied", "ApplicationsRunning", UP_TO_DATE)
    return condition.type in awaited and condition.status != "True"
