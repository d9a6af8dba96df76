"""Files as a zip archive, within the limits of what can travel in Secrets."""

import io
import math
import zipfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from metaray.run.errors import RunError
from metaray.run.selection import MAX_FILES

MAX_BYTES = 4 * 2**20
_MAX_UNPACKED_BYTES = 500 * 2**20
_CHUNK_BYTES = 2**18
_ADVICE = "Exclude some in .rayignore, or name a remote working_dir, as in --working-dir s3://bucket/code.zip"

Sizes = dict[str, int]
Archiver = Callable[[list[dict[str, Path]], dict[str, Path]], list[bytes]]


def archives(groups: list[dict[str, Path]], shown: dict[str, Path]) -> list[bytes]:
    """An archive of each group, which is empty for an empty one. `shown` has all the files as the user knows them."""
    try:
        sizes = check_size(shown)
        zipped = [_zipped(files) if files else b"" for files in groups]
    except OSError as error:
        raise unreadable(error) from error
    if sum(map(len, zipped)) > MAX_BYTES:
        raise _too_large(f"is over the limit of {MAX_BYTES // 2**20} MiB when compressed", sizes, _total)
    return zipped


def check_size(shown: dict[str, Path]) -> Sizes:
    """Against the limits that need no file to be read."""
    sizes = {name: 0 if name.endswith("/") else path.stat().st_size for name, path in shown.items()}
    if len(sizes) > MAX_FILES:
        raise _too_large(f"has over {MAX_FILES:,} files", sizes, len)
    if _total(sizes) > _MAX_UNPACKED_BYTES:
        raise _too_large(f"is over the limit of {_MAX_UNPACKED_BYTES // 2**20} MiB", sizes, _total)
    return sizes


def unreadable(error: OSError) -> RunError:
    return RunError(f"{error.filename}: {error.strerror}. Exclude it in .rayignore")


def as_size(size: int) -> str:
    if size >= 2**20:
        return f"{size / 2**20:.1f} MiB"
    return f"{math.ceil(size / 2**10)} KiB"


def as_count(files: int) -> str:
    return "1 file" if files == 1 else f"{files:,} files"


def _zipped(files: dict[str, Path]) -> bytes:
    """It is cut short once it is over the limit."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, path in files.items():
            if name != name.encode(errors="replace").decode():
                raise RunError(f"The name of {name.encode(errors='replace').decode()} is not UTF-8")
            entry = zipfile.ZipInfo(name)
            entry.external_attr = path.stat().st_mode << 16
            if entry.is_dir():
                zipped.writestr(entry, b"")
                continue
            entry.compress_type = zipfile.ZIP_DEFLATED
            with path.open("rb") as source, zipped.open(entry, "w") as target:
                while chunk := source.read(_CHUNK_BYTES):
                    if buffer.tell() > MAX_BYTES:
                        break
                    target.write(chunk)
    return buffer.getvalue()


def _total(sizes: Sizes) -> int:
    return sum(sizes.values())


def _too_large(complaint: str, sizes: Sizes, weigh: Callable[[Sizes], int]) -> RunError:
    parts = [_narrowed(name, part, weigh) for name, part in _split("", sizes).items()]
    first, *others = sorted(parts, key=lambda part: weigh(part[1]), reverse=True)[:5]
    heavy = [first, *(part for part in others if weigh(part[1]) >= weigh(sizes) / 20)]
    lines = [_line_on(name, part) for name, part in heavy]
    return RunError("\n".join([f"The code {complaint}. The heaviest parts are:", *lines, _ADVICE]))


def _line_on(name: str, sizes: Sizes) -> str:
    line = f"  {as_size(_total(sizes)):>10}  {name}"
    return f"{line} ({as_count(len(sizes))})" if name.endswith("/") else line


def _split(folder: str, sizes: Sizes) -> dict[str, Sizes]:
    """A folder's files, by the file or folder in it that they belong to."""
    parts: dict[str, Sizes] = defaultdict(dict)
    for name, size in sizes.items():
        first, slash, _ = name.removeprefix(folder).partition("/")
        parts[folder + first + slash][name] = size
    return parts


def _narrowed(name: str, sizes: Sizes, weigh: Callable[[Sizes], int]) -> tuple[str, Sizes]:
    """Goes down for as long as one entry has nearly all the weight: `src/assets/` says more than `src/`."""
    while name.endswith("/"):
        inner, part = max(_split(name, sizes).items(), key=lambda item: weigh(item[1]))
        if inner == name or weigh(part) < 0.9 * weigh(sizes):
            break
        name, sizes = inner, part
    return name, sizes
