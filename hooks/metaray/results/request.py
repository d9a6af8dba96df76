"""Asking for a new job's results. What would keep them from arriving is refused before the job runs."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from os import PathLike
from pathlib import Path, PurePath

from metaray.api.download import MOST_PATHS, complaint_about
from metaray.clients.kubectl import Kubectl
from metaray.kube.json import Json, present
from metaray.results import destination, process
from metaray.results.errors import ResultError

_RIGHTS = {
    "create pods/exec": ("create", "pods", "--subresource=exec"),
    "get pods": ("get", "pods"),
    "list pods": ("list", "pods"),
    "get rayjobs": ("get", "rayjobs.ray.io"),
    "patch rayjobs": ("patch", "rayjobs.ray.io"),
}


def checked_paths(paths: Iterable[str | PathLike[str]], folder: Path) -> list[str]:
    """Each once, as the RayJob spells it. `folder` is where they will go."""
    names = []
    for path in map(PurePath, paths):
        name = path.as_posix()
        if complaint := complaint_about(f"/{name}" if path.drive else name):
            raise ResultError(f"{name!r} {complaint}")
        destination.check(folder, name)
        names.append(name)
    names = list(dict.fromkeys(names))
    if len(names) > MOST_PATHS:
        raise ResultError(f"at most {MOST_PATHS} paths can be named. Name the folder that has them")
    return names


def mark(job: Json, paths: list[str], wait_seconds: int | None = None) -> None:
    """Has a RayJob keep these paths. Each argument that is given replaces a template's value."""
    asked = present(paths=paths, waitSeconds=wait_seconds)
    if not asked:
        return
    own = job["spec"].get("download")
    job["spec"]["download"] = (own if isinstance(own, dict) else {}) | asked
    if "paths" not in job["spec"]["download"]:
        raise ResultError("a time to wait needs a path to download")


@cache
def check_rights(kubectl: Kubectl) -> None:
    """Only a success is remembered, so that many jobs ask once."""
    with ThreadPoolExecutor(len(_RIGHTS)) as pool:
        answers = list(pool.map(partial(process.can_i, kubectl), _RIGHTS.values()))
    if lacking := [right for right, is_allowed in zip(_RIGHTS, answers, strict=True) if not is_allowed]:
        raise ResultError(f"you could not download the results, since you may not {' or '.join(lacking)} there")
