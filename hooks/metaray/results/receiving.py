"""One file or folder, from the pod's stream to its place."""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from metaray.kube.json import Json
from metaray.results import destination
from metaray.results.destination import Changes
from metaray.results.errors import BrokenTransfer, NotThere, ResultError
from metaray.results.process import Stream

Progress = Callable[[str, int, int], None]
"""It gets a path, the bytes of it that have arrived, and its size."""


@dataclass
class Arrived:
    path: str
    files: int = 0
    size: int = 0
    changes: Changes = field(default_factory=Changes)
    left_out: list[str] = field(default_factory=list)
    """What is neither a file nor a folder, such as a device or a link to a folder."""
    failed: list[str] = field(default_factory=list)
    """A sentence on each file of a folder that the pod could not send whole."""


def receive(stream: Stream, folder: Path, path: str, progress: Progress) -> Arrived:
    try:
        start = stream.message()
        if start["type"] == "absent":
            raise NotThere("the pod no longer has the driver's working directory")
        if start["type"] == "missing":
            raise NotThere(start["why"])
        with destination.staging(folder, path, start["size"]) as staged:
            receiver = _Receiver(stream, staged, Arrived(path), partial(progress, path), start["size"])
            arrived = receiver.read_all(is_folder=start["is_folder"])
            arrived.changes = destination.move_in(staged, folder, path)
    except OSError as error:
        raise ResultError(f"it cannot be written here: {error.strerror or error}") from error
    except (KeyError, TypeError) as error:
        raise BrokenTransfer(f"the pod sent something else than results: {error!r}") from error
    return arrived


@dataclass
class _Receiver:
    stream: Stream
    staged: Path
    arrived: Arrived
    progress: Callable[[int, int], None]
    size: int
    received: int = 0

    def read_all(self, *, is_folder: bool) -> Arrived:
        self.progress(0, self.size)
        if is_folder:
            self.staged.mkdir()
        while (message := self.stream.message())["type"] != "end":
            self._read_entry(message)
        if not self.staged.exists():
            raise BrokenTransfer("the pod did not send it")
        return self.arrived

    def _read_entry(self, message: Json) -> None:
        place = destination.inside(self.staged, message["name"])
        if message["type"] == "folder":
            place.mkdir(parents=True, exist_ok=True)
        elif message["type"] == "file":
            self._read_file(place, is_executable=message["is_executable"])
        elif message["type"] == "left out":
            self.arrived.left_out.append(self._shown(message))
        elif message["type"] == "failed":
            self._note_failure(message)
        else:
            raise BrokenTransfer(f"the pod sent a {message['type']}, which is neither a file nor a folder")

    def _read_file(self, place: Path, *, is_executable: bool) -> None:
        """Two names that this file system takes for one are an error, since the file must be new."""
        place.parent.mkdir(parents=True, exist_ok=True)
        checksum = 0
        with open(place, "xb", opener=partial(os.open, mode=0o777 if is_executable else 0o666)) as file:
            while (message := self.stream.message())["type"] == "data":
                chunk = self.stream.data(message["size"])
                file.write(chunk)
                checksum = zlib.crc32(chunk, checksum)
                self.received += len(chunk)
                self.progress(self.received, self.size)
            file.flush()
            os.fsync(file.fileno())
        if message["type"] == "failed":
            place.unlink()
            self._note_failure(message)
        elif message["checksum"] != checksum:
            raise BrokenTransfer("a file was damaged on its way")
        else:
            self.arrived.files += 1
            self.arrived.size += place.stat().st_size

    def _note_failure(self, message: Json) -> None:
        if message["name"] == ".":
            raise ResultError(message["why"])
        self.arrived.failed.append(f"{self._shown(message)} was not downloaded: {message['why']}")

    def _shown(self, message: Json) -> str:
        return str(PurePosixPath(self.arrived.path, message["name"]))
