"""The user's YAML and JSON files. The name `-` means standard input."""

import sys
from pathlib import Path

from metaray.errors import MetarayError
from metaray.kube import yaml

MAX_FILE_BYTES = 16 * 2**20
_STANDARD_INPUT = Path("-")


class FileError(MetarayError):
    def __init__(self, path: Path, problem: str, line: int | None = None) -> None:
        where = f"{shown(path)}:{line}" if line else shown(path)
        super().__init__(f"{where}: {problem}")


def shown(path: Path) -> str:
    return "standard input" if path == _STANDARD_INPUT else str(path)


def read_documents(path: Path) -> list[yaml.Document]:
    try:
        return list(yaml.documents(read_bytes(path)))
    except yaml.YamlError as error:
        raise FileError(path, error.problem, error.line) from error


def read_bytes(path: Path) -> bytes:
    try:
        with sys.stdin.buffer if path == _STANDARD_INPUT else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise FileError(path, str(error.strerror)) from error
    if len(data) > MAX_FILE_BYTES:
        raise FileError(path, f"is over the limit of {MAX_FILE_BYTES // 2**20} MiB")
    return data
