"""A `working_dir` or a module that is a local path. The submitter uploads it, so it must be in the submitter's pod."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from metaray.api.base import Problem
from metaray.api.rayjob import Mode, RayJobSpec
from metaray.kinds.rayjob.submitter import submission
from metaray.kube.json import Json, dig

_INSTEAD = "Put the code in a ConfigMap and name that in workingDirFrom, or use a remote URI"


def cautions(spec: RayJobSpec) -> Iterator[Problem]:
    environment = submission.body(spec).get("runtime_env", {})
    modules = environment.get("py_modules")
    paths = [("working_dir", environment.get("working_dir"))]
    paths += [("py_modules", path) for path in (modules if isinstance(modules, list) else [])]
    for key, path in paths:
        if isinstance(path, str) and "://" not in path and (doubt := _doubt(spec, path)):
            yield Problem(("runtimeEnvYAML",), f"{key} {path} is a local path, {doubt}. {_INSTEAD}")


def _doubt(spec: RayJobSpec, path: str) -> str:
    if spec.submission_mode == Mode.INTERACTIVE:
        return ""
    if spec.working_dir_from and not PurePosixPath(path).is_absolute():  # it is looked up in those files
        return ""
    if spec.submission_mode == Mode.HTTP:
        return "and nothing is uploaded in HTTPMode"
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
