"""The ports that Ray's own processes listen on, which `rayStartParams` can move."""

import re
from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.raycluster import GroupSpec

GCS, CLIENT, DASHBOARD = "port", "ray-client-server-port", "dashboard-port"
METRICS, AGENT = "metrics-export-port", "dashboard-agent-listen-port"
DEFAULTS = {GCS: 6379, CLIENT: 10001, DASHBOARD: 8265, METRICS: 8080, AGENT: 52365}


def of(group: GroupSpec, parameter: str) -> int:
    """The default stands in for a value that only the pod's shell can read."""
    text = group.ray_start_params.get(parameter, "")
    is_port = re.fullmatch(r"[0-9]{1,5}", text) and 0 < int(text) < 2**16
    return int(text) if is_port else DEFAULTS[parameter]


def by_parameter(group: GroupSpec) -> dict[str, int]:
    return {parameter: of(group, parameter) for parameter in (DEFAULTS if group.is_head else (METRICS, AGENT))}


def from_outside(head: GroupSpec, parameter: str) -> int:
    """Where other pods reach a process. A sidecar may have taken its usual port, to check the callers."""
    usual = DEFAULTS[parameter]
    is_hidden = parameter == DASHBOARD and head.ray_start_params.get("dashboard-host") in ("127.0.0.1", "localhost")
    return usual if is_hidden or usual in of_sidecars(head) else of(head, parameter)


def of_sidecars(group: GroupSpec) -> set[int]:
    others = [*group.containers[1:], *group.pod_spec.get("initContainers", [])]
    return {port["containerPort"] for container in others for port in container.get("ports", [])}


def dashboard_flaws(head: GroupSpec) -> Iterator[Problem]:
    """A port named `dashboard` on which nothing listens. With a sidecar or a command of the user's, something may."""
    ray, port = head.ray_container, from_outside(head, DASHBOARD)
    is_computed = "$" in head.ray_start_params.get(DASHBOARD, "")
    if len(head.containers) > 1 or of_sidecars(head) or ray.get("command") or ray.get("args") or is_computed:
        return
    for index, declared in enumerate(ray.get("ports", [])):
        if declared.get("name") == "dashboard" and declared["containerPort"] != port:
            field = ("template", "spec", "containers", 0, "ports", index, "containerPort")
            why = f"Ray's dashboard listens on {port}. Set {DASHBOARD} in rayStartParams to the same port"
            yield Problem(field, f"is {declared['containerPort']}, but {why}")
