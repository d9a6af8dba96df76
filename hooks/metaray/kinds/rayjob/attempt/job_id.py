"""`jobId`: whether the job that Ray has under an id that the user chose is this attempt's, or another's.

Where Ray may know the id already, our submitter adds the attempt's key to the job's metadata.
"""

from datetime import timedelta

from metaray.api.attempts import FailureCause
from metaray.api.rayjob import Reason, State
from metaray.kinds.raycluster import dashboard
from metaray.kinds.raycluster.features import fault_tolerance
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.rayjob.attempt import records
from metaray.kinds.rayjob.attempt.failure import Failure
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig

_CLOCK_SKEW = timedelta(seconds=15)


def key(rayjob: RayJob) -> str:
    return f"{rayjob.sync.meta.uid}/{rayjob.status.attempt}"


def may_be_taken(rayjob: RayJob, cluster: Cluster) -> bool:
    """A head that keeps its state outside its pod can remember the jobs of an earlier cluster."""
    return _is_chosen(rayjob) and (rayjob.source.has_other_jobs or fault_tolerance.is_on(cluster))


def is_anothers(rayjob: RayJob, in_ray: Json) -> bool:
    status, started = rayjob.status, dashboard.time_of(in_ray.get("start_time"))
    if not in_ray or not _is_chosen(rayjob):
        return False
    if status.ray_job_info.start_time:  # we have seen ours
        return started not in (None, status.ray_job_info.start_time)
    if theirs := dig(in_ray, "metadata", labels.ATTEMPT_KEY):
        return bool(theirs != key(rayjob))
    jobs = [job.metadata for job in rayjob.sync.children.of(kinds.JOB).values()]
    if any(job.annotations.get(labels.ATTEMPT_KEY) == key(rayjob) for job in jobs):
        return True
    if rayjob.state == State.INITIALIZING and not rayjob.may_have_reached_ray():
        return True
    # A submitter with a command of its own adds no key.
    is_earlier = started and status.start_time and started < status.start_time - _CLOCK_SKEW
    is_later = started and status.end_time and started > status.end_time + _CLOCK_SKEW
    return bool(is_earlier or is_later)


def is_taken(rayjob: RayJob) -> bool:
    """For an attempt that is about to get its submitter."""
    if not rayjob.cluster or not may_be_taken(rayjob, rayjob.cluster.cluster):
        return False
    return is_anothers(rayjob, rayjob.ray.job(rayjob.status.job_id).body)


def fail_as_taken(rayjob: RayJob) -> None:
    """The id is forgotten, so that nothing stops the other job or shows its output."""
    status = rayjob.status
    message = (
        f"spec.jobId: RayCluster {status.ray_cluster_name} has another job with the id {status.job_id}, so this one "
        "was not run. Choose another id, or leave jobId out"
    )
    status.job_id = ""
    records.ensure_current(status).job_id = ""
    rayjob.fail(Failure.plain(Reason.SUBMISSION_FAILED, FailureCause.SUBMISSION_FAILED, message))


def _is_chosen(rayjob: RayJob) -> bool:
    """A user who submits names a job that is in Ray already."""
    return not rayjob.submitter.is_the_user and rayjob.status.job_id != rayjob.generated_job_id
