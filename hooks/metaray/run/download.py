"""`--download`: has a new job keep its results, and refuses at once what would keep them from arriving."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from metaray.api.download import SHORTEST_WAIT_SECONDS
from metaray.clients.kubectl import Kubectl
from metaray.kube import labels
from metaray.kube.json import Json, dig
from metaray.results import request
from metaray.results.errors import ResultError
from metaray.run.errors import BadOption


def apply(job: Json, paths: tuple[str, ...], wait_seconds: int | None) -> None:
    if wait_seconds is not None and wait_seconds < SHORTEST_WAIT_SECONDS:
        raise BadOption("--download-wait", f"must be at least {SHORTEST_WAIT_SECONDS} seconds")
    with _naming_the_option():
        request.mark(job, request.checked_paths(paths, Path()), wait_seconds)


def look_up(kubectl: Kubectl, job: Json) -> list[str]:
    """Returns notes. The paths may be those of a template."""
    spec = job["spec"]
    if "download" not in spec:
        return []
    with _naming_the_option():
        request.check_rights(kubectl)
    if dig(spec, "clusterSelector", labels.CLUSTER) and not spec.get("workingDirFrom"):
        return ["The driver starts in an empty folder, so that its results are not mixed with other jobs'"]
    return []


@contextmanager
def _naming_the_option() -> Iterator[None]:
    try:
        yield
    except ResultError as error:
        raise BadOption("--download", str(error)) from error
