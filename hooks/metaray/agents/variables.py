"""`envFrom`: variables for a job or a service, from ConfigMaps and Secrets that are mounted as files."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from metaray.agents.hiding import HIDDEN_NAMES, NOTHING

MAX_VARIABLE_BYTES = 100_000
"""Ray hands all of them to each process in one argument, and Linux allows 128 KiB for that."""
MAX_ENVIRONMENT_BYTES = 120_000
"""The same for the whole runtime environment, which travels in one variable."""
READ_BY_INSTALLERS = re.compile(r"(PIP|UV)_.*|.*_PROXY", re.IGNORECASE)


def read_variables(sources: list[dict[str, str]]) -> dict[str, str]:
    """A later source wins, as in a container's `envFrom`."""
    files = {
        source["prefix"] + file.name: file
        for source in sources
        for file in sorted(Path(source["path"]).iterdir())
        if not file.name.startswith("..")  # the kubelet's own
    }
    variables = {name: file.read_bytes().decode(errors="surrogateescape") for name, file in files.items()}
    check_variables(variables)
    return variables


def check_variables(variables: dict[str, str]) -> None:
    """Ray would take the job, and try to start its driver for a quarter of an hour."""
    for name, value in variables.items():
        if re.search("[\0\ud800-\udfff]", value):
            raise ValueError(f"the value of {name} must be UTF-8 text, with no NUL")
    sizes = {name: len(json.dumps({name: as_text_to_ray(value)})) for name, value in variables.items()}
    if sum(sizes.values()) > MAX_VARIABLE_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise ValueError(f"{largest} takes the variables past the limit of {MAX_VARIABLE_BYTES:,} bytes")


def check_environment(environment: object) -> None:
    if len(json.dumps(environment)) > MAX_ENVIRONMENT_BYTES:
        raise ValueError(f"its requirements and variables are over the limit of {MAX_ENVIRONMENT_BYTES:,} bytes")


def with_variables(job: dict[str, Any], variables: dict[str, str]) -> dict[str, Any]:
    if not variables:
        return job
    env = job.get("runtime_env", {})
    sent = {name: value if is_read_as_sent(env, name) else as_text_to_ray(value) for name, value in variables.items()}
    return {
        **job,
        "runtime_env": {**env, "env_vars": {**(env.get("env_vars") or {}), **sent}},
        "metadata": {**job.get("metadata", {}), HIDDEN_NAMES: " ".join(variables)},
    }


def as_text_to_ray(value: str) -> str:
    """Ray expands `$NAME` and `${NAME}`, and has no escape. But it then drops each unset `${NAME}`, in one pass."""
    return re.sub(r"\$(?=[\w{])", "$" + NOTHING, value)


def is_read_as_sent(env: dict[str, Any], name: str) -> bool:
    """Ray expands nothing in what it gives to a container, or to pip and uv."""
    if env.get("container") or env.get("image_uri"):
        return True
    requirements = env.get("pip") or env.get("uv")
    if not requirements:
        return False
    return bool(READ_BY_INSTALLERS.fullmatch(name)) or "${" + name + "}" in json.dumps(requirements)
