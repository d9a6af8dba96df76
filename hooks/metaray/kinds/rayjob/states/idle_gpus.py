"""GPUs that a running job holds and does not use, as a note in the attempt's record."""

import re
from collections import defaultdict

from metaray.api.attempts import IdleGpus
from metaray.api.base import INT32_MAX
from metaray.kinds.rayjob.activity import nodes, tasks
from metaray.kinds.rayjob.attempt import records
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.states.period import Period
from metaray.kube import quantity
from metaray.kube.json import Json

_PERIOD_SECONDS = 300
_MOST_HOLDERS = 1000
_GPU = re.compile(r"GPU(_group_[0-9a-f]{20,})?")
"""In a placement group, the name with the bundle's index stands for the same GPUs again."""


def is_watched(rayjob: RayJob) -> bool:
    return bool(rayjob.cluster and quantity.parse(rayjob.cluster.status.desired_gpu or "0"))


def watch(rayjob: RayJob, job: Json, poll_seconds: float) -> None:
    """For a driver that runs. `job` is Ray's report of it."""
    record = records.ensure_current(rayjob.status)
    age = rayjob.sync.seconds_since(record.driver_start_time or record.submission_time or rayjob.sync.now)
    if not is_watched(rayjob):
        record.idle_gpus = None
        return
    if not Period(_PERIOD_SECONDS, poll_seconds).is_due(age - _PERIOD_SECONDS):
        return
    count = min(_count(rayjob, job), INT32_MAX)
    if not count:
        record.idle_gpus = None
    elif record.idle_gpus:
        record.idle_gpus.count = min(record.idle_gpus.count, count)
    else:
        record.idle_gpus = IdleGpus(count=count, since=rayjob.sync.stamp)


def _count(rayjob: RayJob, job: Json) -> int:
    """Those that are known to be idle. A job holds all the GPUs of a cluster that it does not share."""
    with_idle = [node for node in nodes.alive(rayjob.ray) or [] if node.idle_among(node.gpus)]
    if not with_idle or not rayjob.source.has_other_jobs:
        return sum(node.idle_among(node.gpus) for node in with_idle)
    held = _held_by_node(rayjob, job)
    return sum(node.idle_among(round(held[node.id], 4)) for node in with_idle)


def _held_by_node(rayjob: RayJob, job: Json) -> dict[str, float]:
    held: dict[str, float] = defaultdict(float, {str(job.get("driver_node_id")): rayjob.spec.entrypoint_num_gpus or 0})
    driver = tasks.driver_id(job)
    if not driver:
        return held
    for resource, state in (("tasks", "RUNNING"), ("actors", "ALIVE")):
        for holder in rayjob.ray.state(resource, detail=True, limit=_MOST_HOLDERS, job_id=driver, state=state) or []:
            if holder.get("type") != "ACTOR_TASK":  # it uses what its actor holds
                held[str(holder.get("node_id"))] += _gpus_in(holder.get("required_resources"))
    return held


def _gpus_in(resources: object) -> float:
    entries = resources.items() if isinstance(resources, dict) else ()
    return sum(nodes.number(amount) or 0 for name, amount in entries if _GPU.fullmatch(name))
