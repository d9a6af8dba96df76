"""The finalizer that Ray's autoscaler adds before it deletes an idle cluster. Only a Job can remove it for us."""

from metaray.api.causes import Cause, Wait
from metaray.kinds.raycluster import child_names
from metaray.kinds.raycluster.features import autoscaler_rights
from metaray.kinds.raycluster.helpers import helper_jobs, helper_pods
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.raycluster.ray_auth import RayAuth
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json
from metaray.reconcile import backoff, lifecycle
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

FINALIZER = "ray.io/idle-termination-cleanup-finalizer"
_RETRY_SECONDS = 10


def remove(sync: Sync, draft: Draft, cluster: Cluster) -> Wait | None:
    if FINALIZER not in sync.meta.finalizers or lifecycle.namespace_is_terminating(sync):
        return None
    for pod in sync.children.pods.values():  # under a quota, the Job needs their room
        draft.drop(kinds.POD, pod.metadata, "the cluster was idle, so Ray has deleted it")
    name = child_names.finalizer_job(cluster.name)
    job = sync.children.get(kinds.JOB, name)
    wait = Wait(Cause.TERMINATING, f"Waiting for Job {name} to remove the finalizer {FINALIZER}")
    draft.event(
        "DeletedIdleRayCluster", "Ray's autoscaler has deleted the cluster, since it was idle", is_standing=True
    )
    if not job or not job.true_condition("Complete", "Failed"):
        draft.want(_job(sync, cluster, name), "Ray's autoscaler has left its finalizer")
        return helper_pods.wait_for_job(sync, draft, job, wait)
    born = job.metadata.creation_timestamp or sync.now
    due = backoff.retry_time(sync.meta.deletion_timestamp or born, born, _RETRY_SECONDS)
    draft.requeue_at(due)
    if sync.now >= due:
        draft.drop(kinds.JOB, job.metadata, "it has not removed the finalizer")
    if why := helper_pods.termination_message(sync, job).get("message"):
        return wait.because(Wait(Cause.CONTAINER_FAILED, str(why)))
    return wait


def _job(sync: Sync, cluster: Cluster, name: str) -> Json:
    """It runs as the autoscaler, which could add the finalizer and so can take it off."""
    path = f"/apis/ray.io/v1/namespaces/{cluster.meta.namespace}/rayclusters/{cluster.name}"
    command = containers.python(cluster.settings.shell, program("dashboard", "remove_finalizer"), path, FINALIZER)
    label_set = {labels.HELPER_OF: cluster.name}
    job = helper_jobs.small_job(sync, name, label_set, cluster, RayAuth([], []), command, backoffLimit=0)
    account = {"serviceAccountName": autoscaler_rights.account(sync, cluster), "automountServiceAccountToken": True}
    job["spec"]["template"]["spec"] |= account
    return job
