"""`workingDirFrom`: the job's files, from ConfigMaps and Secrets. The submitter mounts them, and sends them to Ray."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from metaray.api.base import Problem
from metaray.api.rayjob import FileSource, RayJobSpec
from metaray.kinds.rayjob.submission import body
from metaray.kube import containers, kinds, names
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind

_PATH = "/var/run/metaray/working-dir"
_NAMED_PART = "metaray-named.zip."


def mount(spec: RayJobSpec, pod_spec: Json, container: Json) -> Json:
    """Returns what the submitter's program has to be told."""
    if not spec.working_dir_from:
        return {}
    projected = {"defaultMode": 0o755, "sources": [source.as_json() for source in spec.working_dir_from]}
    containers.mount(pod_spec, container, {"name": "metaray-working-dir", "projected": projected}, _PATH, readOnly=True)
    return {"files": _PATH}


def required(spec: RayJobSpec) -> Iterator[tuple[Kind, str]]:
    for source in spec.working_dir_from:
        if source.config_map:
            yield kinds.CONFIG_MAP, source.config_map.name
        if source.secret:
            yield kinds.SECRET, source.secret.name


def problems(spec: RayJobSpec) -> Iterator[Problem]:
    if not spec.working_dir_from:
        return
    has_code = not all(map(_has_only_named_files, spec.working_dir_from))
    if has_code and dig(body.of_spec(spec), "runtime_env", "working_dir"):
        yield Problem(("workingDirFrom",), "cannot be combined with a working_dir in runtimeEnvYAML")
    for index, source in enumerate(spec.working_dir_from):
        files = source.config_map or source.secret
        if not files or (source.config_map and source.secret):
            yield Problem(("workingDirFrom", index), "must set exactly one of configMap and secret")
            continue
        path = ("workingDirFrom", index, "configMap" if source.config_map else "secret")
        if not all(map(names.is_dns_1123, files.name.split("."))):
            yield Problem((*path, "name"), "must be the name of an object in the job's namespace")
        for number, item in enumerate(files.items):
            if item["path"].startswith(("/", "..")) or ".." in PurePosixPath(item["path"]).parts or not item["path"]:
                yield Problem((*path, "items", number, "path"), "must be a path inside the working directory")


def _has_only_named_files(source: FileSource) -> bool:
    """Whether it is a part of the archive in which `metaray run` sends what the runtime environment names."""
    items = source.secret.items if source.secret else []
    return bool(items) and all(item["path"].startswith(_NAMED_PART) for item in items)
