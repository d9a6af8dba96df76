"""The parts of a view that cost requests. One that fails or is slow leaves the others whole."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from metaray.clients.errors import Unreadable
from metaray.view.gaps import Gap

T = TypeVar("T")


@dataclass(frozen=True)
class Part(Generic[T]):
    value: T | None = None
    """Beside an error, it is the last one that could be read."""
    error: Unreadable | None = None

    def gaps(self, subject: str, verb: str = "list") -> list[Gap]:
        return [Gap(subject, self.error, self.value is not None, verb)] if self.error else []


@dataclass(frozen=True)
class _Request:
    task: asyncio.Task[None]
    deadline: float


class PartReader:
    """Whoever reads one view again and again keeps its reader.

    A slow request then goes on between two readings, and is waited for only once. A part that fails keeps its value.
    """

    def __init__(self, patience_seconds: float) -> None:
        self._patience = patience_seconds
        self._requests: dict[str, _Request] = {}
        self._latest: dict[str, Part[Any]] = {}

    async def read(self, name: str, fetch: Callable[[], Awaitable[T]]) -> Part[T]:
        now = asyncio.get_running_loop().time()
        running = self._requests.get(name)
        if not running or running.task.done():
            running = _Request(asyncio.create_task(self._store(name, fetch)), now + self._patience)
            self._requests[name] = running
        await asyncio.wait([running.task], timeout=max(running.deadline - now, 0))
        if running.task.done():
            running.task.result()
            return self._latest[name]
        latest = self._latest.get(name, Part())
        return Part(latest.value, latest.error or Unreadable.after(self._patience))

    async def _store(self, name: str, fetch: Callable[[], Awaitable[T]]) -> None:
        try:
            self._latest[name] = Part(await fetch())
        except Unreadable as error:
            earlier = None if error.code == 403 else self._latest.get(name, Part()).value
            self._latest[name] = Part(earlier, error)

    def close(self) -> None:
        for running in self._requests.values():
            running.task.cancel()
