"""Whether a job that was sent to Ray is gone for good, although Ray has not reported an end."""

from datetime import timedelta

from metaray.api.attempts import FailureCause
from metaray.api.rayjob import Mode, Reason
from metaray.kinds.raycluster import dashboard
from metaray.kinds.raycluster.features import fault_tolerance
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayjob.diagnosis import diagnosis
from metaray.kinds.rayjob.failure import Diagnosis, Failure
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submitter import manifest, submitter_status
from metaray.kinds.rayjob.submitter.submitter_status import SubmitterEnd
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.reconcile.facts import RayReply

_CLOCK_SKEW = timedelta(seconds=2)
_LAST_WORD_SECONDS = 10
"""The job may have ended just before its head. In this time its submitter can still say so."""
_START_SECONDS = 900
"""Ray's own limit on a job's start, which a new head does not enforce for an earlier job."""


def failure(rayjob: RayJob, reply: RayReply, end: SubmitterEnd | None) -> Failure | None:
    if reply.code != 200 and (deleted := deleted_cluster(rayjob)):
        return deleted
    why = lost_driver(rayjob, reply.body) if reply.code == 200 else _lost_job(rayjob, reply, end)
    return of_job(rayjob, why) if why else None


def of_job(rayjob: RayJob, why: str) -> Failure:
    return Failure(Reason.APP_FAILED, why, diagnosis.of_loss(rayjob, why), is_lost=True)


def deleted_cluster(rayjob: RayJob) -> Failure | None:
    """A job's own cluster is created again. Until the job has reached it, that loses nothing."""
    name = rayjob.status.ray_cluster_name
    if rayjob.source.makes_cluster and not rayjob.status.job_status:
        return None
    live = rayjob.sync.get_object(kinds.RAY_CLUSTER, name)
    if not live and not rayjob.sync.is_missing(kinds.RAY_CLUSTER, name):
        return None
    born, submitted = live and live.metadata.creation_timestamp, rayjob.status.ray_job_info.start_time
    if live and not live.metadata.is_terminating and not (born and submitted and born > submitted + _CLOCK_SKEW):
        return None
    message = f"RayCluster {name} was deleted, and the job with it"
    return Failure(Reason.APP_FAILED, message, Diagnosis(FailureCause.DISRUPTED, message), is_lost=True)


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


def _lost_job(rayjob: RayJob, reply: RayReply, end: SubmitterEnd | None) -> str | None:
    if rayjob.mode == Mode.SIDECAR and rayjob.cluster and _lacks_a_head(rayjob, rayjob.cluster):
        return "The head pod is gone, and the job with it"
    if reply.code == 404 and end and not end.has_failed:
        return f"The submitter has finished, but Ray does not know job {rayjob.status.job_id}"
    if not rayjob.status.job_status or (manifest.has_own_command(rayjob) and not end):
        return None
    job = submitter_status.observed_job(rayjob)
    was_replaced = bool(job and not end and (job.status.get("failed") or job.status.get("terminating")))
    has_ended = head_has_ended(rayjob) and _has_had_its_last_word(rayjob)
    has_lost_state = has_ended or (was_replaced and _head_has_restarted(rayjob))
    if reply.code != 404 and (not has_lost_state or is_fault_tolerant(rayjob)):
        return None
    if job and was_replaced:
        rayjob.draft.drop(kinds.JOB, job.metadata, "its new pod would run the job a second time")
    return "The head has lost its state, and the job with it"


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
    nodes = dashboard.state(rayjob.sync, rayjob.cluster.name, "nodes", node_id=node)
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
