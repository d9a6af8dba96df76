"""The Ray objects in the user's files, each with its place there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metaray import files
from metaray.api.base import Problem
from metaray.kube import kinds, schema
from metaray.kube.json import Json, dig, without_nulls
from metaray.kube.yaml import Document
from metaray.plan.validation import CRDS


@dataclass(frozen=True)
class Manifest:
    value: Json
    file: Path
    document: Document
    path: schema.Path
    """Where it stands in its document, which may be a list."""

    @property
    def title(self) -> str:
        name = dig(self.value, "metadata", "name") or dig(self.value, "metadata", "generateName") or ""
        return f"{self.value.get('kind', 'object')}/{name}"


@dataclass(frozen=True)
class Finding:
    manifest: Manifest
    problem: Problem

    @property
    def line(self) -> int:
        return self.manifest.document.line_of((*self.manifest.path, *self.problem.path))

    def __str__(self) -> str:
        return f"{files.shown(self.manifest.file)}:{self.line}: {self.manifest.title}: {self.problem}"


def read(paths: Sequence[Path]) -> list[Manifest]:
    """Objects of other kinds are passed over. There has to be at least one of ours."""
    found: list[Manifest] = []
    for path in paths:
        for document in files.read_documents(path):
            found += _objects(path, document, document.value, ())
    ours = [manifest for manifest in found if _is_meant_for_us(manifest.value)]
    if not ours:
        raise files.FileError(paths[0], f"holds no {', '.join(CRDS)}")
    return ours


def _objects(file: Path, document: Document, value: Any, path: schema.Path) -> Iterator[Manifest]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _objects(file, document, item, (*path, index))
    elif isinstance(value, dict) and str(value.get("kind")).endswith("List") and "items" in value:
        yield from _objects(file, document, value["items"], (*path, "items"))
    elif isinstance(value, dict):
        yield Manifest(without_nulls(value), file, document, path)
    elif value is not None:
        raise files.FileError(file, "is not a Kubernetes object", document.line_of(path))


def _is_meant_for_us(value: Json) -> bool:
    return str(value.get("kind")) in CRDS or str(value.get("apiVersion")).startswith(f"{kinds.RAY_JOB.group}/")
