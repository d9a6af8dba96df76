"""One attempt's output, each line once, put together from its sources."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from metaray.api.attempts import FailureCause
from metaray.api.rayjob import SAVING_OUTPUT, RayJobStatus
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.kinds.rayjob.output import submitter_log
from metaray.kinds.rayjob.output.excerpt import Excerpt
from metaray.protocol.objects import Object
from metaray.view.output.printed import Printed, Sink
from metaray.view.output.sources import Sources
from metaray.view.output.submitter_pod import Entry, SubmitterPod

_NOTE_LINES, _OWN_LINES = 5, 50
"""Room, among the last lines of a source, for Ray's notes and for the submitter's own lines."""
_RETRY_SECONDS, _PAUSE_SECONDS = 2, 0.5
_ROTATED = "The kubelet has rotated the submitter's log"
_GONE = "Only the end of the output has outlived the cluster"


@dataclass(frozen=True)
class _Found:
    excerpt: Excerpt
    last_entry: Entry | None = None
    """For an excerpt of the submitter's log."""


class DriverLog:
    def __init__(
        self,
        reader: Kubernetes,
        job: Object,
        number: int,
        sink: Sink,
        *,
        tail: int | None = None,
        follows: bool = False,
    ) -> None:
        self._reader, self._number, self._sink, self._tail = reader, number, sink, tail
        self._most_lines = None if tail is None or follows else tail + _OWN_LINES
        self._pod: SubmitterPod | None = None
        self._sources = Sources(reader, job, number, self._most_lines)
        self.printed = Printed(sink, str(job.spec.get("entrypoint", "")), tail)
        self.has_a_source = False

    @property
    def obstacles(self) -> list[Unreadable]:
        """Why sources could not be read, at the last look."""
        return self._sources.obstacles

    @property
    def may_have_output(self) -> bool:
        """Whether the driver may have started."""
        return self._sources.has_reached_ray and self._sources.record.cause != FailureCause.RUNTIME_ENV_FAILED

    @property
    def has_missed_lines(self) -> bool:
        is_unread = not self.has_a_source and (self.may_have_output or bool(self.obstacles))
        return self.printed.has_a_gap or is_unread

    def why_there_is_none(self) -> str:
        """For when no source has had the output."""
        if self._sources.record.end_time:
            return self._why("It went with the attempt's pods before it could be saved")
        return self._why("Ray does not give it, and no submitter's pod has it")

    async def follow(self, job: Object) -> None:
        """Prints what is new, and goes on until the stream from the submitter's pod ends."""
        await self.catch_up(job)
        self.printed.release()
        if self._pod and self._pod.last_entry and not self.printed.is_at_the_end:
            with self._sources.noting_obstacles("The submitter's log"):
                async for entry in self._pod.follow():
                    self._add_entry(self._pod, entry)

    async def catch_up(self, job: Object) -> None:
        """Prints what is new. It goes past a gap only if no later look could fill that."""
        unplaced = await self._look(job)
        status = RayJobStatus.from_stored(job.status)
        if self.may_have_output and not self._may_pass() and not status.condition(SAVING_OUTPUT):
            self._go_past_gaps(unplaced)

    async def read(self, job: Object) -> None:
        """Prints all that can be had now. A source that fails is asked again before its lines are given up."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _RETRY_SECONDS
        unplaced = await self._look(job)
        while self._may_pass() and not self.printed.is_at_the_end and loop.time() < deadline:
            await asyncio.sleep(_PAUSE_SECONDS)
            unplaced = await self._look(job)
        self._go_past_gaps(unplaced)
        self.printed.release()

    def report_the_end(self) -> None:
        """Says so if an attempt that is over may have printed more."""
        printed = self.printed
        if not self._sources.record.end_time or not self.has_a_source or printed.is_at_the_end:
            return
        why = self._why("The driver was gone before they could be read")
        if printed.total is not None:
            printed.report_gap(printed.total - printed.count, why)
        elif self.may_have_output:
            self._sink.note(f"The last lines of attempt {self._number} may be missing. {why}")

    def _may_pass(self) -> bool:
        return any(error.code >= 500 or error.code == 429 for error in self.obstacles)

    def _why(self, otherwise: str) -> str:
        return ". ".join(map(str, self.obstacles)) or otherwise

    async def _look(self, job: Object) -> list[_Found]:
        """Asks one source after another until it has all. Returns what does not join the lines so far."""
        self._sources = Sources(self._reader, job, self._number, self._most_lines)
        unplaced: list[_Found] = []
        for read in self._readings():
            if self.printed.is_at_the_end:
                return []
            is_up_to_date = await read(unplaced)
            if is_up_to_date and not self._sources.record.end_time:
                return []
        return [] if self.printed.is_at_the_end else unplaced

    def _readings(self) -> list[Callable[[list[_Found]], Awaitable[bool]]]:
        """The log of a submitter with its own command cannot be joined with Ray's, so it is the last resort."""
        if not self._sources.has_own_command:
            return [self._read_pod, self._read_ray, self._read_saved, self._read_record]
        if self._pod and self._pod.last_entry:
            return [self._read_pod]
        return [self._read_ray, self._read_saved, self._read_own_pod, self._read_record]

    async def _read_ray(self, unplaced: list[_Found]) -> bool:
        return self._place(await self._sources.ray(), unplaced)

    async def _read_saved(self, unplaced: list[_Found]) -> bool:
        return self._place(await self._sources.saved(), unplaced)

    async def _read_record(self, unplaced: list[_Found]) -> bool:
        return self._place(self._sources.log_tail(), unplaced)

    async def _read_own_pod(self, unplaced: list[_Found]) -> bool:
        may_ray_follow = not self.may_have_output and not self._sources.record.end_time
        if self.printed.count or unplaced or may_ray_follow:
            return False
        return await self._read_pod(unplaced)

    async def _read_pod(self, unplaced: list[_Found]) -> bool:
        pod = await self._sources.submitter()
        if pod and self._pod and pod.key == self._pod.key:
            pod.last_entry, pod.position = self._pod.last_entry, self._pod.position
        self._pod = pod
        if not pod:
            return False
        with self._sources.noting_obstacles("The submitter's log"):
            entries, goes_on = await pod.read(self._most_lines)
            if not goes_on:
                pod.last_entry = None
                return self._place(self._excerpt_of(pod, entries), unplaced, entries[-1] if entries else None)
            for entry in entries:
                self._add_entry(pod, entry)
            if self._sources.has_own_command and pod.has_ended:
                self.printed.total = self.printed.count
            return True
        return False

    def _excerpt_of(self, pod: SubmitterPod, entries: list[Entry]) -> Excerpt | None:
        if not entries:
            return None
        found = submitter_log.excerpt_of(entry.text for entry in entries)
        if not self._sources.has_own_command:
            return found
        return replace(found, start=0 if pod.is_from_the_start(entries[0]) else None, reaches_the_end=pod.has_ended)

    def _add_entry(self, pod: SubmitterPod, entry: Entry) -> None:
        pod.last_entry, printed = entry, self.printed
        if not submitter_log.is_own(entry.text):
            printed.add_line(pod.position, entry.text)
            pod.position += 1
            return
        count = submitter_log.lines_so_far(entry.text)
        if count is not None:
            pod.position = count
            printed.correct_count(count, _ROTATED)
        elif submitter_log.is_last(entry.text):
            total = submitter_log.lines_in_all(entry.text) if printed.is_count_exact else None
            printed.total = printed.count if total is None else total

    def _place(self, excerpt: Excerpt | None, unplaced: list[_Found], last_entry: Entry | None = None) -> bool:
        """Prints an excerpt if it joins the lines so far, and then others that join it. Says whether it did."""
        if not excerpt:
            return False
        found = _Found(excerpt, last_entry)
        self.has_a_source = True
        self.printed.learn_total(excerpt)
        if self._is_enough_for_the_tail(excerpt):
            self._add(found, self.printed.skip_to(self.printed.start_of(excerpt)))
            return True
        unplaced.append(found)
        self._add_those_that_join(unplaced)
        return found not in unplaced

    def _is_enough_for_the_tail(self, excerpt: Excerpt) -> bool:
        is_latest = excerpt.reaches_the_end or not self._sources.record.end_time
        has_enough = self._tail is not None and len(excerpt.lines) >= self._tail + _NOTE_LINES
        return has_enough and is_latest and not self.printed.count and excerpt.start != 0

    def _add_those_that_join(self, unplaced: list[_Found]) -> None:
        for found in unplaced:
            start = self.printed.start_of(found.excerpt)
            if start is not None and start <= self.printed.count:
                unplaced.remove(found)
                self._add(found, start)
                self._add_those_that_join(unplaced)
                return

    def _add(self, found: _Found, start: int) -> None:
        self.printed.add(found.excerpt, start)
        if self._pod and found.last_entry:
            self._pod.last_entry, self._pod.position = found.last_entry, start + len(found.excerpt.lines)

    def _go_past_gaps(self, unplaced: list[_Found]) -> None:
        while later := [found for found in unplaced if self._is_later(found)]:
            found = min(later, key=self._lateness)
            unplaced.remove(found)
            start = self.printed.start_of(found.excerpt)
            if not self._is_enough_for_the_tail(replace(found.excerpt, reaches_the_end=True)):
                length = None if start is None else start - self.printed.count
                self.printed.report_gap(length, self._why(_GONE if self._sources.record.end_time else _ROTATED))
            self._add(found, self.printed.skip_to(start))
            self._add_those_that_join(unplaced)

    def _is_later(self, found: _Found) -> bool:
        """Whether an excerpt that does not join the lines so far comes after them, and not before."""
        excerpt, printed = found.excerpt, self.printed
        if printed.is_at_the_end:
            return False
        if printed.start_of(excerpt) is not None:
            return True
        if not excerpt.lines or printed.overlaps(excerpt):
            return False
        return not printed.count or bool(found.last_entry) or excerpt.reaches_the_end

    def _lateness(self, found: _Found) -> tuple[bool, int]:
        start = self.printed.start_of(found.excerpt)
        return (True, -len(found.excerpt.lines)) if start is None else (False, start)
