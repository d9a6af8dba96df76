"""The ports of Serve's proxies, as the Serve config and the containers name them, and where those disagree."""

from collections.abc import Iterator
from typing import NamedTuple

from metaray.api.base import Problem
from metaray.api.raycluster import RayClusterSpec
from metaray.api.rayservice import RayServiceSpec
from metaray.kinds.raycluster import ray_ports
from metaray.kinds.raycluster.raycluster import GRPC, GRPC_PORT, HTTP, HTTP_PORT
from metaray.kinds.rayservice import serve_config
from metaray.kube.json import Json, dig
from metaray.kube.schema import Path
from metaray.protocol.objects import whole_number

_SECTIONS = {HTTP: "http_options", GRPC: "grpc_options"}
_DEFAULTS = {HTTP: HTTP_PORT, GRPC: GRPC_PORT}
_CONFIG, _CLUSTER = ("spec", "serveConfigV2"), ("spec", "rayClusterConfig")


class _Declared(NamedTuple):
    path: Path
    name: str
    port: int


def named(spec: RayServiceSpec) -> dict[str, int]:
    """By the name of the port: the config's, or else the one that a Ray container declares, or else Ray's default."""
    config = _config(spec)
    declared = {each.name: each.port for each in reversed(list(_declared(spec.ray_cluster_config)))}
    found = _DEFAULTS | declared | written(config)
    return found if has_grpc(config) else {HTTP: found[HTTP]}


def written(config: Json) -> dict[str, int]:
    """Those in a config, or in Serve's answer, which has the same form."""
    found = {name: whole_number(str(dig(config, section, "port"))) for name, section in _SECTIONS.items()}
    return {name: port for name, port in found.items() if port and port < 2**16}


def has_grpc(config: Json) -> bool:
    return bool(dig(config, "grpc_options", "grpc_servicer_functions")) and dig(config, "grpc_options", "port") != 0


def told_to_serve(spec: RayServiceSpec, config: Json) -> Json:
    """The config with the ports that only the containers name."""
    added = {}
    for name, port in named(spec).items():
        options = config.get(_SECTIONS[name]) or {}
        if port != _DEFAULTS[name] and isinstance(options, dict) and "port" not in options:
            added[_SECTIONS[name]] = options | {"port": port}
    return serve_config.with_options(config, added) if added else config


def flaws(spec: RayServiceSpec) -> Iterator[Problem]:
    yield from _of_config(_config(spec))
    ports = named(spec)
    if ports[HTTP] == ports.get(GRPC):
        yield Problem(_CONFIG, f"http_options.port and grpc_options.port are both {ports[HTTP]}")
    for each in _declared(spec.ray_cluster_config):
        if ports.get(each.name, each.port) != each.port:
            yield Problem(each.path, f"is {each.port}, but {origin(spec, each.name)}")
    for name, port in ports.items():
        if parameter := _taken_by_ray(spec.ray_cluster_config, port):
            instead = f"Choose another port, or set {parameter} in rayStartParams"
            yield Problem(_CONFIG, f"{origin(spec, name)}, which Ray itself listens on. {instead}")
    head = spec.ray_cluster_config.head_group_spec
    yield from (problem.under(*_CLUSTER, "headGroupSpec") for problem in ray_ports.dashboard_flaws(head))


def origin(spec: RayServiceSpec, name: str) -> str:
    """Where one of Serve's ports comes from, in words."""
    port = named(spec)[name]
    if name in written(_config(spec)):
        return f"{_SECTIONS[name]}.port of the Serve config is {port}"
    if any(each.name == name for each in _declared(spec.ray_cluster_config)):
        return f"the first container port named {name} is {port}"
    return f"{_SECTIONS[name]}.port of the Serve config is {port} by default"


def _config(spec: RayServiceSpec) -> Json:
    config = serve_config.read(spec.serve_config_v2)
    return {} if isinstance(config, Problem) else config


def _declared(cluster: RayClusterSpec) -> Iterator[_Declared]:
    for path, group in cluster.groups_by_path:
        for index, port in enumerate(group.ray_container.get("ports", [])):
            if port.get("name") in _SECTIONS:
                field = (*_CLUSTER, *path, "template", "spec", "containers", 0, "ports", index, "containerPort")
                yield _Declared(field, port["name"], port["containerPort"])


def _of_config(config: Json) -> Iterator[Problem]:
    for name, section in _SECTIONS.items():
        options = config.get(section, {})
        if not isinstance(options, dict):
            yield Problem(_CONFIG, f"{section} must be a mapping")
        elif "port" in options and name not in written(config) and (name == HTTP or has_grpc(config)):
            yield Problem(_CONFIG, f"{section}.port must be a whole number from 1 to 65535")


def _taken_by_ray(cluster: RayClusterSpec, port: int) -> str | None:
    for group in cluster.groups:
        for parameter, taken in ray_ports.by_parameter(group).items():
            if taken == port:
                return parameter
    return None
