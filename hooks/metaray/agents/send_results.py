"""Answers a download, through `kubectl exec` in a Ray pod.

Each message is a line of JSON, and one of the type `data` is followed by its bytes. There are only files and folders.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import zlib
from pathlib import Path
from typing import Any

from metaray.agents.results import discard, is_written, record_file, version, walk

CHUNK_BYTES = 1024 * 1024
ABANDONED_SECONDS = 300
"""When kubectl has gone, a runtime may neither read the pipe nor close it. The alarm then ends this program."""


def tell(type: str, **fields: object) -> None:
    signal.alarm(ABANDONED_SECONDS)
    sys.stdout.buffer.write(json.dumps({"type": type, **fields}).encode() + b"\n")


def record_of(order: dict[str, Any]) -> dict[str, Any]:
    """It is empty unless the attempt's driver ran here. An id that the user chose comes with the attempt's key."""
    file = record_file(order["id"])
    record: dict[str, Any] = json.loads(file.read_text()) if file.exists() else {}
    return record if record.get("key") in ("", order["key"]) and Path(record["folder"]).is_dir() else {}


def send_file(path: Path, name: str) -> None:
    """A link gives the content of its file."""
    checksum, before = 0, version(path)
    with path.open("rb") as file:
        stat = os.fstat(file.fileno())
        tell("file", name=name, is_executable=bool(stat.st_mode & 0o100))
        for _ in range(0, stat.st_size, CHUNK_BYTES):
            chunk = file.read(CHUNK_BYTES)
            tell("data", size=len(chunk))
            sys.stdout.buffer.write(chunk)
            checksum = zlib.crc32(chunk, checksum)
    if version(path) != before:
        raise OSError("something is still writing it")
    tell("file end", checksum=checksum)


def send_entry(path: Path, root: Path) -> None:
    name = path.relative_to(root).as_posix()
    if path.is_file():
        send_file(path, name)
    elif not path.is_dir() or (path.is_symlink() and path != root):
        tell("left out", name=name)
    else:
        tell("folder", name=name)


def send_path(record: dict[str, Any], name: str) -> None:
    root = Path(record["folder"], name)
    if name not in record["paths"]:
        tell("missing", why="it was added to spec.download after the driver had started")
        return
    paths = list(walk(root))
    written = [path for path in paths if is_written(record, path)]
    if not written:
        stale = "the driver did not write it. What is there is from before the driver started"
        tell("missing", why=stale if root.exists() else "the driver did not write it")
        return
    if not root.is_file() and not root.is_dir():
        tell("missing", why="it is neither a file nor a folder")
        return
    tell("start", size=sum(path.stat().st_size for path in written if path.is_file()), is_folder=root.is_dir())
    for path in paths:
        if path.is_dir() and not os.access(path, os.R_OK | os.X_OK):
            tell("failed", name=path.relative_to(root).as_posix(), why="the folder cannot be read")
    for path in written:
        try:
            send_entry(path, root)
        except OSError as error:
            tell("failed", name=path.relative_to(root).as_posix(), why=error.strerror or str(error))
    tell("end")


def answer(order: dict[str, Any]) -> None:
    record = record_of(order)
    if not record:
        tell("absent")
    elif order["action"] == "send":
        send_path(record, order["path"])
    else:
        if order["action"] == "discard":
            discard(record_file(order["id"]))
        tell("end")
    sys.stdout.flush()
    sys.stdin.read()  # some runtimes drop what is still on its way when the program ends


if __name__ == "__main__":
    answer(json.loads(sys.stdin.readline()))
