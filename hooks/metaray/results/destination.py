"""The place of one result on this machine. Files gather in a hidden folder, and move there once all have arrived."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from metaray.results.errors import ResultError


@dataclass
class Changes:
    """The files that were at the path already."""

    replaced: list[str] = field(default_factory=list)
    """Their content was another."""
    kept: list[str] = field(default_factory=list)
    """The result has none of their name."""


def check(folder: Path, name: str) -> None:
    """Raises if nothing could be written at that path, or if it would land elsewhere."""
    target = folder / name
    try:
        for step in reversed([PurePath(name), *PurePath(name).parents[:-1]]):
            if (folder / step).is_symlink():
                raise ResultError(f"{step} is a symbolic link here, and a download follows none")
            if folder / step != target and (folder / step).is_file():
                raise ResultError(f"{step} is a file here, and {name} needs it to be a folder")
        nearest = _nearest_folder(target)
    except OSError as error:
        raise ResultError(f"{name} cannot be written here: {error.strerror}") from error
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ResultError(f"{name} cannot be written here: the folder {nearest} is not writable")


@contextmanager
def staging(folder: Path, name: str, size: int) -> Iterator[Path]:
    """A path that does not exist yet, on the result's file system. What is left of it is removed."""
    check(folder, name)
    nearest = _nearest_folder(folder / name)
    free = shutil.disk_usage(nearest).free
    if size > free:
        raise ResultError(f"it has {size:,} bytes, and the disk here has room for {free:,}")
    with tempfile.TemporaryDirectory(prefix=".metaray-download-", dir=nearest) as temporary:
        yield Path(temporary, "result")


def inside(staged: Path, name: str) -> Path:
    """The place of an entry that the pod has named."""
    relative = PurePath(name)
    if relative.anchor or ".." in relative.parts or relative.as_posix() != name or "\0" in name:
        raise ResultError(f"the pod sent the name {name!r}, which is not a path inside it")
    return staged / relative


def move_in(staged: Path, folder: Path, name: str) -> Changes:
    """Changes nothing if any entry has no place."""
    check(folder, name)
    target, changes = folder / name, Changes()
    moves = list(_moves(staged, target))
    if target.is_dir():
        for path in sorted(target.rglob("*")):
            is_a_file = not path.is_dir() and not path.is_relative_to(staged.parent)
            if is_a_file and not (staged / path.relative_to(target)).exists():
                changes.kept.append(path.relative_to(folder).as_posix())
    for new, old in moves:
        if old.exists() and not filecmp.cmp(new, old, shallow=False):
            changes.replaced.append(old.relative_to(folder).as_posix())
    target.parent.mkdir(parents=True, exist_ok=True)
    for new, old in moves:
        new.replace(old)
    return changes


def _moves(new: Path, old: Path) -> Iterator[tuple[Path, Path]]:
    """A folder that exists is merged with the new one."""
    if old.is_symlink():
        raise ResultError(f"{old} is a symbolic link here, and a download follows none")
    if not old.exists() or (new.is_file() and old.is_file()):
        yield new, old
    elif new.is_dir() and old.is_dir():
        for entry in sorted(new.iterdir()):
            yield from _moves(entry, old / entry.name)
    else:
        raise ResultError(f"{old} is in the way here, since the driver wrote a {'folder' if new.is_dir() else 'file'}")


def _nearest_folder(target: Path) -> Path:
    return next(path for path in (target, *target.parents) if path.is_dir())
