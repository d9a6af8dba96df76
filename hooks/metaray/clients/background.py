"""A reader with an event loop in a thread of its own. So any thread can use it, even one that runs a loop itself."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from metaray.clients import blocking
from metaray.clients.kubernetes import Kubernetes

T = TypeVar("T")


class Background:
    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        connection = blocking.connect_as_user(kubeconfig, context)
        self.reader, self.namespace = Kubernetes(connection), connection.namespace
        self._loop = asyncio.new_event_loop()
        self._lock, self._is_open, self._is_closed = threading.RLock(), True, asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="metaray", daemon=True)
        self._thread.start()

    def start(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        """The future is cancelled if the reader is closed first."""
        with self._lock:
            if self._is_open:
                return asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        coroutine.close()
        never: Future[T] = Future()
        never.cancel()
        return never

    def close(self) -> None:
        """The garbage collector may call this in any thread, the loop's included."""
        with self._lock:
            if self._is_open:
                self._is_open = False
                self._loop.call_soon_threadsafe(self._is_closed.set)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_closed())

    async def _until_closed(self) -> None:
        await self._is_closed.wait()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.reader.close()
