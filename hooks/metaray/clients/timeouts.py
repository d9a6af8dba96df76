"""How long to wait for a peer. Each wait holds one of Metacontroller's few workers, which other objects need."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

FULL_SECONDS = 2.0
_SHORT_SECONDS = 0.05
_REMEMBERED = 50_000


class PeerTimeouts:
    """A peer that has let its full time pass gets only a moment from then on, until it answers again.

    The call that is not waited for goes on in the background, to find that out.
    """

    def __init__(self) -> None:
        self._hanging: dict[Hashable, None] = {}
        self._calls: set[asyncio.Task[Any]] = set()

    async def wait_for(self, peer: Hashable, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        task = asyncio.create_task(self._timed(peer, call))
        self._calls.add(task)
        task.add_done_callback(self._forget)
        await asyncio.wait([task], timeout=_SHORT_SECONDS if peer in self._hanging else None)
        if not task.done():
            raise TimeoutError
        return task.result()

    async def _timed(self, peer: Hashable, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        limit = asyncio.timeout(FULL_SECONDS)
        try:
            async with limit:
                return await call()
        finally:
            self._hanging.pop(peer, None)
            if limit.expired():
                self._hanging[peer] = None
            if len(self._hanging) > _REMEMBERED:
                del self._hanging[next(iter(self._hanging))]

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._calls.discard(task)
        if not task.cancelled():
            task.exception()  # nobody may be waiting for it any more
