"""Carrying out the deletion rules of a finished job. Deleting the RayJob itself is left to the janitor."""

from datetime import datetime

from metaray.api.rayjob import Policy
from metaray.kinds.rayjob.cleanup import rules
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import kinds
from metaray.protocol.objects import Meta, Object, OwnerReference, mappings

_CLUSTER_KEPT, _BLOCKED = "ClusterKept", "DeletionBlocked"


def due_policies(rayjob: RayJob) -> set[Policy]:
    """Those that delete something."""
    due = {policy for policy, moment in _schedule(rayjob).items() if moment <= rayjob.sync.now}
    return due - {"DeleteNone"}


def apply(rayjob: RayJob, *, may_delete: bool) -> None:
    times = _schedule(rayjob)
    for moment in times.values():
        rayjob.draft.requeue_at(moment)
    _report_a_gap(rayjob, is_covered=bool(times))
    due = due_policies(rayjob) if may_delete else set()
    for cluster in rayjob.sync.children.of(kinds.RAY_CLUSTER).values():
        if due & {"DeleteCluster", "DeleteSelf"}:
            rayjob.draft.drop(kinds.RAY_CLUSTER, cluster.metadata, "the job has finished")
        elif "DeleteWorkers" in due:
            _suspend_workers(rayjob, cluster)
    owner = foreign_controller(rayjob.sync.meta)
    if "DeleteSelf" in due and owner:
        for job in rayjob.sync.children.of(kinds.JOB).values():
            rayjob.draft.drop(kinds.JOB, job.metadata, "the job has expired")
        message = f"The job is due for deletion, but only its controller, {owner.kind} {owner.name}, can delete it"
        rayjob.status.set_condition(_BLOCKED, True, "ControlledByAnother", message, rayjob.sync.now)
    else:
        rayjob.status.clear_condition(_BLOCKED)


def foreign_controller(job: Meta) -> OwnerReference | None:
    """One that keeps us from deleting the job."""
    owner = job.controller
    return owner if owner and owner.kind not in (kinds.JANITOR.name, kinds.RAY_CRON_JOB.name) else None


def is_to_come(rayjob: RayJob) -> bool:
    """For a job without a cluster: whether its own hook still has a rule to carry out."""
    if not foreign_controller(rayjob.sync.meta):
        return False
    moment = _schedule(rayjob).get("DeleteSelf")
    return bool(moment and moment > rayjob.sync.now)


def _schedule(rayjob: RayJob) -> dict[Policy, datetime]:
    return rules.schedule(rayjob.spec, rayjob.status, rayjob.sync.settings)


def _report_a_gap(rayjob: RayJob, *, is_covered: bool) -> None:
    """Somebody who has written rules does not expect a cluster to stay that none of them keeps."""
    status = rayjob.status
    if is_covered or not rayjob.spec.deletion_strategy or not rayjob.source.is_child or not rayjob.cluster:
        status.clear_condition(_CLUSTER_KEPT)
        return
    gap = f"deletionStrategy has no rule for a job that is {rules.outcome(status)}"
    message = f"{gap}, so RayCluster {rayjob.cluster.name} runs on"
    status.set_condition(_CLUSTER_KEPT, True, "NoRuleMatches", message, rayjob.sync.now)
    rayjob.draft.event(_CLUSTER_KEPT, message, is_warning=True, is_standing=True)


def _suspend_workers(rayjob: RayJob, cluster: Object) -> None:
    groups = mappings(cluster.spec.get("workerGroupSpecs"))
    if all(group.get("suspend") for group in groups):
        return
    base = cluster.metadata.last_applied or kinds.RAY_CLUSTER.new(cluster.name)
    suspended = {**cluster.spec, "workerGroupSpecs": [{**group, "suspend": True} for group in groups]}
    rayjob.draft.want({**base, "spec": suspended}, "the policy DeleteWorkers is due")
