"""The spec of a cluster that is given by its image and its size."""

from dataclasses import dataclass

from metaray.api.raycluster import RayClusterSpec
from metaray.kinds.raycluster.features import auth_options
from metaray.kube import quantity
from metaray.kube.json import Json, dig
from metaray.protocol.objects import mappings
from metaray.reconcile.sync import read_spec
from metaray.run.errors import BadOption

GPU = "nvidia.com/gpu"
_HEAD = {"cpu": "2", "memory": "4Gi"}
_LEAST_CPU, _LEAST_MEMORY = 0.001, 2**26


@dataclass(frozen=True)
class Size:
    """The resources are those of each worker, or of a lone head."""

    workers: int = 0
    cpu: str = "2"
    memory: str = "4Gi"
    gpu: int = 0


def check_cpu(text: str) -> None:
    if (quantity.parse(text) or 0) < _LEAST_CPU:
        raise BadOption("--cpu", "must be a quantity such as 2 or 500m")


def check_memory(text: str) -> None:
    if (quantity.parse(text) or 0) < _LEAST_MEMORY:
        raise BadOption("--memory", "must be a quantity such as 8Gi")


def of_image(image: str, size: Size) -> Json:
    """With workers, the head runs no tasks."""
    check_cpu(size.cpu)
    check_memory(size.memory)
    limits: Json = {"cpu": size.cpu, "memory": size.memory}
    if size.gpu:
        limits[GPU] = size.gpu
    if not size.workers:
        return {"headGroupSpec": {"template": _template("ray-head", image, limits)}}
    head = {"rayStartParams": {"num-cpus": "0"}, "template": _template("ray-head", image, dict(_HEAD))}
    workers = {"groupName": "workers", "replicas": size.workers, "template": _template("ray-worker", image, limits)}
    return {"headGroupSpec": head, "workerGroupSpecs": [workers]}


def with_token(spec: Json) -> Json:
    """Asks for Ray's token where the release has one. A spec that cannot be read is left for validation to name."""
    if not read_spec(RayClusterSpec, spec, {}).model:
        return spec
    return auth_options.with_token_where_possible(spec)


def pod_specs(cluster: Json) -> list[Json]:
    groups = [cluster.get("headGroupSpec"), *mappings(cluster.get("workerGroupSpecs"))]
    return [dig(group, "template", "spec") or {} for group in groups]


def _template(container: str, image: str, limits: Json) -> Json:
    return {"spec": {"containers": [{"name": container, "image": image, "resources": {"limits": limits}}]}}
