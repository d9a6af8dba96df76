"""The `rayClusterConfig` with the image and the size that a request names."""

from dataclasses import replace

from metaray.api.base import INT32_MAX
from metaray.deploy.request import Cluster
from metaray.kube.json import Json, dig, present
from metaray.run import cluster_spec
from metaray.run.cluster_spec import GPU, Size
from metaray.run.errors import BadOption


def check(asked: Cluster) -> None:
    if asked.image is not None and not asked.image.strip():
        raise BadOption("--image", "cannot be empty")
    if asked.cpu is not None:
        cluster_spec.check_cpu(asked.cpu)
    if asked.memory is not None:
        cluster_spec.check_memory(asked.memory)


def new(asked: Cluster) -> Json:
    """A lone head, for `edit` to give its size."""
    if not asked.image:
        raise BadOption("--image", "a new service needs an image, or a template with -f")
    return cluster_spec.of_image(asked.image, Size())


def edit(config: Json, asked: Cluster) -> None:
    """For a config that is valid."""
    if asked.image:
        for group in (config["headGroupSpec"], *config.get("workerGroupSpecs", [])):
            _ray_container(group)["image"] = asked.image
    counts = present(**{"--workers": asked.workers, "--max-workers": asked.max_workers})
    resources = present(**{"--cpu": asked.cpu, "--memory": asked.memory, "--gpu": asked.gpu})
    if (counts or resources) and len(config.get("workerGroupSpecs", [])) > 1:
        option, *_ = counts | resources
        raise BadOption(option, "the service has several worker groups, so change them in a template with -f")
    if counts:
        _set_workers(config, asked)
    (sized,) = config.get("workerGroupSpecs") or [config["headGroupSpec"]]
    for name, amount in present(cpu=asked.cpu, memory=asked.memory, **{GPU: asked.gpu}).items():
        _set_resource(_ray_container(sized), name, amount)


def _set_workers(config: Json, asked: Cluster) -> None:
    least, most = _bounds(config, asked)
    if bool(most) != bool(config.get("workerGroupSpecs")):
        _lay_out_again(config, has_workers=bool(most))
    for group in config.get("workerGroupSpecs", []):
        group |= {"replicas": least, "minReplicas": least, "maxReplicas": most}
    if most > least:
        config["enableInTreeAutoscaling"] = True


def _bounds(config: Json, asked: Cluster) -> tuple[int, int]:
    """A service that autoscales keeps the bound that is not named."""
    (group,) = config.get("workerGroupSpecs") or [{"maxReplicas": 0}]
    least, most = group.get("minReplicas", 0), group.get("maxReplicas", INT32_MAX)
    if not config.get("enableInTreeAutoscaling"):
        least = most = max(least, min(group.get("replicas", 0), most))
    if asked.workers is not None:
        most = max(most, asked.workers) if most > least else asked.workers
        least = asked.workers
    if asked.max_workers is not None:
        most = asked.max_workers
    if most < least:
        raise BadOption("--max-workers", f"cannot be below --workers, which is {least}")
    return least, most


def _lay_out_again(config: Json, *, has_workers: bool) -> None:
    """Moves the resources from a lone head to workers, or back. Pods that the user has written are not ours to move."""
    groups = config.get("workerGroupSpecs", [])
    container = _ray_container(groups[0] if groups else config["headGroupSpec"])
    limits = dig(container, "resources", "limits") or {}
    size = Size(len(groups), limits.get("cpu", Size.cpu), limits.get("memory", Size.memory), limits.get(GPU, 0))
    if _templates(config) == _templates(cluster_spec.of_image(container.get("image", ""), size)):
        config.pop("workerGroupSpecs", None)
        config |= cluster_spec.of_image(container["image"], replace(size, workers=int(has_workers)))
    elif has_workers:
        raise BadOption("--workers", "the service has no worker group, so add one in a template with -f")


def _templates(config: Json) -> list[Json]:
    return [group["template"] for group in (config["headGroupSpec"], *config.get("workerGroupSpecs", []))]


def _set_resource(container: Json, name: str, amount: str | int) -> None:
    """A request that is written follows its limit, which it may not exceed."""
    if not amount:
        for part in ("limits", "requests"):
            (dig(container, "resources", part) or {}).pop(name, None)
        return
    resources = container.setdefault("resources", {})
    resources.setdefault("limits", {})[name] = amount
    if name in resources.get("requests", {}):
        resources["requests"][name] = amount


def _ray_container(group: Json) -> Json:
    container: Json = group["template"]["spec"]["containers"][0]
    return container
