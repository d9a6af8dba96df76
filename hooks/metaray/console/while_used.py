"""What the console keeps for a page, and gives up some time after that page was last asked for."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Generic, Protocol, TypeVar


class Closable(Protocol):
    def close(self) -> None: ...


K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Closable)


class WhileUsed(Generic[K, V]):
    def __init__(self, make: Callable[[K], V], idle_seconds: float) -> None:
        self._make, self._idle_seconds = make, idle_seconds
        self._values: dict[K, V] = {}
        self._expiries: dict[K, asyncio.TimerHandle] = {}

    def use(self, key: K) -> V:
        if key in self._values:
            self._expiries[key].cancel()
        else:
            self._values[key] = self._make(key)
        self._expiries[key] = asyncio.get_running_loop().call_later(self._idle_seconds, self._drop, key)
        return self._values[key]

    def close(self) -> None:
        for key in list(self._values):
            self._drop(key)

    def _drop(self, key: K) -> None:
        self._expiries.pop(key).cancel()
        self._values.pop(key).close()
