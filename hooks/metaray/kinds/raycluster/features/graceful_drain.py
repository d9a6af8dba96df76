"""`gracefulDrain`: a worker finishes its running tasks before it ends, whoever deletes its pod."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.raycluster import GroupSpec, WorkerGroupSpec
from metaray.kinds.raycluster.features.base import Feature, RayPod
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import containers
from metaray.kube.json import dig

_DEFAULT_GRACE_SECONDS = 30


def configure(pod: RayPod) -> None:
    if _is_on(pod.group):
        seconds = str(pod.spec.get("terminationGracePeriodSeconds", _DEFAULT_GRACE_SECONDS))
        command = containers.python(pod.cluster.settings.shell, program("drain"), seconds)
        pod.ray.setdefault("lifecycle", {})["preStop"] = {"exec": {"command": command}}


def problems(cluster: Cluster) -> Iterator[Problem]:
    for path, group in cluster.spec.groups_by_path:
        if _is_on(group) and dig(group.ray_container, "lifecycle", "preStop"):
            yield Problem((*path, "gracefulDrain"), "cannot be combined with a preStop hook on the Ray container")


def _is_on(group: GroupSpec) -> bool:
    return isinstance(group, WorkerGroupSpec) and group.graceful_drain


FEATURE = Feature(problems=problems, configure=configure)
