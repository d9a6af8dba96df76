"""A driver's output as Ray has it, on the driver's node."""

from metaray.api.rayjob import FINAL_IN_RAY
from metaray.kinds.raycluster.dashboard import Dashboard
from metaray.kinds.rayjob.output import excerpt
from metaray.kinds.rayjob.output.excerpt import Excerpt
from metaray.kube.json import Json


def read(ray: Dashboard, job: Json, job_id: str, most_lines: int | None) -> Excerpt | None:
    """The last lines, or all. `job` is Ray's report, read before. None where Ray does not give them."""
    node, has_ended = job.get("driver_node_id"), job.get("status") in FINAL_IN_RAY
    if not isinstance(node, str):  # the driver has not started
        return Excerpt([], 0, has_ended) if has_ended or job.get("status") == "PENDING" else None
    text = ray.driver_log(job_id, node, most_lines)
    if text is None:
        return None
    is_all = most_lines is None or text.count("\n") + 1 < most_lines
    return Excerpt(excerpt.split(text, is_complete=has_ended), 0 if is_all else None, has_ended)
