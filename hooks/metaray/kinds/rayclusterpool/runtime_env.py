"""`runtimeEnvYAML`: what a pool's may hold, and how a spare carries it."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.rayclusterpool import RayClusterPoolSpec
from metaray.kube import labels
from metaray.kube.json import Json, compact, dig
from metaray.kube.yaml import YamlError, embedded_mapping

MAX_BYTES = 20_000
"""It travels beside a job's own submission, in one argument of a command."""
INSTALLERS = ("pip", "uv", "conda")


def of_spec(spec: RayClusterPoolSpec) -> Json:
    return embedded_mapping(spec.runtime_env_yaml)


def annotations(environment: Json) -> dict[str, str]:
    """A job goes by its cluster's copy, whatever becomes of the pool."""
    return {labels.RUNTIME_ENV: compact(environment)} if environment else {}


def problems(spec: RayClusterPoolSpec) -> Iterator[Problem]:
    try:
        complaints = list(_complaints(of_spec(spec)))
    except YamlError as error:
        complaints = [str(error)]
    for complaint in complaints:
        yield Problem(("spec", "runtimeEnvYAML"), complaint)


def _complaints(environment: Json) -> Iterator[str]:
    if len(compact(environment)) > MAX_BYTES:
        yield f"is over the limit of {MAX_BYTES:,} bytes. Put a long list into the image, and name it as -r /its/path"
    if not isinstance(environment.get("env_vars") or {}, dict):
        yield "env_vars must be a mapping"
    installers = {tool: environment[tool] for tool in INSTALLERS if environment.get(tool) is not None}
    if len(installers) > 1:
        yield f"can have only one of {' and '.join(installers)}"
    for tool, value in installers.items():
        if not _needs_no_file(tool, value):
            yield f"{tool} must list its packages, since a pool has no files"
        if "RAY_RUNTIME_ENV_CREATE_WORKING_DIR" in compact(value):
            yield f"{tool} cannot name the working directory, since each job may bring its own"
    modules = environment.get("py_modules") or []
    if not isinstance(modules, list) or not all(map(_is_uri, modules)):
        yield "py_modules must be a list of remote URIs, since a pool has no files"
    if environment.get("working_dir") is not None and not _is_uri(environment["working_dir"]):
        yield "working_dir must be a remote URI, since a pool has no files"


def _needs_no_file(tool: str, value: object) -> bool:
    if tool == "conda":  # any other text names an environment of the image
        return not (isinstance(value, str) and value.endswith((".yaml", ".yml")))
    lines = dig(value, "packages") if isinstance(value, dict) else value
    return isinstance(lines, list) and all(isinstance(line, str) for line in lines)


def _is_uri(value: object) -> bool:
    return isinstance(value, str) and "://" in value
