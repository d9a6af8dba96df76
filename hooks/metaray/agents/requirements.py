"""Ray caches an environment by its lines of requirements. These are made to change with the files that they name."""

from __future__ import annotations

import codecs
import posixpath
import re
import zlib
from pathlib import Path

from metaray.agents.package import Zipped, hex_digest

MAX_LISTED_BYTES = 20_000
"""A lock file with hashes can be larger than a runtime environment may be."""
IN_WORKING_DIR = re.compile(r"\$\{?RAY_RUNTIME_ENV_CREATE_WORKING_DIR\}?/*([^\s\[;#'\"]*)")
RELATIVE = re.compile(r"\s*(?:-[rcf]|--requirement|--constraint|--find-links)[\s='\"]*(?!\w+:|[=/$])([^\s'\"]+)")
INCLUDE = re.compile(r"\s*(-[rc]|--requirement|--constraint)")
EDITABLE = re.compile(r"\s*(-e|--editable)")


class Elsewhere:
    """A `working_dir` that is a path in this pod, or a URI. Ray caches the latter by that URI, so it is its version."""

    def __init__(self, place: str) -> None:
        self.place = place

    def read(self, path: str) -> bytes | None:
        return content_of(Path(self.place, path))

    def version(self, path: str) -> str:
        if "://" in self.place:
            return self.place
        root = Path(self.place, path) if Path(self.place).is_dir() else Path(self.place)
        files = [root, *sorted(root.rglob("*"))] if root.is_dir() else [root]
        return "".join(f"{file} {zlib.crc32(file.read_bytes())}\n" for file in files if file.is_file())


def content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def decoded(content: bytes) -> str:
    """PowerShell saves the output of `pip freeze` as UTF-16."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def lines_of(content: bytes) -> list[str]:
    """Each requirement on one line, since Ray drops a line that it has seen before."""
    lines = [line for line in decoded(content).splitlines() if not line.lstrip().startswith("#")]
    return [line.strip() for line in "\n".join(lines).replace("\\\n", "").splitlines() if line.strip()]


def needs_file(lines: list[str]) -> bool:
    """Whether these lines work only in their file: they name others beside it, or are too many to send."""
    return any(RELATIVE.match(line) for line in lines) or sum(map(len, lines)) > MAX_LISTED_BYTES


def including(path: str) -> str:
    return f'-r "{path}"' if " " in path else f"-r {path}"


def version_lines(lines: list[str], working_dir: Zipped | Elsewhere) -> list[str]:
    """A comment that changes with whatever the lines name in the working directory, directly or through other files."""
    versions: dict[str, str] = {}
    unread = [(line, "") for line in lines]
    while unread:
        line, folder = unread.pop()
        for path in paths_in(line, folder):
            if path in versions:
                continue
            versions[path] = working_dir.version(path) or working_dir.version(".")
            content = working_dir.read(path) if INCLUDE.match(line) else None
            unread += [(included, posixpath.dirname(path)) for included in lines_of(content or b"")]
    return ["# " + hex_digest(ascii(sorted(versions.items())).encode())] if versions else []


def paths_in(line: str, folder: str) -> list[str]:
    paths = IN_WORKING_DIR.findall(line)
    if paths and EDITABLE.match(line):  # the installed package would point into an earlier job's working directory
        return ["."]
    relative = RELATIVE.match(line)
    if relative:
        paths.append(posixpath.join(folder, relative[1]))
    return [posixpath.normpath(path) for path in paths]
