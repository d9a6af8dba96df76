"""A driver's output, each line once, from whatever still holds it: a submitter's pod, Ray, or the attempt's record."""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlencode

from metaray.agents.dashboard import OWN_LINE
from metaray.api.attempts import Attempt
from metaray.api.base import timestamp
from metaray.api.rayjob import Mode, RayJobStatus
from metaray.cluster import dashboard
from metaray.decision.facts import AskRay, Facts, Get, List, Query, RayReply
from metaray.decision.sync import Sync
from metaray.job.diagnosis import ray_text
from metaray.job.submitter.manifest import CONTAINER
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig, json_object, present
from metaray.protocol.objects import Object, mappings
from metaray.protocol.pod import Pod
from metaray.protocol.request import Children, Controller, Parent
from metaray.readers.blocking import in_loop
from metaray.readers.errors import Unreadable
from metaray.readers.kubernetes import Kubernetes, path_of
from metaray.settings import Settings

_OWN = OWN_LINE.encode()
_LAST_OWN = re.compile(re.escape(_OWN) + rb"Job .* ended as ")
_SETTING_UP = re.compile(ray_text.SETTING_UP_NOTE.encode())
_RUNNING = re.compile(ray_text.RUNNING_NOTE.encode())
_LINE_END = re.compile(r"\r\n|\r|\n")
"""Ray turns each of these into a newline before the submitter gets it."""


@dataclass
class _Cursor:
    """How far one pod's log has been read. Kubernetes can resume only at a whole second."""

    second: datetime | None = None
    lines_in_second: int = 0
    drivers_lines: int = 0

    def pass_line(self, stamp: bytes) -> None:
        """The time is in the node's zone. A line on stderr can be older than the one before it."""
        second = datetime.fromisoformat(stamp.decode()).astimezone(UTC).replace(microsecond=0)
        if not self.second or second > self.second:
            self.second, self.lines_in_second = second, 0
        self.lines_in_second += second == self.second


