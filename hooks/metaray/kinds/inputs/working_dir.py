"""`workingDirFrom`: files from ConfigMaps and Secrets. A helper mounts them, and sends them to Ray."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from metaray.api.base import Problem
from metaray.api.rayjob import FileSource
from metaray.kube import containers, kinds, names
from metaray.kube.json import Json
from metaray.kube.kinds import Kind

_PATH = "/var/run/metaray/working-dir"
_NAMED_PART = "metaray-named.zip."
MODE = 0o755


def mount(sources: list[FileSource], pod_spec: Json, container: Json) -> Json:
    """Returns what the helper's program has to be told."""
    if not sources:
        return {}
    projected = {"defaultMode": MODE, "sources": [source.as_json() for source in sources]}
    containers.mount(pod_spec, container, {"name": "metaray-working-dir", "projected": projected}, _PATH, readOnly=True)
    return {"files": _PATH}


def named_by(source: FileSource) -> tuple[Kind, str]:
    if source.config_map:
        return kinds.CONFIG_MAP, source.config_map.name
    return kinds.SECRET, source.secret.name if source.secret else ""


def has_code(sources: list[FileSource]) -> bool:
    """Whether they make a working directory, as opposed to holding only what a runtime environment names."""
    return not all(map(_has_only_named_files, sources))


def problems(sources: list[FileSource]) -> Iterator[Problem]:
    for index, source in enumerate(sources):
        files = source.config_map or source.secret
        if not files or (source.config_map and source.secret):
            yield Problem(("workingDirFrom", index), "must set exactly one of configMap and secret")
            continue
        path = ("workingDirFrom", index, "configMap" if source.config_map else "secret")
        if not names.is_dns_subdomain(files.name):
            yield Problem((*path, "name"), "must be the name of an object in the same namespace")
        for number, item in enumerate(files.items):
            if item["path"].startswith(("/", "..")) or ".." in PurePosixPath(item["path"]).parts or not item["path"]:
                yield Problem((*path, "items", number, "path"), "must be a path inside the working directory")


def _has_only_named_files(source: FileSource) -> bool:
    """Whether it is a part of the archive in which the commands send what the runtime environment names."""
    items = source.secret.items if source.secret else []
    return bool(items) and all(item["path"].startswith(_NAMED_PART) for item in items)
