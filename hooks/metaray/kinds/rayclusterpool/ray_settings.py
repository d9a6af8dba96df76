"""The variables that make a spare's Ray do, and keep, what a job would otherwise wait for."""

from copy import deepcopy

from metaray.api.raycluster import GroupSpec, RayClusterSpec
from metaray.kinds.raycluster.template import ray_start
from metaray.kinds.rayclusterpool.runtime_env import INSTALLERS
from metaray.kube import containers, quantity
from metaray.kube.json import Json, pick

_CACHE_GIGABYTES = 100
"""Ray deletes an installation that no job uses once its cache is full, which by default is at 10 GB."""
_MOST_WORKERS, _BYTES_FOR_EACH = 8, 2**30


def added_to(written: Json, cluster: RayClusterSpec, environment: Json) -> Json:
    """`written` is `cluster` as the user wrote it. A variable that they have set stays."""
    spec = deepcopy(written)
    groups = [spec["headGroupSpec"], *spec.get("workerGroupSpecs", [])]
    for group, model in zip(groups, cluster.groups, strict=True):
        variables = [containers.variable(*item) for item in _variables(model, environment).items()]
        containers.append_absent(group["template"]["spec"]["containers"][0], "env", *variables)
    return spec


def _variables(group: GroupSpec, environment: Json) -> dict[str, int]:
    if environment:  # a worker that is started ahead has none, so no task would take it
        tools = pick(environment, *INSTALLERS)
        return {f"RAY_RUNTIME_ENV_{tool.upper()}_CACHE_SIZE_GB": _CACHE_GIGABYTES for tool in tools}
    return {"RAY_enable_worker_prestart": 1} if _has_room_for_idle_workers(group) else {}


def _has_room_for_idle_workers(group: GroupSpec) -> bool:
    """Ray starts one for each CPU, all at once, and a job with a runtime environment has no use for them."""
    cpus = quantity.parse(ray_start.params_of_node(group).get("num-cpus"))
    if not cpus or cpus > _MOST_WORKERS:
        return False
    memory = quantity.of_container(group.ray_container, "limits").get("memory")
    return memory is None or memory >= cpus * _BYTES_FOR_EACH
