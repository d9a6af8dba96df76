"""Runs just before a driver whose results are to be downloaded, in its folder."""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from metaray.agents.results import discard, record_file, version, walk


def keep_from_ray() -> str:
    """Ray may delete its folder once the job has ended, but of a link only the link. Returns that link."""
    folder = Path.cwd()
    if folder.parent.name != "working_dir_files":
        return ""
    kept = folder.with_name(f"{folder.name}-{time.time_ns()}")
    folder.rename(kept)
    folder.symlink_to(kept)
    return str(folder)


def discard_if_expired(file: Path) -> None:
    record = json.loads(file.read_text())
    try:
        os.kill(record["pid"], 0)
    except ProcessLookupError:
        if "ended" not in record:
            save(file, {**record, "ended": time.time()})
        elif time.time() > record["ended"] + record["keep_seconds"]:
            discard(file)


def save(file: Path, record: dict[str, Any]) -> None:
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(record))
    draft.replace(file)


def prepare(order: dict[str, Any]) -> None:
    file = record_file(order["id"])
    file.parent.mkdir(parents=True, exist_ok=True)
    for other in file.parent.glob("*.json"):
        with suppress(OSError):  # another job may be doing the same
            discard_if_expired(other)
    link, folder = keep_from_ray(), Path.cwd()
    before = {str(path): version(path) for name in order["paths"] for path in walk(folder / name)}
    save(file, {**order, "link": link, "folder": str(folder), "before": before, "pid": os.getsid(0)})


if __name__ == "__main__":
    try:
        prepare(json.loads(sys.argv[1]))
    except OSError as error:
        sys.exit(f"The driver is not started, since its results could not be downloaded: {error}")