class DriverLog:
    """That of one attempt. Every source has it from its first line, so lines are told apart by their number."""

    def __init__(self, reader: Kubernetes, number: int, emit: Callable[[bytes], None]) -> None:
        self._reader, self._number, self._emit = reader, number, emit
        self._cursors: dict[str, _Cursor] = {}
        self._latest: deque[str] = deque(maxlen=3)
        self.count = self._notes_end = 0
        self._has_seen_the_command = False
        self.is_whole = False
        self.has_a_source = False

    async def read(self, job: Object, *, follow: bool = False, tail: int | None = None) -> None:
        """Emits what is new. With `follow` it goes on until the pod's stream ends."""
        status = RayJobStatus.salvage(job.status)
        if status.attempt not in (self._number, 0) or self.is_whole:
            return
        has_a_pod = job.spec.get("submissionMode", Mode.K8S_JOB) in (Mode.K8S_JOB, Mode.SIDECAR)
        source = await self._pod(job, status) if has_a_pod else None
        if source:
            await self._from_pod(job, *source, follow=follow, tail=tail)
        elif status.job_status and not (follow and has_a_pod):
            await self._from_ray(job, status, tail)

    def complete_from(self, job: Object, attempt: Attempt) -> bool:
        """Emits what only the attempt's record still has. Says whether that joins what came before with no gap."""
        lines, known = attempt.log_tail.splitlines(), list(self._latest)
        if self.is_whole or not lines:
            return self.is_whole or self.has_a_source or not attempt.submission_time
        ends = [end for end in range(1, len(lines) + 1) if known and lines[:end][-len(known) :] == known[-end:]]
        has_the_start = not self.count and bool(
            _SETTING_UP.match(lines[0].encode()) or _RUNNING.match(lines[0].encode())
        )
        for line in lines[ends[-1] :] if ends else lines:
            self._take(job, self.count, line.encode() + b"\n")
        return bool(ends) or has_the_start

    def _take(self, job: Object, index: int, line: bytes) -> None:
        """Ray adds a note on the runtime environment, and a copy of the command, to the driver's own lines."""
        if index < self.count:
            return
        self.count = index + 1
        self._latest.append(ray_text.plain(line.decode(errors="replace")).rstrip("\n"))
        if index == self._notes_end and _SETTING_UP.match(line):
            self._notes_end += 1
        elif not self._has_seen_the_command and (note := _RUNNING.search(line)):
            self._pass_the_command(job, index, note)
        elif index >= self._notes_end:
            self._emit(line)

    def _pass_the_command(self, job: Object, index: int, note: re.Match[bytes]) -> None:
        """Ray flushes it once the driver has started, so it can come after a quick driver's output, even in a line."""
        line, command = note.string, _LINE_END.split(str(job.spec.get("entrypoint", "")).strip())
        is_first = index == self._notes_end <= 1 and not note.start()
        if is_first or line[note.end() :].strip() == command[0].strip().encode():
            self._has_seen_the_command, self._notes_end = True, index + len(command)
            line = line[: note.start()]
        if line:
            self._emit(line)

    async def _pod(self, job: Object, status: RayJobStatus) -> tuple[Pod, str] | None:
        """The latest pod in which the submitter has started, with its container."""
        is_sidecar = job.spec.get("submissionMode") == Mode.SIDECAR
        head = f"{labels.CLUSTER}={status.ray_cluster_name},{labels.NODE_TYPE}=head"
        found = await self._reader.list(
            List(kinds.POD, job.metadata.namespace, head if is_sidecar else f"job-name={job.name}")
        )
        own = mappings(dig(job.spec, "submitterPodTemplate", "spec", "containers"))
        name, born = str(own[0].get("name")) if own else CONTAINER, job.metadata.creation_timestamp
        started = [
            (pod.metadata.creation_timestamp or datetime.now(UTC), pod.name, pod)
            for pod in map(Pod.model_validate, found)
            if pod.metadata.number(labels.ATTEMPT) in (None, self._number)
            if (container := pod.container(name)) and (container.state.running or container.state.terminated)
        ]
        when, _, pod = max(started, default=(None, "", None))
        return (pod, name) if pod and when and when >= (born or when) else None

    async def _from_pod(self, job: Object, pod: Pod, container: str, *, follow: bool, tail: int | None) -> None:
        state = pod.container(container)
        cursor = self._cursors.setdefault(f"{pod.metadata.uid}/{state and state.restart_count}", _Cursor())
        since, repeated = cursor.second and timestamp(cursor.second), cursor.lines_in_second
        options = present(
            container=container, timestamps="true", follow=str(follow).lower(), sinceTime=since, tailLines=tail
        )
        async for stamped in self._reader.lines(
            f"{path_of(kinds.POD, pod.metadata.namespace, pod.name)}/log?{urlencode(options)}"
        ):
            stamp, _, line = stamped.partition(b" ")
            if not stamp[:1].isdigit() or (repeated := repeated - 1) >= 0:  # the kubelet's own errors have no time
                continue
            self.has_a_source = True
            cursor.pass_line(stamp)
            if line.startswith(_OWN):
                self.is_whole = self.is_whole or bool(_LAST_OWN.match(line))
            else:
                cursor.drivers_lines += 1
                self._take(job, cursor.drivers_lines - 1, line)

    async def _from_ray(self, job: Object, status: RayJobStatus, tail: int | None) -> None:
        run = in_loop(asyncio.get_running_loop())
        facts, parent = Facts(lambda query: run(self._answer(query))), Parent(metadata=job.metadata)
        sync = Sync(parent, Children(), Controller(), Settings(), datetime.now(UTC), bytes, facts)
        cluster = status.ray_cluster_name
        in_ray = (await asyncio.to_thread(dashboard.ask, sync, cluster, "api", "jobs", status.job_id)).body
        if not isinstance(node := in_ray.get("driver_node_id"), str):
            return
        text = await asyncio.to_thread(dashboard.driver_log, sync, cluster, status.job_id, node, tail or -1)
        *lines, rest = _LINE_END.split(text)
        self.has_a_source = self.has_a_source or bool(text)
        self.is_whole = bool(text and in_ray.get("end_time"))
        for index, line in enumerate([*lines, rest] if self.is_whole and rest else lines):
            self._take(job, index, line.encode() + b"\n")

    async def _answer(self, query: Query) -> Json | RayReply | None:
        """Ray is reached through the API server, with the user's own rights."""
        if isinstance(query, Get):
            return await self._reader.get(query)
        assert isinstance(query, AskRay)
        service = f"{path_of(kinds.SERVICE, query.namespace, query.service)}:{query.port}"
        headers = {"X-Ray-Authorization": f"Bearer {query.token}"} if query.token.isprintable() and query.token else {}
        try:
            text = await self._reader.text(f"{service}/proxy/{query.path}", headers)
        except Unreadable as error:
            if error.code in (0, 403):
                raise
            return RayReply(error.code)
        return RayReply(200, {"text": text} if query.is_text else json_object(text))


async def last_lines(reader: Kubernetes, job: Object, count: int) -> str:
    """Of the present attempt, or nothing."""
    lines: list[bytes] = []
    await DriverLog(reader, RayJobStatus.salvage(job.status).attempt, lines.append).read(job, tail=count)
    return ray_text.plain(b"".join(lines).decode(errors="replace"))
