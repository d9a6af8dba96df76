"""Following a job to its end: what it waits for, and its driver's output through retries and lost connections."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from metaray.api.attempts import Attempt
from metaray.api.causes import Cause
from metaray.api.rayjob import SAVING_OUTPUT, RayJobStatus, State
from metaray.clients.errors import Unreadable
from metaray.clients.informer import Informer
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod
from metaray.reconcile.facts import List
from metaray.view.output.driver_log import DriverLog
from metaray.view.output.printed import Sink

_POD_SECONDS, _RAY_SECONDS, _STAGE_SECONDS = 0.2, 1, 1
_UNHANDLED_SECONDS = 10
_WINDING_DOWN_SECONDS = 30
_LINES_A_SECOND = 50_000


class Screen(Sink, Protocol):
    def waiting(self, text: str) -> None:
        """What the job waits for at present. It is empty once the driver runs."""


class Follower:
    def __init__(self, reader: Kubernetes, job: Object, screen: Screen, *, tail: int | None = None) -> None:
        self._reader, self._job, self._screen, self._changed = reader, job, screen, asyncio.Event()
        self._informer = Informer(
            reader, kinds.RAY_JOB, job.metadata.namespace, self._remember, self._changed, job.name
        )
        self._tail = tail
        self._noted: set[str] = set()
        self.has_missed_lines = False
        self.last_seen: Json | None = None

    async def to_the_end(
        self, only_attempt: int | None = None, *, is_from_the_start: bool = False
    ) -> RayJobStatus | None:
        """The status at the end of the job, or of one attempt. None if the job is deleted first."""
        tasks = [asyncio.create_task(self._informer.run()), asyncio.create_task(self._show_waits())]
        try:
            await self._informer.has_tried.wait()
            if refusal := self._informer.lasting_refusal:
                raise refusal
            number = only_attempt or max(self._status.attempt, 1)
            if is_from_the_start and self._status.attempts:
                number = self._status.attempts[0].number
            while True:
                await self._through_attempt(number)
                if only_attempt and self._record(number):
                    return self._status
                if self._is_over() and number >= self._status.attempt:
                    return self._status if self._has_ended() else None
                number, self._tail = number + 1, None
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _remember(self, obj: Json) -> Object:
        """The job's last state is still needed after its deletion."""
        job = Object.model_validate(obj)
        if job.metadata.uid == self._job.metadata.uid:
            self._job, self.last_seen = job, obj
        return job

    @property
    def _status(self) -> RayJobStatus:
        return RayJobStatus.from_stored(self._job.status)

    def _has_ended(self) -> bool:
        return self._status.is_finished or self._status.job_deployment_status == State.VALIDATION_FAILED

    def _is_deleted(self) -> bool:
        is_known = not self._informer.error or self._informer.error.code == 404
        is_gone = is_known and self._job.metadata.uid not in self._informer.items
        return is_gone or self._job.metadata.is_terminating

    def _is_over(self) -> bool:
        return self._has_ended() or self._is_deleted()

    def _record(self, number: int) -> Attempt | None:
        return next(
            (attempt for attempt in self._status.attempts if attempt.number == number and attempt.end_time), None
        )

    async def _through_attempt(self, number: int) -> None:
        log = DriverLog(self._reader, self._job, number, self._screen, tail=self._tail, follows=True)
        reading = asyncio.create_task(self._keep_reading(log, number))
        reading.add_done_callback(lambda _: self._changed.set())
        try:
            while not (self._is_over() or self._status.attempt > number or self._record(number)):
                if reading.done():
                    reading.result()  # such as a closed pipe
                if refusal := self._informer.lasting_refusal:
                    raise refusal
                await self._changed.wait()
                self._changed.clear()
            if not self._is_over():
                await self._drain(log, reading)
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)
        await self._read_the_rest(log, number)
        record = self._record(number)
        if record and (not self._has_ended() or number < self._status.attempt):
            self._screen.note(f"Attempt {number} has ended ({record.cause}): {record.message}")

    async def _drain(self, log: DriverLog, reading: asyncio.Task[None]) -> None:
        """A retry deletes the pod, so only the open stream still has all that a slow reader has not taken."""
        count = 0
        while not reading.done() and count < log.printed.count:
            count = log.printed.count
            await asyncio.wait([reading], timeout=_RAY_SECONDS)

    async def _keep_reading(self, log: DriverLog, number: int) -> None:
        while not log.printed.is_at_the_end:
            if self._status.job_deployment_status == State.RUNNING or self._record(number):
                await self._try(log.follow)
                self._note_refusals(log)
            is_awaited = not log.has_a_source and not log.obstacles
            # Ray sends all of its log each time.
            await asyncio.sleep(_POD_SECONDS if is_awaited else _RAY_SECONDS + log.printed.count / _LINES_A_SECOND)

    async def _read_the_rest(self, log: DriverLog, number: int) -> None:
        """The driver of an attempt that is over may print more until it is stopped. Then its output is saved."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _WINDING_DOWN_SECONDS
        while self._is_winding_down(number) and loop.time() < deadline:
            await self._try(log.catch_up)
            if log.printed.is_at_the_end:
                break
            await asyncio.sleep(_POD_SECONDS)
        while not await self._try(log.read):
            await asyncio.sleep(_RAY_SECONDS)
        log.report_the_end()
        if not log.has_a_source and log.may_have_output and not self._is_deleted():
            self._screen.note(f"The output of attempt {number} is missing. {log.why_there_is_none()}")
        self.has_missed_lines |= log.has_missed_lines

    def _is_winding_down(self, number: int) -> bool:
        status = self._status
        is_busy = status.is_stopping or status.is_condition_true(SAVING_OUTPUT)
        return status.attempt == number and is_busy and not self._is_deleted()

    async def _try(self, read: Callable[[Object], Awaitable[None]]) -> bool:
        """Says whether the API server could be reached."""
        try:
            await read(self._job)
        except Unreadable as error:
            if error.code:
                raise
            return False
        return True

    def _note_refusals(self, log: DriverLog) -> None:
        if log.has_a_source:
            return
        for error in log.obstacles:
            if error.code == 403 and str(error) not in self._noted:
                self._noted.add(str(error))
                self._screen.note(str(error))

    async def _show_waits(self) -> None:
        began = asyncio.get_running_loop().time()
        while True:
            is_late = asyncio.get_running_loop().time() - began > _UNHANDLED_SECONDS
            text, pause = await self._wait(is_late=is_late)
            self._screen.waiting(text)
            await asyncio.sleep(pause)

    async def _wait(self, *, is_late: bool) -> tuple[str, float]:
        status = self._status
        if self._informer.error:
            return "The connection to Kubernetes is lost. Trying again", _POD_SECONDS
        if not self._job.status:
            return self._unhandled() if is_late else "", _POD_SECONDS
        if not status.wait or self._has_ended() or (status.job_status and not status.wait.cause.needs_a_person):
            return "", _POD_SECONDS
        stage = await self._stage(status) if status.wait.cause in (Cause.STARTING, Cause.CREATING) else ""
        if stage:
            return stage, _STAGE_SECONDS
        return "Submitting the job" if status.wait.cause is Cause.SUBMITTING else status.wait.message, _POD_SECONDS

    def _unhandled(self) -> str:
        doctor = self._reader.context.command("metaray", "doctor", namespace=self._job.metadata.namespace)
        return f"metaray has not handled the job yet. To check the installation: {doctor}"

    async def _stage(self, status: RayJobStatus) -> str:
        """The status says only that the cluster is starting. Its pods say how far it has come."""
        if status.ray_cluster_status.state == "ready":
            return ""
        pods: list[Pod] = []
        with suppress(Unreadable):
            query = List(kinds.POD, self._job.metadata.namespace, f"{labels.CLUSTER}={status.ray_cluster_name}")
            pods = [Pod.model_validate(pod) for pod in await self._reader.list(query)]
        if not pods:
            return ""
        if not all(map(_is_scheduled, pods)):
            return "Waiting for the pods to be scheduled"
        if not all(map(_has_started_a_container, pods)):
            return "Waiting for the image, and for the containers to be created"
        return "Waiting for Ray to start"


def _is_scheduled(pod: Pod) -> bool:
    scheduled = pod.condition("PodScheduled")
    return bool(scheduled and scheduled.status == "True")


def _has_started_a_container(pod: Pod) -> bool:
    containers = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    return any(container.state.running or container.state.terminated for container in containers)
