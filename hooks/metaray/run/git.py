"""What git says about the files of a folder. Where it cannot say, nothing is sent."""

import os
import posixpath
import re
import subprocess
import unicodedata
from pathlib import Path, PurePosixPath

from metaray.run.errors import RunError

_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_CEILING_DIRECTORIES")
"""A hook has the first ones set, and they would answer for a submodule too."""
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


def is_repository(folder: Path) -> bool:
    """Whether it is the top of a work tree. In a submodule or a linked work tree, `.git` is a file."""
    git = folder / ".git"
    if git.is_file():
        return git.read_bytes().startswith(b"gitdir:")
    return any((git / name).exists() for name in ("objects", "config", "info"))


class Repository:
    """The part of a work tree that lies in one folder."""

    def __init__(self, folder: Path, outer: "Repository | None" = None) -> None:
        self.folder, self._outer = folder, outer
        self._tracked = _git(folder, "ls-files", "-z", "--cached")
        untracked = _git(folder, *_UNTRACKED)
        exceptions = []
        self.is_ignored = not self._tracked and not untracked and bool(_matches(folder, {"."}))
        """Whether the repository ignores the folder itself. Then its files are judged as if it did not."""
        if self.is_ignored:
            exceptions = _exceptions_for(folder)
            untracked = _git(folder, *_UNTRACKED, *exceptions)
        self._ignored = _git(folder, *_UNTRACKED, *exceptions, "--ignored", "--directory")
        self._ignored -= _folders_of(self._ignored)  # git also lists a folder that merely has nothing else
        self._counted = self._tracked | (untracked - self._ignored_further_out(untracked))
        self._counted |= _folders_of(self._counted)
        self._tracked |= _folders_of(self._tracked)
        self._in_any_case = {name.casefold() for name in self._tracked}

    def tracks(self, path: Path) -> bool:
        return self._name(path) in self._tracked

    def ignores(self, path: Path, *, is_folder: bool) -> bool:
        name = self._name(path)
        if name in self._counted:
            return False
        if name in self._ignored:
            return True
        # git lists no empty folder. And on macOS and Windows, a tracked file may have been renamed to another case.
        return not is_folder and name.casefold() not in self._in_any_case

    def _name(self, path: Path) -> str:
        return _normal(path.relative_to(self.folder).as_posix())

    def _ignored_further_out(self, names: set[str]) -> set[str]:
        """git applies no pattern inside a submodule. But whoever ignores `.env` means all of the folder."""
        ignored, outer = set(), self._outer
        while outer and names:
            inside = self.folder.relative_to(outer.folder).as_posix() + "/"
            ignored |= {name.removeprefix(inside) for name in _matches(outer.folder, {inside + name for name in names})}
            outer = outer._outer
        return ignored


def _exceptions_for(folder: Path) -> list[str]:
    """Options that take the folder, and those around it, out of what is ignored. They go before every ignore file."""
    prefix = _output(folder, "rev-parse", "--show-prefix").removesuffix("\n")
    path = PurePosixPath(re.sub(r"([\\*?\[ ])", r"\\\1", prefix))
    return [f"--exclude=!/{part}/" for part in (path, *path.parents) if part.name]


def _matches(folder: Path, names: set[str]) -> set[str]:
    """Those that the repository's patterns match."""
    paths = "".join(f"./{name}\0" for name in names)  # a leading colon would be read as an instruction
    found = _git(folder, "check-ignore", "-z", "--no-index", "--stdin", stdin=paths)
    return {name.removeprefix("./") for name in found}


def _folders_of(names: set[str]) -> set[str]:
    """Every folder that one of these lies in, at any depth."""
    folders: set[str] = set()
    for name in names:
        folder = posixpath.dirname(name)
        while folder and folder not in folders:
            folders.add(folder)
            folder = posixpath.dirname(folder)
    return folders


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name.removesuffix("/"))


def _git(folder: Path, *arguments: str, stdin: str = "") -> set[str]:
    return {_normal(name) for name in _output(folder, *arguments, stdin=stdin).split("\0") if name}


def _output(folder: Path, *arguments: str, stdin: str = "") -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    environment |= {"LC_ALL": "C", "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"}
    lead = f"{folder} is in a git repository, and only git knows which of its files are ignored"
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            input=os.fsencode(stdin),
            capture_output=True,
            env=environment,
            check=False,
        )
    except OSError as error:
        raise RunError(f"{lead}. Install git, or pass --no-working-dir ({error.strerror})") from error
    complaint = done.stderr.decode(errors="replace").strip()
    matched_nothing = arguments[0] == "check-ignore" and done.returncode == 1
    # Of an ignore file that it cannot read, git only warns, and then lists what that file excludes.
    if (done.returncode and not matched_nothing) or "unable to access" in complaint:
        raise RunError(f"{lead}. But git says:\n{complaint}")
    return os.fsdecode(done.stdout)
