"""A job on a pool or a shared cluster that Kueue counts as its own, and so never lets run.

Kueue makes no Workload for a job with a `clusterSelector`. Yet it suspends that job, and each Job and RayCluster that
the job owns, until the job has an admitted Workload.
"""

from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.protocol.objects import mappings
from metaray.reconcile import kueue

_DEFAULT_QUEUE = "default"


def holds_the_new_job(rayjob: RayJob) -> bool:
    """A job without a queue that its user has suspended is none of Kueue's."""
    if rayjob.source.makes_cluster or rayjob.status.attempt or not rayjob.spec.suspend:
        return False
    is_claimed = bool(kueue.queue_of(rayjob.sync.meta)) or _was_suspended_by_a_webhook(rayjob)
    return is_claimed and kueue.is_installed(rayjob.sync)


def holds_its_children(rayjob: RayJob) -> bool:
    """For a job that has got past the webhook, or that its user has resumed."""
    if rayjob.source.makes_cluster or rayjob.status.job_status:
        return False
    submitter, cluster = rayjob.submitter.job, rayjob.cluster
    is_held = bool(submitter and submitter.spec.get("suspend"))
    if cluster and cluster.cluster.spec.suspend and rayjob.source.is_child:
        is_held = is_held or bool(kueue.queue_of(rayjob.sync.meta))
    return is_held and kueue.is_installed(rayjob.sync)


def refusal(rayjob: RayJob) -> str:
    spec, queue = rayjob.spec, kueue.queue_of(rayjob.sync.meta)
    place = f"RayClusterPool {spec.pool}" if spec.pool else f"RayCluster {spec.selected_cluster}"
    never = f"Kueue holds this job, and never admits one that runs on {place}"
    own_cluster = "Give the job a cluster of its own, as with metaray run --image"
    if not queue:
        why = "The job has no queue, so Kueue holds it for its setting manageJobsWithoutQueueName"
        remedy = f"{own_cluster}, and the label {labels.KUEUE_QUEUE}. Or use a namespace that Kueue does not manage"
    elif queue == _DEFAULT_QUEUE:
        why = f"The job is in the LocalQueue {queue}, which takes every job that names no other"
        remedy = f"{own_cluster}, or have an administrator exempt jobs with a clusterSelector from Kueue's webhook"
    else:
        why = f"The job has the label {labels.KUEUE_QUEUE}={queue}"
        remedy = f"Create the job without it, and put it on {place}, which Kueue then counts"
    return f"{never}. {why}. {remedy}. See {kueue.DOCS}"


def _was_suspended_by_a_webhook(rayjob: RayJob) -> bool:
    """The API server notes who has written each field, except for what a webhook adds."""
    live = rayjob.sync.get(kinds.RAY_JOB, rayjob.name)
    entries = mappings(dig(live, "metadata", "managedFields"))
    written = [spec for entry in entries if (spec := dig(entry, "fieldsV1", "f:spec"))]
    return bool(written) and not any("f:suspend" in spec for spec in written)
