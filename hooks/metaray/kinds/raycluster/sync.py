"""The sync hook of a RayCluster, as a list of priorities."""

from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import RayClusterStatus
from metaray.kinds.raycluster import services
from metaray.kinds.raycluster import status as reports
from metaray.kinds.raycluster.features.registry import FEATURES
from metaray.kinds.raycluster.pods import (
    failures,
    head,
    rolling_update,
    suspension,
    unclaimed,
    upgrade_strategy,
    workers,
)
from metaray.kinds.raycluster.pods.owned import HEAD, OwnedPods, series_of
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.status import NotReady
from metaray.kinds.raycluster.validation import VALIDATOR
from metaray.protocol.response import Answer
from metaray.reconcile import events, health, lifecycle, sync_errors
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync


def decide(sync: Sync) -> Answer:
    before = RayClusterStatus.from_stored(sync.parent.status)
    status, draft = before.model_copy(), Draft(sync)
    owned, validated = OwnedPods(sync, draft, before), VALIDATOR.validate(sync)
    cluster = Cluster(sync.meta, validated.valid_spec, sync.settings) if validated.valid_spec else None
    if cluster:
        obstacle = _converge(sync, draft, cluster, owned, status)
        reports.report_spec(sync, cluster, owned, status)
        update = rolling_update.report(sync, cluster, owned, status)
    else:
        message = f"The spec is invalid, so no pod is changed. {lifecycle.sentence(validated.problems)}"
        obstacle, update = NotReady("ValidationFailed", Wait(Cause.INVALID_SPEC, message)), None
    owned.commit(cluster, status)

    refusal = sync_errors.track(sync, draft, status)
    lifecycle.report_validation(sync, status, validated)
    reports.report_pods(sync, owned, cluster.head_service_name if cluster else before.head.service_name, status)
    reports.report_refusal(sync, refusal, owned, status)
    if refusal and refusal.change.action == "Create":
        obstacle = NotReady(refusal.reason, refusal.wait)
    wait = reports.report_state(sync, draft, owned, obstacle, status)
    status.set_wait(refusal.wait if refusal else wait if obstacle else update or wait, sync.now)
    lifecycle.note_transitions(draft, before, status)
    health.report(sync, draft, status)
    events.record(sync, draft, status, refusal)
    return draft.answer(lifecycle.stamped(sync, status), recheck=sync_errors.retry_seconds(sync, status))


def _converge(
    sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus
) -> NotReady | None:
    if in_the_way := unclaimed.in_the_way(sync, draft, owned):
        return NotReady("UnclaimedPods", in_the_way)
    services.want_all(sync, draft, cluster, owned.head.metadata.labels if owned.head and owned.head.is_alive else None)
    # Metacontroller creates pods before other kinds, so they are asked for once what they need is observed.
    waits = [feature.children(sync, draft, cluster) for feature in FEATURES]
    lacking = max(filter(None, waits), key=lambda wait: wait.cause.needs_a_person, default=None)
    if suspension.apply(sync, draft, cluster, owned, status):
        return None
    if upgrade_strategy.recreate(cluster, owned, status):
        return NotReady("Recreating", Wait(Cause.UPDATING, "The spec has changed, so every pod is replaced"))
    backoffs = failures.waits(sync, draft, cluster, owned, status)
    headless = None if lacking else head.ensure(sync, draft, cluster, owned, status, backoffs.get(HEAD))
    # Workers wait for the head's pod, or under a quota they could take the room that it needs.
    has_head = any(map(owned.stays, owned.heads)) or (sync.facts.offline and not headless)
    workers.scale_all(sync, draft, cluster, owned, may_create=has_head and not lacking, held=backoffs)
    if lacking:
        return NotReady("PrerequisiteMissing", lacking)
    if headless:
        return NotReady("HeadNotReady", headless)
    short = (wait for series, wait in backoffs.items() if _is_short_of_pods(cluster, owned, series))
    return next((NotReady("PodStuck", wait) for wait in short), None)


def _is_short_of_pods(cluster: Cluster, owned: OwnedPods, series: str) -> bool:
    wanted = sum(g.desired_replicas * g.hosts for g in cluster.spec.worker_group_specs if series_of(g) == series)
    return sum(map(owned.stays, owned.pods.get(series, []))) < wanted
