"""Secrets that keep a ConfigMap's or a Secret's content as a version had it. Their names follow from that content."""

import base64
import io
import zipfile
from dataclasses import dataclass

from metaray.api.rayjob import Files, FileSource
from metaray.kinds.inputs import working_dir
from metaray.kinds.rayservice import child_names
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds
from metaray.kube.json import Json, digest, pick

_PART_CHARACTERS = 150_000
"""Metacontroller puts a new child into an annotation, and those take 256 KiB."""
_KEY, _PART_PATH = "part", "metaray-copy."


@dataclass(frozen=True)
class File:
    content: bytes
    mode: int = working_dir.MODE


def of_files(rayservice: RayService, files: dict[str, File], salt: str, place: int) -> list[tuple[FileSource, Json]]:
    """An archive in parts, each with the source that mounts it. The sender unpacks archives in the order of `place`."""
    content_hash = digest([salt, {path: [file.content.hex(), file.mode] for path, file in files.items()}])
    text = base64.b64encode(_archive(files)).decode()
    parts = []
    for number, start in enumerate(range(0, len(text), _PART_CHARACTERS)):
        name = child_names.copy(rayservice.name, content_hash, number)
        item = {"key": _KEY, "path": f"{_PART_PATH}{place:03}-{content_hash}.{number:03}"}
        secret = _secret(rayservice, name, {_KEY: text[start : start + _PART_CHARACTERS]})
        parts.append((FileSource(secret=Files(name=name, items=[item])), secret))
    return parts


def of_variables(rayservice: RayService, variables: dict[str, str], salt: str, source: Json) -> tuple[Json, Json]:
    """The entry of `envFrom` that takes the place of `source`, and its Secret."""
    name = child_names.copy(rayservice.name, digest([salt, variables]), 0)
    return {**pick(source, "prefix"), "secretRef": {"name": name}}, _secret(rayservice, name, variables)


def _archive(files: dict[str, File]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(files):
            entry = zipfile.ZipInfo(path)
            entry.external_attr = files[path].mode << 16
            archive.writestr(entry, files[path].content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _secret(rayservice: RayService, name: str, values: dict[str, str]) -> Json:
    """Only `stringData` stays when a later answer leaves it out."""
    return kinds.SECRET.new(name, rayservice.child_labels, stringData=values)
