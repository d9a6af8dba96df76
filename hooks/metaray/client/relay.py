"""Carries what a reader finds from the client's event loop to the caller's thread.

The loop serves every caller, so it cannot wait for a slow one. What that has not taken yet goes to a temporary file.
"""

import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Coroutine, Generator
from typing import IO, TYPE_CHECKING, Any, Literal, TypeVar

from metaray.client.errors import Closed
from metaray.client.session import Session

if TYPE_CHECKING:
    from metaray.clients.kubernetes import Kubernetes

T = TypeVar("T")
Event = tuple[Literal["output", "note", "waiting"], str]

_HELD_CHARACTERS = 2**20
_EVENT_CHARACTERS = 100
"""About what an empty line costs in memory."""


class Relay:
    """The screen of a reader in `metaray.view`."""

    def __init__(self) -> None:
        self._arrival = threading.Condition()
        self._held: list[Event] = []
        self._size = self._taken = self._written = 0
        self._file: IO[bytes] | None = None
        self._waiting = ""
        self._has_ended = False

    def output(self, line: bytes) -> None:
        self._put(("output", line.decode(errors="replace")))

    def note(self, text: str) -> None:
        self._put(("note", text))

    def waiting(self, text: str) -> None:
        if text != self._waiting:
            self._waiting = text
            self._put(("waiting", text))

    def end(self) -> None:
        with self._arrival:
            self._has_ended = True
            self._arrival.notify()

    def take(self) -> list[Event]:
        """The next events, or none after the last."""
        with self._arrival:
            self._arrival.wait_for(lambda: self._file or self._held or self._has_ended)
            if self._file:
                return self._take_from(self._file)
            events, self._held, self._size = self._held, [], 0
            return events

    def discard(self) -> None:
        with self._arrival:
            self._has_ended, self._held = True, []
            self._close_file()

    def _put(self, event: Event) -> None:
        with self._arrival:
            if self._has_ended:
                return
            self._held.append(event)
            self._size += len(event[1]) + _EVENT_CHARACTERS
            if self._size > _HELD_CHARACTERS:
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 (it is open until it has been read)
                self._file.seek(0, os.SEEK_END)
                pickle.dump(self._held, self._file)
                self._held, self._size, self._written = [], 0, self._file.tell()
            self._arrival.notify()

    def _take_from(self, file: IO[bytes]) -> list[Event]:
        file.seek(self._taken)
        events: list[Event] = pickle.load(file)
        self._taken = file.tell()
        if self._taken == self._written:
            self._close_file()
        return events

    def _close_file(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._taken = None, 0


Reader = Callable[["Kubernetes", Relay], Coroutine[Any, Any, T]]


def lines_of(session: Session, read: Reader[T], notes: list[str]) -> Generator[str, None, T]:
    """Yields the output, and returns what the reader does. The reader ends when the generator is closed or dropped."""
    relay = Relay()
    future = session.start(lambda reader: read(reader, relay))
    future.add_done_callback(lambda _: relay.end())
    try:
        while events := relay.take():
            for form, text in events:
                if form == "output":
                    yield text
                elif form == "note":
                    notes.append(text)
                    session.progress.note(text)
                else:
                    session.progress.waiting(text)
        if future.cancelled():
            raise Closed
        return future.result()
    finally:
        future.cancel()
        relay.discard()
        session.progress.waiting("")


def result_of(session: Session, read: Reader[T]) -> T:
    """For a reader that has no output."""
    lines = lines_of(session, read, [])
    try:
        while True:
            next(lines)
    except StopIteration as end:
        result: T = end.value
        return result
