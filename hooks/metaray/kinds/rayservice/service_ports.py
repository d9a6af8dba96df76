"""The ports of the serve Service. Each leads to where the selected cluster listens, whatever the spec says by now."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.rayservice import RayServiceSpec
from metaray.kinds.raycluster import ray_ports, services
from metaray.kinds.raycluster.raycluster import HTTP, HTTP_PORT, Cluster
from metaray.kinds.rayservice import ports
from metaray.kube.json import Json, dig, json_object

Offered = dict[str, list[int]]
"""The numbers under which the Service has offered each of Serve's ports, the oldest first."""


def offered(spec: RayServiceSpec, cluster: Cluster, annotation: str) -> Offered:
    """Those that we chose, and not the user. An earlier number stays, since clients still call it."""
    targets, earlier = services.serve_ports(cluster), json_object(annotation)
    own = {port.get("name") for port in _written(spec)}
    if own and not services.declared_serve_ports(cluster):
        return {}
    found = {}
    for name, target in targets.items():
        if name not in own:
            others = set(targets.values()) - {target}
            kept = [number for number in _numbers(earlier.get(name)) if number not in others]
            found[name] = list(dict.fromkeys([*kept, target]))
    return found


def of(spec: RayServiceSpec, cluster: Cluster, numbers: Offered) -> list[Json]:
    """A port of the user's replaces the one of its name, or all if the head declares none of Serve's.

    A number never changes its name. Kubernetes finds a port's endpoints by that, and would have none for a moment.
    """
    targets = services.serve_ports(cluster)
    own = [_aimed(spec, port, targets) for port in _written(spec)]
    if own and not services.declared_serve_ports(cluster):
        return services.distinct_ports(own)
    found = [port for port in own if port.get("name") in targets]
    for name, every in numbers.items():
        for number in every:
            port = {"name": name if number == every[0] else f"{name}-{number}", "port": number}
            found.append(_leading_to(port, targets[name]))
    found += [{"name": f"port-{port['port']}", **port} for port in own if _target(port) in targets.values()]
    return services.distinct_ports(sorted(found, key=lambda port: port["name"] != HTTP))


def flaws(spec: RayServiceSpec) -> Iterator[Problem]:
    named = ports.named(spec)
    for index, port in enumerate(_written(spec)):
        name, target = _meant(spec, port), port.get("targetPort")
        if name and target and target not in (name, named[name]):
            field = ("spec", "serveService", "spec", "ports", index, "targetPort")
            yield Problem(field, f"is {target}, but {ports.origin(spec, name)}")


def _written(spec: RayServiceSpec) -> list[Json]:
    return dig(spec.serve_service, "spec", "ports") or []


def _numbers(stored: object) -> list[int]:
    """Anyone may have edited the annotation."""
    every = stored if isinstance(stored, list) else []
    return [number for number in every if type(number) is int and 0 < number < 2**16]


def _target(port: Json) -> int | str:
    target: int | str = port.get("targetPort") or port["port"]
    return target


def _aimed(spec: RayServiceSpec, port: Json, targets: dict[str, int]) -> Json:
    name = _meant(spec, port)
    return _leading_to(port, targets[name]) if name and name in targets else port


def _leading_to(port: Json, target: int) -> Json:
    return port if _target(port) == target else port | {"targetPort": target}


def _meant(spec: RayServiceSpec, port: Json) -> str | None:
    """Which of Serve's ports one of the user's is for. It may be for a sidecar instead."""
    named, target, head = ports.named(spec), _target(port), spec.ray_cluster_config.head_group_spec
    for name, number in named.items():
        if target in (name, number):
            return name
    declared = {each["containerPort"] for each in head.ray_container.get("ports", [])} | ray_ports.of_sidecars(head)
    if isinstance(target, str) or target in declared:
        return None
    if port.get("name") in named and (len(head.containers) == 1 or not port.get("targetPort")):
        return str(port["name"])
    return HTTP if target == HTTP_PORT else None
