"""Packing for many runs: files are zipped again only if one has changed."""

import hashlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from metaray.kube.json import Json
from metaray.run import archive
from metaray.run.code import Code, pack

Pack = Callable[[Path | None, Json, bool, tuple[Path, ...]], Code]
"""From the folder, the runtime environment, whether the job has files on the cluster, and the files of variables."""
Groups = list[dict[str, Path]]

_RECENT_NANOSECONDS = 3 * 10**9
"""A file system may keep times to two seconds. An edit within the same tick leaves a file's times as they were."""


def pack_anew(folder: Path | None, runtime_env: Json, has_files_there: bool, env_files: tuple[Path, ...]) -> Code:
    return pack(folder, runtime_env, has_files_there=has_files_there, env_files=env_files)


@dataclass(frozen=True)
class _Zipped:
    groups: Groups
    stamps: dict[Path, tuple[int, ...]]
    digests: dict[Path, bytes]
    """Of the files that had changed too recently for their stamps to prove anything."""
    archives: list[bytes]

    def is_current(self, groups: Groups) -> bool:
        if groups != self.groups or _stamps(groups) != self.stamps:
            return False
        return all(_digest(path) == digest for path, digest in self.digests.items())


class Packer:
    """It keeps the last archives. The files are chosen anew each time, since an ignore file may lie anywhere."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: _Zipped | None = None

    def pack(self, folder: Path | None, runtime_env: Json, has_files_there: bool, env_files: tuple[Path, ...]) -> Code:
        return pack(folder, runtime_env, has_files_there=has_files_there, env_files=env_files, archives=self._archives)

    def for_a_batch(self) -> Pack:
        """It reads each folder once, so all the jobs of the batch have the same code."""
        packed: dict[str, Code] = {}

        def pack_once(folder: Path | None, runtime_env: Json, has_files: bool, env_files: tuple[Path, ...]) -> Code:
            of_files = {field: value for field, value in runtime_env.items() if field != "env_vars"}
            key = repr((folder, of_files, has_files, env_files))
            if key not in packed:
                packed[key] = self.pack(folder, runtime_env, has_files, env_files)
            return packed[key]

        return pack_once

    def _archives(self, groups: Groups, shown: dict[str, Path]) -> list[bytes]:
        with self._lock:
            try:
                if self._last and self._last.is_current(groups):
                    return self._last.archives
                archive.check_size(shown)
                recently, stamps = time.time_ns() - _RECENT_NANOSECONDS, _stamps(groups)
                recent = [path for path, stamp in stamps.items() if max(stamp[:2]) > recently and path.is_file()]
                digests = {path: _digest(path) for path in recent}
            except OSError as error:
                raise archive.unreadable(error) from error
            self._last = _Zipped(groups, stamps, digests, archive.archives(groups, shown))
            return self._last.archives


def _stamps(groups: Groups) -> dict[Path, tuple[int, ...]]:
    """A tool can put back the time of the last edit, but not that of the last change."""
    stats = {path: path.stat() for files in groups for path in files.values()}
    return {
        path: (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino, stat.st_mode)
        for path, stat in stats.items()
    }


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
