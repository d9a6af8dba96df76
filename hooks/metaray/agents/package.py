"""Makes packages for Ray from a directory of mounted ConfigMaps and Secrets."""

from __future__ import annotations

import hashlib
import io
import os
import posixpath
import shutil
import zipfile
from pathlib import Path

ARCHIVE_PART = "metaray-archive.zip."
"""Files whose names begin so are joined, in the order of their names, into an archive that the others are added to."""
NAMED_PART = "metaray-named.zip."
"""These are joined into an archive of what the runtime environment names. That stays out of the working directory."""
EMPTY_ZIP = b"PK\x05\x06" + bytes(18)


def package_of(directory: str) -> tuple[str, bytes]:
    """The working directory: its name, by which Ray's nodes cache it, and its content."""
    root = Path(directory)
    buffer = io.BytesIO(joined(directory, ARCHIVE_PART))
    with zipfile.ZipFile(buffer, "a") as archive:
        for folder, folders, files in os.walk(root, followlinks=True):
            folders[:] = sorted(name for name in folders if not name.startswith(".."))  # the kubelet's own
            names = (name for name in sorted(files) if not name.startswith((ARCHIVE_PART, NAMED_PART)))
            for path in (Path(folder, name) for name in names):
                entry = zipfile.ZipInfo(path.relative_to(root).as_posix())
                entry.external_attr = path.stat().st_mode << 16
                archive.writestr(entry, path.read_bytes())
    return as_package(buffer.getvalue())


def joined(directory: str, prefix: str) -> bytes:
    return b"".join(part.read_bytes() for part in sorted(Path(directory).glob(prefix + "*")))


def as_package(content: bytes) -> tuple[str, bytes]:
    return f"_ray_pkg_{hex_digest(content)}.zip", content


def hex_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:40]


def folder_for(path: str) -> str:
    """The folder of the second archive that has what the runtime environment calls `path`, under its own name."""
    return hex_digest(path.encode(errors="replace"))[:16]


class Zipped:
    """The files of an archive, by their paths. `.` is all of them."""

    def __init__(self, content: bytes) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(content or EMPTY_ZIP))

    def under(self, path: str) -> list[zipfile.ZipInfo]:
        start = "" if path == "." else path + "/"
        return [entry for entry in self.archive.infolist() if (entry.filename + "/").startswith(start)]

    def read(self, path: str) -> bytes | None:
        return self.archive.read(path) if path in self.archive.namelist() else None

    def version(self, path: str) -> str:
        """Changes with the content of a file or a folder. It is empty where there is none."""
        return "".join(f"{entry.filename} {entry.file_size} {entry.CRC}\n" for entry in self.under(path))

    def as_module(self, path: str) -> tuple[str, bytes]:
        """The package for an entry of `py_modules`: a wheel, a `.py` file, or a folder that is imported by its name."""
        wheel = self.read(path) if path.endswith(".whl") else None
        if wheel is not None:
            return wheel_name(posixpath.basename(path), wheel), wheel
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as module:
            for entry in self.under(path):
                copy = zipfile.ZipInfo(entry.filename[path.rfind("/") + 1 :])
                copy.compress_type, copy.external_attr = entry.compress_type, entry.external_attr
                with self.archive.open(entry) as source, module.open(copy, "w") as target:
                    shutil.copyfileobj(source, target)
        return as_package(buffer.getvalue())


def wheel_name(name: str, content: bytes) -> str:
    """Ray caches a wheel by its name, which a new build need not change. So its build tag is made from its content."""
    parts = name.split("-")
    return "-".join([*parts[:2], "0" + hex_digest(content)[:16], *parts[-3:]])
