"""When a driver last printed something.

That is the time of its log file. No comparison of the log's text could tell a line that repeats from silence.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from metaray.api.attempts import Silence
from metaray.kinds.raycluster.dashboard import Dashboard
from metaray.kinds.rayjob.diagnosis import ray_text
from metaray.kube.json import Json
from metaray.reconcile.facts import RayReply

READ_BYTES = 32 * 2**10
_OLDEST_SECONDS = 10**9


@dataclass(frozen=True)
class LastOutput:
    time: datetime | None
    """None while the log is empty."""
    log_bytes: int
    is_exact: bool
    """False if Ray has added lines of its own since. The driver's last output was then at that time or before."""
    is_as_noted: bool = False
    """Whether the silence that the status has noted goes on."""


def ask(ray: Dashboard, job: Json, job_id: str) -> RayReply:
    """`job` is Ray's report, read before."""
    return ray.log_end(str(job.get("driver_agent_http_address") or ""), f"job-driver-{job_id}.log", READ_BYTES)


def of(log: Json, noted: Silence | None, now: datetime) -> LastOutput:
    """`log` is the body of a reply to `ask`."""
    size, rays_bytes = log["size"], _bytes_of_ray_at_the_end(log["content"])
    time = now - timedelta(seconds=min(log["age"], _OLDEST_SECONDS)) if size else None
    if noted and size - rays_bytes <= noted.log_bytes <= size:
        return LastOutput(noted.last_output_time, size, is_exact=not rays_bytes, is_as_noted=True)
    return LastOutput(time, size, is_exact=not rays_bytes)


def _bytes_of_ray_at_the_end(content: bytes) -> int:
    """Some of Ray's messages end with an empty line."""
    count = 0
    for line in reversed(content.replace(b"\n\n", b" \n").splitlines(keepends=True)):
        if not ray_text.is_about_the_cluster(line.decode(errors="replace")):
            break
        count += len(line)
    return count
