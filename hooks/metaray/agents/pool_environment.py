"""Gives a job the runtime environment that its pool has built.

Ray keeps an installation under a hash of the `pip` or `uv` field as it is written, with its order and its comments. So
a job that asks for the pool's packages in other words is sent with the pool's words.
"""

from __future__ import annotations

import re
from typing import Any

IMAGE_FIELDS = ("container", "image_uri")
PACKAGE_FIELDS = ("pip", "uv", "conda", "py_executable", *IMAGE_FIELDS)
COMMENT = re.compile(r"(^|\s)#.*")
PROJECT = re.compile(r"([A-Za-z0-9][\w.-]*)\s*([\[<>=!~;@].*)?")


def over_pools(own: dict[str, Any], pools: dict[str, Any]) -> dict[str, Any]:
    """A job's own field replaces the pool's, as a task's does a job's in Ray. Variables are merged by name."""
    own = {field: value for field, value in own.items() if value is not None}
    if has_other_packages(own, pools):
        pools = without_packages(pools)
    else:
        own = without_packages(own)
    merged = {**pools, **own}
    if pools.get("env_vars") and isinstance(own.get("env_vars"), dict):
        merged["env_vars"] = {**pools["env_vars"], **own["env_vars"]}
    if any(field in merged for field in IMAGE_FIELDS):  # Ray allows little beside an image
        return {field: value for field, value in merged.items() if field in (*own, *IMAGE_FIELDS, "env_vars", "config")}
    return merged


def has_other_packages(own: dict[str, Any], pools: dict[str, Any]) -> bool:
    asked, built = packages_of(own), packages_of(pools)
    if not asked or asked == built:
        return False
    lines, options = listed(asked)
    built_lines, built_options = listed(built)
    has_other_options = any(value != built_options.get(name, False) for name, value in options.items())
    return not lines or lines != built_lines or has_other_options


def packages_of(env: dict[str, Any]) -> dict[str, Any]:
    return {field: env[field] for field in PACKAGE_FIELDS if env.get(field) is not None}


def without_packages(env: dict[str, Any]) -> dict[str, Any]:
    return {field: value for field, value in env.items() if field not in PACKAGE_FIELDS}


def listed(packages: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
    """The requirements in one spelling and order, and the installer's options. Only pip and uv have such a list."""
    if list(packages) not in (["pip"], ["uv"]):
        return [], {}
    (value,) = packages.values()
    options = dict(value) if isinstance(value, dict) else {"packages": value}
    written = options.pop("packages", None)
    if not isinstance(written, list):
        return [], {}
    lines = [line for line in dict.fromkeys(spelled(str(line)) for line in written) if line]
    return sorted(lines, key=lambda line: line.split()[0]), options  # of an option's values, the last may count


def spelled(line: str) -> str:
    line = " ".join(COMMENT.sub("", line).split())
    if line.startswith("-"):
        return re.sub(r"^(--[\w-]+)=", r"\1 ", line)
    project = PROJECT.fullmatch(line)
    if not project or project[1].endswith((".whl", ".zip", ".gz")):
        return line
    return re.sub(r"[-_.]+", "-", project[1]).lower() + (project[2] or "").replace(" ", "")
