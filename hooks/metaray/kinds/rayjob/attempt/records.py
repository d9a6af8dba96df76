"""`status.attempts`: a bounded record of each attempt, made while its cluster is still there."""

from datetime import datetime

from metaray.api.attempts import Attempt
from metaray.api.raycluster import RayClusterStatus
from metaray.api.rayjob import RayJobStatus
from metaray.kinds.rayjob.attempt.failure import Diagnosis
from metaray.kinds.rayjob.diagnosis import ray_text

KEPT = 10
LOG_BYTES = 4000
LEFT_OUT = "[metaray] Lines are left out here"
_AFTER_ERROR_BYTES = 800
_MESSAGE_CHARACTERS = 1000


def ensure_current(status: RayJobStatus) -> Attempt:
    """The record of the present attempt. One that began under KubeRay or an earlier release gets it late."""
    if not status.attempts or status.attempts[-1].number != status.attempt:
        earlier = [attempt for attempt in status.attempts if attempt.number < status.attempt]
        status.attempts = [*earlier, Attempt(number=status.attempt, creation_time=status.start_time)][-KEPT:]
    record = status.attempts[-1]
    record.ray_cluster_name = status.ray_cluster_name or record.ray_cluster_name
    record.job_id = status.job_id or record.job_id
    record.submission_time = record.submission_time or status.ray_job_info.start_time
    return record


def note_cluster(status: RayJobStatus, cluster: RayClusterStatus, not_before: datetime | None) -> None:
    """A cluster that was running already counts as ready from the moment at which the attempt got it."""

    def since_then(moment: datetime | None) -> datetime | None:
        return max(moment, not_before or moment) if moment else None

    record = ensure_current(status)
    ready = cluster.state_transition_times.get("ready") if cluster.state == "ready" else None
    record.cluster_ready_time = record.cluster_ready_time or since_then(ready)
    record.pods_scheduled_time = record.pods_scheduled_time or since_then(cluster.pods_scheduled_time)


def close(status: RayJobStatus, now: datetime, diagnosis: Diagnosis | None, *, keeps_log: bool = True) -> Attempt:
    record = ensure_current(status)
    record.end_time = now
    record.cause = diagnosis.cause.value if diagnosis else ""
    record.message = _shortened(diagnosis.message) if diagnosis else ""
    record.exit_code = diagnosis.exit_code if diagnosis else None
    record.log_tail = tail(diagnosis.log_tail) if diagnosis and keeps_log else ""
    return record


def tail(log: str) -> str:
    """The end of a log. Where much follows the driver's last exception, such as a raylet's dump, the middle goes."""
    if len(log.encode(errors="replace")) <= LOG_BYTES:
        return _last_bytes(log, LOG_BYTES)
    error, rest = ray_text.around_last_error(ray_text.drivers_end(log)) or ("", "")
    if len(rest.encode(errors="replace")) <= _AFTER_ERROR_BYTES:
        return _last_bytes(log, LOG_BYTES)
    rest = _last_bytes(rest, _AFTER_ERROR_BYTES)
    return _last_bytes(f"{error}\n{LEFT_OUT}\n{rest}", LOG_BYTES)


def _last_bytes(text: str, count: int) -> str:
    """From the start of a line where there is one."""
    data = text.strip("\n").encode(errors="replace")
    if len(data) <= count:
        return data.decode()
    cut = data[-count:].decode(errors="ignore")
    return cut.partition("\n")[2] or cut


def _shortened(message: str) -> str:
    """Without its middle, since an error's point is often at its end."""
    half = _MESSAGE_CHARACTERS // 2
    return message if len(message) <= _MESSAGE_CHARACTERS else f"{message[: half - 1]}…{message[-half:]}"
