"""Whether a job that was sent to Ray is gone for good, although Ray has not reported an end."""

from metaray.api.rayjob import Mode, Reason
from metaray.cluster import dashboard
from metaray.cluster.features import fault_tolerance
from metaray.decision.facts import RayReply
from metaray.job.failure import Failure
from metaray.job.rayjob import RayJob
from metaray.job.submitter import manifest, submitter_status
from metaray.job.submitter.submitter_status import SubmitterEnd
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.protocol.objects import mappings

_START_SECONDS = 900
"""Ray's own limit on a job's start, which a new head does not enforce for an earlier job."""


def failure(rayjob: RayJob, reply: RayReply, end: SubmitterEnd | None) -> Failure | None:
    if rayjob.sync.facts.offline:
        return None
    why = _lost_driver(rayjob, reply.body) if reply.code == 200 else _lost_job(rayjob, reply, end)
    return Failure(Reason.APP_FAILED, why) if why else None


def head_is_gone(rayjob: RayJob) -> bool:
    """Whether the cluster has no head that could still be running the job."""
    if not rayjob.cluster or not rayjob.cluster.status.head.pod_name:
        return True
    head = rayjob.sync.get_object(kinds.POD, rayjob.cluster.status.head.pod_name)
    since = rayjob.status.ray_job_info.start_time or rayjob.status.job_status_check_failure_start_time
    born = head.metadata.creation_timestamp if head else None
    is_successor = bool(born and since and born > since)
    return not head or head.metadata.is_terminating or is_successor


def _lost_job(rayjob: RayJob, reply: RayReply, end: SubmitterEnd | None) -> str | None:
    if rayjob.mode == Mode.SIDECAR and rayjob.cluster and not submitter_status.head_pod(rayjob):
        return "The head pod is gone, and the job with it"
    if reply.code == 404 and end and not end.has_failed:
        return f"The submitter has finished, but Ray does not know job {rayjob.status.job_id}"
    if not rayjob.status.job_status or (manifest.has_own_command(rayjob) and not end):
        return None
    job = submitter_status.observed_job(rayjob)
    was_replaced = bool(job and not end and (job.status.get("failed") or job.status.get("terminating")))
    if reply.code != 404 and not (was_replaced and _head_has_restarted(rayjob) and not _is_fault_tolerant(rayjob)):
        return None
    if job and was_replaced:
        rayjob.draft.drop(kinds.JOB, job.metadata, "its new pod would run the job a second time")
    return "The head has lost its state, and the job with it"


def _lost_driver(rayjob: RayJob, job: Json) -> str | None:
    """A fault-tolerant head takes its predecessor's jobs for running, until the next submission makes it look."""
    if not rayjob.cluster or not _is_fault_tolerant(rayjob) or not _head_has_restarted(rayjob):
        return None
    node = job.get("driver_node_id")
    if not isinstance(node, str):
        waited = rayjob.sync.seconds_since(rayjob.status.ray_job_info.start_time or rayjob.sync.now)
        is_lost = rayjob.status.job_status == "PENDING" and waited > _START_SECONDS
        return "The head was replaced before it had started the driver" if is_lost else None
    only_it = {"filter_keys": "node_id", "filter_predicates": "=", "filter_values": node}
    reply = dashboard.ask(rayjob.sync, rayjob.cluster.name, "api", "v0", "nodes", **only_it)
    nodes = dig(reply.body, "data", "result", "result")
    if not isinstance(nodes, list) or any(found.get("state") == "ALIVE" for found in mappings(nodes)):
        return None
    return f"The driver ran on node {node}, which was lost. Ray keeps a job's state through that, but not its driver"


def _is_fault_tolerant(rayjob: RayJob) -> bool:
    return bool(rayjob.cluster and fault_tolerance.is_on(rayjob.cluster.cluster))


def _head_has_restarted(rayjob: RayJob) -> bool:
    ready = rayjob.cluster.status.condition("HeadPodReady") if rayjob.cluster else None
    submitted = rayjob.status.ray_job_info.start_time
    return bool(ready and submitted and (ready.status != "True" or ready.last_transition_time > submitted))
