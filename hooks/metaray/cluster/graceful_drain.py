"""`gracefulDrain`: a worker finishes its running tasks before it ends, whoever deletes its pod."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.raycluster import GroupSpec, WorkerGroupSpec
from metaray.cluster import helper_jobs
from metaray.cluster.view import Cluster
from metaray.kube import containers
from metaray.kube.json import Json, dig

_DEFAULT_GRACE_SECONDS = 30


def configure(cluster: Cluster, group: GroupSpec, pod_spec: Json) -> None:
    if _is_on(group):
        seconds = str(pod_spec.get("terminationGracePeriodSeconds", _DEFAULT_GRACE_SECONDS))
        command = containers.python(cluster.settings.shell, helper_jobs.program("drain"), seconds)
        pod_spec["containers"][0].setdefault("lifecycle", {})["preStop"] = {"exec": {"command": command}}


def problems(cluster: Cluster) -> Iterator[Problem]:
    for path, group in cluster.spec.groups_by_path:
        if _is_on(group) and dig(group.ray_container, "lifecycle", "preStop"):
            yield Problem((*path, "gracefulDrain"), "cannot be combined with a preStop hook on the Ray container")


def _is_on(group: GroupSpec) -> bool:
    return isinstance(group, WorkerGroupSpec) and group.graceful_drain
