"""A `working_dir` or a module that is a local path. The submitter uploads it, so it must be in the submitter's pod."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from metaray.api.base import Problem
from metaray.api.rayjob import RayJobSpec
from metaray.kinds.rayjob.submission import body
from metaray.kube.json import Json, dig

_INSTEAD = "Put the code in a ConfigMap and name that in workingDirFrom, or use a remote URI"


def cautions(spec: RayJobSpec, doubt_of_submitter: Callable[[RayJobSpec, str], str]) -> Iterator[Problem]:
    environment = body.of_spec(spec).get("runtime_env", {})
    modules = environment.get("py_modules")
    paths = [("working_dir", environment.get("working_dir"))]
    paths += [("py_modules", path) for path in (modules if isinstance(modules, list) else [])]
    for key, path in paths:
        if isinstance(path, str) and "://" not in path and (doubt := doubt_of_submitter(spec, path)):
            yield Problem(("runtimeEnvYAML",), f"{key} {path} is a local path, {doubt}. {_INSTEAD}")


def is_in_working_dir_from(spec: RayJobSpec, path: str) -> bool:
    """A relative path is looked up in those files."""
    return bool(spec.working_dir_from) and not PurePosixPath(path).is_absolute()


def doubt_about(spec: RayJobSpec, path: str) -> str:
    """For a submitter that uploads."""
    if is_in_working_dir_from(spec, path):
        return ""
    own = dig(spec.submitter_pod_template, "spec", "containers")
    if own and (own[0].get("command") or _has_mounted(own[0], path)):
        return ""
    if spec.ray_cluster_spec and _has_mounted(spec.ray_cluster_spec.head_group_spec.ray_container, path):
        return "on a volume that the head has and the submitter lacks"
    return "which the submitter has only if it is in its image"


def _has_mounted(container: Json, path: str) -> bool:
    whole = PurePosixPath(container.get("workingDir", ""), path)
    mounts = [PurePosixPath(mount["mountPath"]) for mount in container.get("volumeMounts", [])]
    return any(whole.is_relative_to(mount) or (whole.is_absolute() and mount.is_relative_to(whole)) for mount in mounts)
