"""The patterns that git is not asked about: `.rayignore`, `excludes`, and a `.gitignore` that git does not read."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

_UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class Patterns:
    base: Path
    spec: GitIgnoreSpec

    @classmethod
    def of(cls, base: Path, lines: Iterable[str]) -> "Patterns":
        return cls(base, GitIgnoreSpec.from_lines(filter(_is_a_pattern, lines)))

    def verdict(self, path: Path, *, is_folder: bool) -> bool | None:
        """Whether the path is excluded, or None if no pattern matches it."""
        name = path.relative_to(self.base).as_posix()
        return self.spec.check_file(f"{name}/" if is_folder else name).include


def verdict(outermost_first: Iterable[Patterns], path: Path, *, is_folder: bool) -> bool | None:
    """The nearest file that has a match decides."""
    verdicts = [patterns.verdict(path, is_folder=is_folder) for patterns in outermost_first]
    return next((found for found in reversed(verdicts) if found is not None), None)


def applied_in(folder: Path, base: Path, lines: list[str]) -> tuple[Patterns, ...]:
    """Lines that are written for `base`, which is the folder or lies above it.

    The user has asked for this folder, so a line that excludes it as a whole is held against its content only.
    """
    if not lines:
        return ()
    if folder == base:
        return (Patterns.of(base, lines),)
    against_it = [line for line in lines if Patterns.of(base, [line]).verdict(folder, is_folder=True)]
    return Patterns.of(folder, against_it), Patterns.of(base, [line for line in lines if line not in against_it])


def lines_in(file: Path) -> list[str]:
    if not file.is_file():
        return []
    if is_utf_16(file):
        return file.read_text("utf-16", errors="replace").split("\n")
    return file.read_text("utf-8-sig", errors="surrogateescape").split("\n")


def is_utf_16(file: Path) -> bool:
    """That is how PowerShell saves a file, and git finds no pattern in it."""
    return file.is_file() and file.read_bytes().startswith(_UTF_16)


def _is_a_pattern(line: str) -> bool:
    """To git, a malformed line matches nothing."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
