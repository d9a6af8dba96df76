"""The record of a driver's working directory, in its pod."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def record_file(job_id: str) -> Path:
    folder = os.environ.get("METARAY_RESULTS_DIR", "/tmp/ray/metaray-results")
    return Path(folder, os.uname().nodename, hashlib.sha256(job_id.encode()).hexdigest() + ".json")


def walk(path: Path) -> Iterator[Path]:
    """A path and all under it. Only the path itself may be a link to a folder."""
    yield path
    for folder, folders, files in os.walk(path):
        for name in sorted(folders + files):
            yield Path(folder, name)


def version(path: Path) -> list[int]:
    """Changes when the file is written or replaced. It is empty if there is none."""
    if not os.path.lexists(path):
        return []
    stat = path.stat() if path.exists() else path.lstat()
    return [stat.st_ino] if path.is_dir() else [stat.st_ino, stat.st_size, stat.st_mtime_ns]


def is_written(record: dict[str, Any], path: Path) -> bool:
    return version(path) not in ([], record["before"].get(str(path)))


def discard(file: Path) -> None:
    """Removes the results from Ray's folder, and gives that back to Ray."""
    record = json.loads(file.read_text())
    file.unlink()
    if not record["link"]:
        return
    folder, link = Path(record["folder"]), Path(record["link"])
    if not link.is_symlink():  # Ray has dropped it
        shutil.rmtree(folder)
        return
    for name in record["paths"]:
        for path in walk(folder / name):
            if folder in path.resolve().parents and path.is_file() and is_written(record, path):
                path.unlink()
    link.unlink()
    folder.rename(link)
