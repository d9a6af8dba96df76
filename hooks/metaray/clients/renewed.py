"""A value that is made from files which the kubelet may replace, such as a certificate."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")


class Renewed(Generic[T]):
    def __init__(self, paths: Iterable[str | Path | None], load: Callable[[], T]) -> None:
        self._paths, self._load = [Path(path) for path in paths if path], load
        self._loaded = self._versions()
        self._value = load()

    def get(self) -> T:
        """Files that cannot be loaded, such as a new certificate beside the old key, leave the value as it was."""
        with suppress(OSError):
            versions = self._versions()
            if versions != self._loaded:
                self._value, self._loaded = self._load(), versions
        return self._value

    def _versions(self) -> list[tuple[int, int]]:
        return [(status.st_ino, status.st_mtime_ns) for status in map(Path.stat, self._paths)]
