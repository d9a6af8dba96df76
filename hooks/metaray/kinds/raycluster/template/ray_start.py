"""`rayStartParams`, and a group's `resources` and `labels`: the `ray start` line."""

import json
import math
import re
import shlex
from collections.abc import Iterator
from decimal import Decimal

from metaray.api.base import Problem
from metaray.api.raycluster import GroupSpec
from metaray.kinds.raycluster import ray_ports
from metaray.kinds.raycluster.features.registry import FEATURES
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import names, quantity
from metaray.kube.json import Json, compact

_TAKE_A_VALUE = ("log-color", "include-dashboard", "include-log-monitor")
_ACCELERATORS = {"aws.amazon.com/neuroncore": "neuron_cores", "google.com/tpu": "TPU"}


def start_line(cluster: Cluster, group: GroupSpec) -> str:
    flags = (_flag(key, value) for key, value in sorted(start_params(cluster, group).items()))
    return " ".join(["ray start --head" if group.is_head else "ray start", *filter(None, flags)])


def start_params(cluster: Cluster, group: GroupSpec) -> dict[str, str]:
    params = {parameter: str(ray_ports.DEFAULTS[parameter]) for parameter in (ray_ports.METRICS, ray_ports.AGENT)}
    if group.is_head:
        # With no host the dashboard listens on both families. On `::`, nothing in the pod would reach it at 127.0.0.1.
        params["dashboard-host"] = "" if cluster.settings.ip_family == "IPv6" else "0.0.0.0"
    else:
        params["address"] = f"{cluster.head_host}:{cluster.gcs_port}"
    params |= params_of_node(group) | {"block": "true"}
    params |= _with_accelerator(params.get("resources"), group.ray_container)
    if group.is_head:
        for feature in FEATURES:
            params |= feature.head_start_params(cluster)
    return params


def params_of_node(group: GroupSpec) -> dict[str, str]:
    """Those that follow from the group alone."""
    return _from_container(group.ray_container) | group.ray_start_params | _from_group(group)


def problems(group: GroupSpec) -> Iterator[Problem]:
    for key in ("num-cpus", "num-gpus", "memory", "resources"):
        if group.resources and group.ray_start_params.get(key):
            yield Problem(("rayStartParams", key), "cannot be combined with the group's resources")
    if "labels" in group.ray_start_params:
        yield Problem(("rayStartParams", "labels"), "is not allowed; use the group's labels")
    for key, value in group.labels.items():
        if not names.is_label_key(key) or not names.is_label_value(value):
            yield Problem(("labels", key), "must be a valid Kubernetes label")


def _flag(key: str, value: str) -> str:
    """Values are not quoted: manifests rely on the shell to unquote them and to expand variables in them."""
    if key in _TAKE_A_VALUE or value.lower() not in ("true", "false"):
        return f"--{key}={value}"
    return f"--{key}" if value.lower() == "true" else ""


def _from_container(container: Json) -> dict[str, str]:
    limits, requests = quantity.of_container(container, "limits"), quantity.of_container(container, "requests")
    amounts = {
        "num-cpus": limits.get("cpu") or requests.get("cpu"),
        "memory": limits.get("memory"),
        "num-gpus": next((number for name, number in sorted(limits.items()) if quantity.is_gpu(name) and number), None),
    }
    return {key: str(math.ceil(number)) for key, number in amounts.items() if number}


def _from_group(group: GroupSpec) -> dict[str, str]:
    params, custom = {}, {}
    for name, text in sorted(group.resources.items()):
        number = quantity.parse(text)
        if number is None:
            continue
        if flag := _own_flag(name.lower()):
            params[flag] = str(math.ceil(number))
        else:
            custom[_accelerator(name) or name] = _json_number(number)
    if custom:
        params["resources"] = shlex.quote(compact(custom))
    if group.labels:
        params["labels"] = ",".join(f"{key}={value}" for key, value in sorted(group.labels.items()))
    return params


def _own_flag(resource: str) -> str | None:
    """The flag of a resource that has one. The others go into `--resources`."""
    if quantity.is_gpu(resource):
        return "num-gpus"
    return {"cpu": "num-cpus", "memory": "memory"}.get(resource)


def _accelerator(resource: str) -> str | None:
    """Ray's name for a resource of Kubernetes. Ascend's `-memory` and `-core` are shares of a device, not devices."""
    is_npu = re.fullmatch(r"huawei\.com/(npu|ascend.*(?<!-memory)(?<!-core))", resource.lower())
    return "NPU" if is_npu else _ACCELERATORS.get(resource)


def _with_accelerator(written: str | None, container: Json) -> dict[str, str]:
    """The flag `resources` with the container's accelerator, unless the user's flag has one or cannot be read."""
    accelerator = _first_accelerator(container)
    if not accelerator:
        return {}
    custom = read_resources(written or "{}")
    if custom is None or any(name in custom for name in (*_ACCELERATORS.values(), "NPU")):
        return {}
    return {"resources": shlex.quote(compact(custom | accelerator))}


def _first_accelerator(container: Json) -> Json:
    for resource, number in sorted(quantity.of_container(container, "limits").items()):
        name = _accelerator(resource)
        if name and number:
            return {name: _json_number(number)}
    return {}


def read_resources(written: str) -> Json | None:
    """The JSON object in a `resources` flag, however it is quoted for the shell."""
    for unquote in (_without_outer_quotes, _as_a_shell_reads):
        try:
            resources = json.loads(unquote(written))
        except (ValueError, RecursionError):
            continue
        return resources if isinstance(resources, dict) else None
    return None


def _without_outer_quotes(text: str) -> str:
    return text.strip("'\"`")


def _as_a_shell_reads(text: str) -> str:
    return " ".join(shlex.split(text))


def _json_number(number: Decimal) -> float:
    return int(number) if number == int(number) else float(number)
