"""Whether a job that was sent to Ray is gone for good, although Ray has not reported an end."""

from datetime import timedelta

from metaray.api.attempts import FailureCause
from metaray.api.rayjob import Reason
from metaray.kinds.raycluster.features import fault_tolerance
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayjob.attempt.failure import Failure
from metaray.kinds.rayjob.diagnosis import diagnosis
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submitters import child_job
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.reconcile.facts import RayReply

_CLOCK_SKEW = timedelta(seconds=2)
_LAST_WORD_SECONDS = 10
"""The job may have ended just before its head. In this time its submitter can still say so."""
_START_SECONDS = 900
"""Ray's own limit on a job's start, which a new head does not enforce for an earlier job."""


def fail_if_lost(rayjob: RayJob, reply: RayReply) -> None:
    if reply.code == 200:
        if why := lost_driver(rayjob, reply.body):
            rayjob.fail(of_job(rayjob, why))
        return
    submitter, end = rayjob.submitter, rayjob.submitter.end()
    if deletion := rayjob.source.loss_by_deletion():
        rayjob.fail(deletion)
    elif submitter.is_in_the_head and rayjob.cluster and _lacks_a_head(rayjob, rayjob.cluster):
        rayjob.fail(of_job(rayjob, "The head pod is gone, and the job with it"))
    elif reply.code == 404 and end and not end.has_failed:
        rayjob.fail(of_job(rayjob, f"The submitter has finished, but Ray does not know job {rayjob.status.job_id}"))
    elif _head_has_lost_its_state(rayjob, reply):
        if submitter.job and _submitter_has_a_new_pod(rayjob):
            rayjob.draft.drop(kinds.JOB, submitter.job.metadata, "its new pod would run the job a second time")
        rayjob.fail(of_job(rayjob, "The head has lost its state, and the job with it"))


def of_job(rayjob: RayJob, why: str) -> Failure:
    return Failure(Reason.APP_FAILED, why, diagnosis.of_loss(rayjob, why), is_lost=True)


def head_is_gone(rayjob: RayJob) -> bool:
    """Whether the cluster has no head that could still be running the job."""
    live = rayjob.live_cluster
    if not live or not live.status.head.pod_name:
        return True
    head = rayjob.sync.get_object(kinds.POD, live.status.head.pod_name)
    since = rayjob.status.ray_job_info.start_time or rayjob.status.job_status_check_failure_start_time
    born = head.metadata.creation_timestamp if head else None
    is_successor = bool(born and since and born > since)
    return not head or head.metadata.is_terminating or is_successor


def _head_has_lost_its_state(rayjob: RayJob, reply: RayReply) -> bool:
    if not rayjob.status.job_status:
        return False
    if rayjob.submitter.has_own_command and not rayjob.submitter.end():  # the user's program may submit it again
        return False
    if reply.code == 404:
        return True
    if is_fault_tolerant(rayjob):
        return False
    if head_has_ended(rayjob) and _has_had_its_last_word(rayjob):
        return True
    return _submitter_has_a_new_pod(rayjob) and _head_has_restarted(rayjob)


def _submitter_has_a_new_pod(rayjob: RayJob) -> bool:
    job = rayjob.submitter.job
    return bool(job and not rayjob.submitter.end() and child_job.has_lost_a_pod(job))


def _lacks_a_head(rayjob: RayJob, cluster: ObservedCluster) -> bool:
    name = cluster.status.head.pod_name
    return not name or rayjob.sync.is_missing(kinds.POD, name)


def lost_driver(rayjob: RayJob, job: Json) -> str | None:
    """A fault-tolerant head takes its predecessor's jobs for running, until the next submission makes it look."""
    if not rayjob.cluster or not is_fault_tolerant(rayjob) or not _head_has_restarted(rayjob):
        return None
    node = job.get("driver_node_id")
    if not isinstance(node, str):
        waited = rayjob.sync.seconds_since(rayjob.status.ray_job_info.start_time or rayjob.sync.now)
        is_lost = rayjob.status.job_status == "PENDING" and waited > _START_SECONDS
        return "The head was replaced before it had started the driver" if is_lost else None
    nodes = rayjob.ray.state("nodes", node_id=node)
    if nodes is None or any(found.get("state") == "ALIVE" for found in nodes):
        return None
    return f"The driver ran on node {node}, which was lost. Ray keeps a job's state through that, but not its driver"


def head_has_ended(rayjob: RayJob) -> bool:
    """Whether the job's head is known to be gone, so that no new one has to come up and say so."""
    submitted = rayjob.status.ray_job_info.start_time
    if not rayjob.cluster or not submitted:
        return False
    status = rayjob.cluster.status
    ends = (loss for loss in status.pod_losses if loss.node_type == "head" and loss.time > submitted + _CLOCK_SKEW)
    return any(loss.pod_name != status.head.pod_name or loss.cause != FailureCause.DISRUPTED for loss in ends)


def _has_had_its_last_word(rayjob: RayJob) -> bool:
    silent = rayjob.status.job_status_check_failure_start_time
    return bool(silent and rayjob.sync.seconds_since(silent) >= _LAST_WORD_SECONDS)


def is_fault_tolerant(rayjob: RayJob) -> bool:
    return bool(rayjob.cluster and fault_tolerance.is_on(rayjob.cluster.cluster))


def _head_has_restarted(rayjob: RayJob) -> bool:
    ready = rayjob.cluster.status.condition("HeadPodReady") if rayjob.cluster else None
    submitted = rayjob.status.ray_job_info.start_time
    return bool(ready and submitted and (ready.status != "True" or ready.last_transition_time > submitted))
