"""The log of a submitter's pod, read on from where the last reading ended."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from metaray.api.base import timestamp
from metaray.clients.kubernetes import Kubernetes, path_of
from metaray.kube import kinds
from metaray.kube.json import present
from metaray.protocol.objects import time_in
from metaray.protocol.pod import Pod

_PROMPT = timedelta(seconds=30)


@dataclass(frozen=True)
class Entry:
    stamp: str
    """The kubelet's time for the line, to the nanosecond. It tells equal lines apart."""
    text: str

    @property
    def second(self) -> datetime:
        return datetime.fromisoformat(self.stamp).astimezone(UTC).replace(microsecond=0)


@dataclass
class SubmitterPod:
    reader: Kubernetes
    pod: Pod
    container: str
    last_entry: Entry | None = None
    """The last one that was used. Kubernetes can resume only at a whole second."""
    position: int = 0
    """How many of the driver's lines there are up to that entry."""

    @property
    def key(self) -> tuple[str, int]:
        state = self.pod.container(self.container)
        return self.pod.metadata.uid, state.restart_count if state else 0

    @property
    def has_ended(self) -> bool:
        state = self.pod.container(self.container)
        return bool(state and state.state.terminated)

    def is_from_the_start(self, entry: Entry) -> bool:
        """Whether an entry is too early to follow a rotation, for a submitter that does not number its lines."""
        state = self.pod.container(self.container)
        if not state:
            return False
        details = state.state.running or state.state.terminated
        started = time_in(details.started_at) if details else None
        return bool(started and entry.second < started + _PROMPT)

    async def read(self, most_lines: int | None) -> tuple[list[Entry], bool]:
        """What is new, and whether that follows the last entry. After a rotation it does not."""
        entries = [entry async for entry in self._entries(follow=False, most_lines=most_lines)]
        if self.last_entry in entries:
            return entries[entries.index(self.last_entry) + 1 :], True
        return entries, False

    async def follow(self) -> AsyncIterator[Entry]:
        """What comes after the last entry. It ends with the stream, or if that entry is no longer in the log."""
        awaited = self.last_entry
        async with aclosing(self._entries(follow=True)) as entries:
            async for entry in entries:
                if not awaited:
                    yield entry
                elif entry == awaited:
                    awaited = None
                elif entry.second > awaited.second + timedelta(seconds=1):
                    return

    async def _entries(self, *, follow: bool, most_lines: int | None = None) -> AsyncGenerator[Entry, None]:
        since = timestamp(self.last_entry.second) if self.last_entry else None
        options = present(
            container=self.container,
            timestamps="true",
            follow=str(follow).lower(),
            sinceTime=since,
            tailLines=most_lines,
        )
        path = f"{path_of(kinds.POD, self.pod.metadata.namespace, self.pod.name)}/log?{urlencode(options)}"
        async for raw in self.reader.lines(path):
            stamp, _, text = raw.decode(errors="replace").partition(" ")
            is_cut = not text.endswith("\n") and (follow or not self.has_ended)
            if stamp[:1].isdigit() and not is_cut:  # the kubelet's own errors have no time
                yield Entry(stamp, text.removesuffix("\n"))
