"""The hooks of a RayService."""

from datetime import timedelta

from metaray.api.base import Problem
from metaray.api.rayservice import RayServiceStatus, ServingStatus
from metaray.cluster.dashboard import Running
from metaray.decision import lifecycle, refusals
from metaray.decision.draft import Draft
from metaray.decision.sync import Sync
from metaray.kube import kinds
from metaray.protocol.response import Answer
from metaray.service import applications, incremental, ray_cluster_config, serve_config, sides, suspend, traffic
from metaray.service import status as reports
from metaray.service.applications import Serve
from metaray.service.rollout import Rollout
from metaray.service.validation import read_service

_RESTING_POLL_SECONDS = 3
_PATIENCE = timedelta(minutes=6)  # longer than a cluster takes to clean Redis


def decide(sync: Sync) -> Answer:
    before = RayServiceStatus.salvage(sync.parent.status)
    status, draft = before.model_copy(deep=True), Draft(sync)
    spec, problems = read_service(sync)
    if spec:
        _advance(Rollout(sync, draft, spec, status))
    elif not reports.has_timed_out(status):
        status.service_status = ""
        message = f"The spec is invalid, so no child is changed. {lifecycle.sentence(problems)}"
        status.set_condition("Ready", False, "ValidationFailed", message, sync.now)
    refusals.report(sync, draft, status)
    lifecycle.report_problems(sync, status, problems)
    lifecycle.note_transitions(draft, before, status)
    return draft.answer(lifecycle.stamped(sync, status), recheck=refusals.retry_seconds(sync, status))


def finalize(sync: Sync) -> Answer:
    status, draft = RayServiceStatus.salvage(sync.parent.status), Draft(sync)
    limit = (sync.meta.deletion_timestamp or sync.now) + _PATIENCE
    waiting = (
        None
        if lifecycle.is_being_collected(sync)
        else lifecycle.drop_children(sync, draft, "the service is being deleted")
    )
    if not waiting or sync.now >= limit:
        return lifecycle.release(sync, draft, sync.parent.status)
    draft.wake_at(limit)
    status.service_status = ""
    status.set_condition("Ready", False, "Deleting", waiting, sync.now)
    return draft.answer(lifecycle.stamped(sync, status), finalized=False)


def _advance(rollout: Rollout) -> None:
    if reports.check_timeout(rollout):
        sides.retire(rollout, at_once_if_unused=False)
        rollout.draft.drop_unwanted(kinds.JOB, "the service has timed out")
        return
    if suspend.apply(rollout):
        return
    sides.restore(rollout)
    if stranger := sides.stranger(rollout):
        rollout.waiting = stranger
    else:
        sides.choose(rollout)
        incremental.fill_shares(rollout)
        _serve(rollout)
        if active := rollout.cluster_of(rollout.active):
            traffic.want_services(rollout, active)
        incremental.fill_shares(rollout)
        incremental.want_routing(rollout)
        sides.retire(rollout)
        rollout.draft.drop_unwanted(kinds.JOB, "its config is not to be sent any more")
    reports.report(rollout)
    reports.check_timeout(rollout)
    rollout.draft.wake_in(_poll_seconds(rollout))


def _serve(rollout: Rollout) -> None:
    """The spec goes to the pending cluster if there is one. The active one then keeps what it has."""
    is_upgrading = bool(rollout.active.ray_cluster_name and rollout.pending.ray_cluster_name)
    is_for_pending = bool(rollout.pending.ray_cluster_name) and not rollout.is_rolling_back
    target, other = (rollout.pending, rollout.active) if is_for_pending else (rollout.active, rollout.pending)
    cluster = rollout.cluster_of(target)
    if not cluster:
        config = serve_config.read(rollout.spec.serve_config_v2)
        flaw = f". {config}" if isinstance(config, Problem) else ""
        rollout.waiting = f"RayCluster {target.ray_cluster_name} is being created{flaw}"
        return
    if not rollout.is_rolling_back:
        ray_cluster_config.update(rollout, cluster)
    serve = _configure(rollout, target, cluster)
    reports.report_serve(rollout, target, serve)
    failing = applications.not_running(target)
    obstacle = serve.message if not serve.is_applied else failing[1] if failing else None
    if not obstacle and target is rollout.pending:
        obstacle = traffic.cannot_answer(rollout, cluster)
    rollout.waiting = obstacle or ""
    if is_upgrading and (options := rollout.incremental):
        loser = rollout.cluster_of(other)
        is_set = not loser or applications.apply(rollout, other, loser, None).is_applied is not False
        incremental.step(rollout, options, obstacle=obstacle, loser_is_set=is_set)
    elif target is rollout.pending:
        other.application_statuses = {}
        if not obstacle:
            rollout.promote()


def _configure(rollout: Rollout, side: ServingStatus, cluster: Running) -> Serve:
    config = serve_config.read(rollout.spec.serve_config_v2)
    if isinstance(config, Problem):
        applications.observe(rollout, side, cluster)
        return Serve(False, "InvalidServeConfig", str(config))
    return applications.apply(rollout, side, cluster, config)


def _poll_seconds(rollout: Rollout) -> float:
    """Ray sends no events. We ask often while something is awaited, and less often the longer that takes."""
    status = rollout.status
    awaited = [
        c
        for c in status.conditions
        if c.type in ("Ready", "ServeConfigApplied", "ApplicationsRunning") and c.status != "True"
    ]
    awaited += [c for c in status.conditions if c.type == "UpgradeInProgress" and c.status == "True"]
    age = min((rollout.sync.seconds_since(c.last_transition_time) for c in awaited), default=float("inf"))
    return min(max(age / 60, 0.3), _RESTING_POLL_SECONDS)
