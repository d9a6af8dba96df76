"""Reading and editing the containers of a pod template."""

import re

from metaray.kube.json import Json

REFERENCE = re.compile(r"\$\$|\$\(([^)]+)\)")
"""What the kubelet expands in a variable's value: `$$`, or `$(NAME)` with the name as its group."""


def literal(text: str) -> str:
    """Text for a command or an env value, in which the kubelet will expand no `$(NAME)`."""
    return text.replace("$", "$$")


def variable(name: str, value: object) -> Json:
    return {"name": name, "value": str(value)}


def field_variable(name: str, field_path: str) -> Json:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": field_path}}}


def label_variable(name: str, label: str) -> Json:
    return field_variable(name, f"metadata.labels['{label}']")


def named(items: list[Json], name: str) -> Json | None:
    """The last item of a name, which among variables is the one that counts."""
    return next((item for item in reversed(items) if item.get("name") == name), None)


def value_of(env: list[Json], name: str) -> str:
    """A variable's literal value, which is empty if it has none or is not there."""
    entry = named(env, name) or {}
    value: str = entry.get("value", "")
    return value


def main_container(pod_spec: Json, name: str) -> Json:
    """The container that we put first, in a live object. A mesh may have put its own before it."""
    found: list[Json] = pod_spec.get("containers") or [{}]
    return named(found, name) or found[0]


def env_entry(container: Json, name: str) -> Json | None:
    return named(container.get("env", []), name)


def append(holder: Json, key: str, *items: Json) -> None:
    if items:
        holder[key] = [*holder.get(key, []), *items]


def append_absent(holder: Json, key: str, *items: Json) -> None:
    """Appends each item whose name the list lacks."""
    for item in items:
        if not named(holder.get(key, []), item.get("name", "")):
            append(holder, key, item)


def mount_at(container: Json, path: str) -> Json | None:
    return next((m for m in container.get("volumeMounts", []) if m.get("mountPath", "").rstrip("/") == path), None)


def mount(pod_spec: Json, container: Json, volume: Json, path: str, **options: object) -> None:
    """Mounts a volume unless the path is taken. A volume of the same name in the pod is used as it is."""
    if not mount_at(container, path):
        append_absent(pod_spec, "volumes", volume)
        append(container, "volumeMounts", {"name": volume["name"], "mountPath": path, **options})


def resources(requests: tuple[str, str], limits: tuple[str, str] | None = None) -> Json:
    """Requests and limits from (CPU, memory) pairs. Without limits, they equal the requests."""
    sides = {"requests": requests, "limits": limits or requests}
    return {side: {"cpu": cpu, "memory": memory} for side, (cpu, memory) in sides.items()}


def python(shell: list[str], program: str, *arguments: str) -> list[str]:
    """A command that runs a Python program with the image's interpreter. Neither kubelet nor shell reads its text."""
    launch = 'exec "`command -v python || command -v python3 || echo python`" -c "$0" "$@"'
    return [*shell, launch, *map(literal, (program, *arguments))]
