"""A RayCluster as the child of a job or a service.

Metacontroller merges the lists of a child that it updates by a key such as `name`, and turns entries of one key into
copies of the last. It does so at every sync, in all but the worker groups. So such entries are folded first.
"""

import re
from copy import deepcopy

from metaray.api.raycluster import RayClusterSpec
from metaray.kinds.raycluster.features import fault_tolerance
from metaray.kinds.raycluster.services import is_rays_port
from metaray.kube import kinds
from metaray.kube.containers import REFERENCE
from metaray.kube.json import Json, dig
from metaray.reconcile import spec_annotation


def manifest(name: str, labels: dict[str, str], annotations: dict[str, str], written: Json) -> Json:
    spec = deepcopy(written)
    head = spec["headGroupSpec"]
    pod = head["template"].get("spec", {})
    options = [spec.get("autoscalerOptions"), dig(spec, "historyServerOptions", "collectorOptions")]
    for container in (*pod.get("containers", []), *pod.get("initContainers", []), *filter(None, options)):
        if "env" in container:
            container["env"] = _distinct_variables(container["env"])
        if "ports" in container:
            container["ports"] = _distinct_ports(container["ports"], "containerPort")
    if ports := dig(head, "headService", "spec", "ports"):
        head["headService"]["spec"]["ports"] = _distinct_ports(ports, "port")
    if "hostAliases" in pod:
        pod["hostAliases"] = _distinct_aliases(pod["hostAliases"])
    annotations = dict(annotations)
    fault_tolerance.give_own_prefix(name, annotations, spec)
    annotations |= spec_annotation.for_child(RayClusterSpec, spec)
    return kinds.RAY_CLUSTER.new(name, labels, annotations, spec=spec)


def _distinct_variables(env: list[Json]) -> list[Json]:
    """The last variable of a name counts. An earlier one stays under another name if `$(NAME)` reads it meanwhile."""
    last = {entry["name"]: index for index, entry in enumerate(env)}
    current: dict[str, str] = {}
    used, result = set(), []

    def renamed(match: re.Match[str]) -> str:
        used.add(current.get(match[1], ""))
        return f"$({current[match[1]]})" if match[1] in current else match[0]

    for index, entry in enumerate(env):
        copy, name = dict(entry), entry["name"]
        if "value" in entry:
            copy["value"] = REFERENCE.sub(renamed, entry["value"])
        current[name] = name if last[name] == index else f"{name}__{index}"
        result.append(copy | {"name": current[name]})
    return [entry for entry in result if entry["name"] in last or entry["name"] in used]


def _distinct_ports(ports: list[Json], number: str) -> list[Json]:
    """One port of each number: that which Ray's Services need, or else the first."""
    kept: dict[int, Json] = {}
    for port in sorted(ports, key=lambda port: not is_rays_port(port.get("name", ""))):
        kept.setdefault(port[number], port)
    return [port for port in ports if kept[port[number]] is port]


def _distinct_aliases(aliases: list[Json]) -> list[Json]:
    hostnames: dict[str, list[str]] = {}
    for alias in aliases:
        hostnames.setdefault(alias["ip"], []).extend(alias.get("hostnames", []))
    if len(hostnames) == len(aliases):
        return aliases
    return [{"ip": ip, "hostnames": names} for ip, names in hostnames.items()]
