"""The parts of a view that cost a request. One that may not be read leaves the others whole."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from metaray.clients.errors import Unreadable

T = TypeVar("T")


@dataclass(frozen=True)
class Part(Generic[T]):
    value: T | None
    error: Unreadable | None = None


class PartReader:
    async def read(self, name: str, request: Callable[[], Coroutine[Any, Any, T]]) -> Part[T]:
        try:
            return Part(await request())
        except Unreadable as error:
            if error.code != 403:
                raise
            return Part(None, error)
