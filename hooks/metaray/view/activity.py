"""What a running job does at this moment, read from Ray. Each piece can fail by itself."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from metaray.api.attempts import Attempt
from metaray.api.rayjob import RayJobStatus
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.kinds.raycluster.dashboard import Counts, Dashboard, time_of
from metaray.kinds.rayjob.activity import last_output, nodes, tasks
from metaray.kinds.rayjob.activity.last_output import LastOutput
from metaray.kinds.rayjob.activity.nodes import NodeUse
from metaray.kinds.rayjob.activity.tasks import RunningTasks
from metaray.kinds.rayjob.attempt import records
from metaray.kube.json import Json
from metaray.protocol.objects import Meta
from metaray.reconcile.facts import RayReply
from metaray.view.output.one_look import OneLook
from metaray.view.parts import Part, PartReader

T = TypeVar("T")

NOT_REPORTED = 404
"""The code of what this Ray does not offer."""


@dataclass(frozen=True)
class Activity:
    driver_start_time: datetime | None
    is_connected: bool
    """Whether the driver has connected to Ray. Until then it has neither tasks nor actors."""
    last_output: Part[LastOutput]
    tasks: Part[Counts]
    actors: Part[Counts]
    running_tasks: Part[RunningTasks]
    nodes: Part[list[NodeUse]]

    @property
    def silent_since(self) -> datetime | None:
        """None unless the log has just been read."""
        if self.last_output.error or not self.last_output.value:
            return None
        return max(filter(None, [self.last_output.value.time, self.driver_start_time]), default=None)


async def read(
    reader: Kubernetes, parts: PartReader, meta: Meta, status: RayJobStatus, now: datetime
) -> Part[Activity]:
    """For a job whose driver runs."""
    record = records.ensure_current(status)

    async def piece(name: str, fetch: Callable[[], T | None]) -> Part[T]:
        return await parts.read(f"{meta.uid}/{record.number}/{name}", lambda: asyncio.to_thread(_reported, fetch))

    ray = Dashboard(OneLook(reader, meta), record.ray_cluster_name)
    report = await piece("report", lambda: _report(ray, record))
    job = report.value
    if report.error or job is None:
        return Part(error=report.error)
    pieces = await asyncio.gather(
        piece("last output", lambda: _last_output(ray, job, record, now)),
        piece("tasks", lambda: _counts(ray, job, "tasks")),
        piece("actors", lambda: _counts(ray, job, "actors")),
        piece("running tasks", lambda: tasks.running(ray, job)),
        piece("nodes", lambda: nodes.alive(ray)),
    )
    return Part(Activity(record.driver_start_time, bool(tasks.driver_id(job)), *pieces))


def _reported(fetch: Callable[[], T | None]) -> T:
    found = fetch()
    if found is None:
        raise Unreadable("Ray does not report it", NOT_REPORTED)
    return found


def _report(ray: Dashboard, record: Attempt) -> Json:
    job = _body(ray.job(record.job_id), "Ray does not know the job")
    if record.submission_time not in (None, time_of(job.get("start_time"))):
        raise Unreadable("Ray has another job under its id", NOT_REPORTED)
    return job


def _last_output(ray: Dashboard, job: Json, record: Attempt, now: datetime) -> LastOutput:
    log = _body(last_output.ask(ray, job, record.job_id), "Ray does not have the driver's log")
    return last_output.of(log, record.silence, now)


def _counts(ray: Dashboard, job: Json, resource: str) -> Counts | None:
    driver = tasks.driver_id(job)
    return ray.counts(resource, job_id=driver) if driver else Counts({}, is_whole=True)


def _body(reply: RayReply, if_missing: str) -> Json:
    if reply.code == 404:
        raise Unreadable(if_missing, NOT_REPORTED)
    if reply.code != 200:
        raise Unreadable(reply.error or f"Ray answers {reply.code}", 502)
    return reply.body
