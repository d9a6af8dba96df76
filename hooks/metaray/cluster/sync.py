"""The sync hook of a RayCluster, as a list of priorities."""

from metaray.api.base import Problem
from metaray.api.raycluster import RayClusterSpec, RayClusterStatus
from metaray.cluster import (
    auth_options,
    autoscaler_options,
    disruption_budget,
    gcs_storage,
    head_group_spec,
    ingress,
    network_policy,
    rolling_update,
    schedulers,
    services,
    suspend,
    tls_options,
    upgrade_strategy,
    validation,
    worker_group_specs,
)
from metaray.cluster import status as reports
from metaray.cluster.roster import Roster
from metaray.cluster.view import Cluster
from metaray.decision import lifecycle, refusals
from metaray.decision.draft import Draft
from metaray.decision.sync import Sync
from metaray.kube import kinds
from metaray.protocol.response import Answer

LONGEST_NAME = 53

Obstacle = tuple[str, str]


def read_cluster(sync: Sync) -> tuple[Cluster | None, list[Problem]]:
    """The cluster if its spec is valid, or else what is wrong."""
    spec, problems = sync.spec(RayClusterSpec)
    problems += validation.name_problems(sync.meta.name, LONGEST_NAME)
    if not spec:
        return None, problems
    cluster = Cluster(sync.meta, spec, sync.settings)
    problems += validation.problems(cluster, "spec")
    problems = problems or list(validation.uninstalled(cluster, sync.controller))
    return None if problems else cluster, problems


def decide(sync: Sync) -> Answer:
    before = RayClusterStatus.salvage(sync.parent.status)
    status, draft = before.model_copy(), Draft(sync)
    roster = Roster(sync, draft, before)
    cluster, problems = read_cluster(sync)
    if cluster:
        obstacle = _converge(sync, draft, cluster, roster, status)
        reports.report_spec(sync, cluster, roster, status)
        rolling_update.report(sync, cluster, roster, status)
    else:
        obstacle = "ValidationFailed", f"The spec is invalid, so no pod is changed. {lifecycle.sentence(problems)}"
    roster.commit(cluster, status)

    refusal = refusals.track(sync, draft, status)
    lifecycle.report_problems(sync, status, problems)
    reports.report_pods(sync, roster, cluster.head_service_name if cluster else before.head.service_name, status)
    reports.report_refusal(sync, refusal, roster, status)
    if refusal and refusal.change.action == "Create":
        obstacle = refusal.reason, refusal.message
    reports.report_state(sync, roster, obstacle, status)
    lifecycle.note_transitions(draft, before, status)
    return draft.answer(lifecycle.stamped(sync, status), recheck=refusals.retry_seconds(sync, status))


def _converge(sync: Sync, draft: Draft, cluster: Cluster, roster: Roster, status: RayClusterStatus) -> Obstacle | None:
    if stranger := head_group_spec.strangers(sync, draft, roster):
        return "UnclaimedPods", stranger
    head = roster.head
    services.want_all(sync, draft, cluster, head.metadata.labels if head and head.is_alive else None)
    ingress.want(sync, draft, cluster)
    disruption_budget.want_all(draft, cluster)
    lacking = _prerequisites(sync, draft, cluster)
    if suspend.apply(sync, draft, cluster, roster, status):
        return None
    if upgrade_strategy.recreate(cluster, roster, status):
        return "Recreating", "The spec has changed, so every pod is replaced"
    headless = None if lacking else head_group_spec.ensure(sync, draft, cluster, roster, status)
    worker_group_specs.scale_all(sync, draft, cluster, roster, may_create=not lacking and not headless)
    if lacking:
        return "PrerequisiteMissing", lacking
    return ("HeadNotReady", headless) if headless else None


def _prerequisites(sync: Sync, draft: Draft, cluster: Cluster) -> str | None:
    """Asks for all that pods need, and names the first thing that is missing. Pods are created before other kinds."""
    policies = [draft.provide(policy, "networkPolicy is set") for policy in network_policy.policies(cluster)]
    draft.drop_unwanted(kinds.NETWORK_POLICY, "the spec no longer asks for it")
    lacking = [
        None if auth_options.provide_secret(sync, draft, cluster) else "Waiting for the token's Secret",
        None if gcs_storage.provide_claim(sync, draft, cluster) else "Waiting for the head's PersistentVolumeClaim",
        None if schedulers.provide_gang(sync, draft, cluster) else "Waiting for the scheduler's PodGroup",
        None if all(policies) else "Waiting for the NetworkPolicies",
        autoscaler_options.provide_rights(sync, draft, cluster),
        tls_options.provide_certificates(sync, draft, cluster),
    ]
    return next(filter(None, lacking), None)
