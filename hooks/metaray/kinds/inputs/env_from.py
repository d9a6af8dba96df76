"""`envFrom`: variables from ConfigMaps and Secrets. A helper mounts them, and sends them to Ray.

They are files to the helper, so that a `PYTHONPATH` or an `HTTP_PROXY` that is meant for Ray does not steer it.
"""

import re
from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.kube import containers, kinds, names
from metaray.kube.json import Json, pick
from metaray.kube.kinds import Kind

_PATH = "/var/run/metaray/env"
_REFERENCES = {"configMapRef": (kinds.CONFIG_MAP, "configMap"), "secretRef": (kinds.SECRET, "secret")}
"""Each with its kind, and its key in a projected volume."""
_PREFIX = re.compile(r"[-._a-zA-Z0-9]*")


def mount(sources: list[Json], pod_spec: Json, container: Json) -> Json:
    """Returns what the helper's program has to be told."""
    mounted = []
    for index, source in enumerate(sources):
        key = _key_of(source)
        projection = {_REFERENCES[key][1]: pick(source[key], "name", "optional")}
        volume = {"name": f"metaray-env-{index}", "projected": {"sources": [projection]}}
        containers.mount(pod_spec, container, volume, f"{_PATH}/{index}", readOnly=True)
        mounted.append({"path": f"{_PATH}/{index}", "prefix": source.get("prefix", "")})
    return {"variables": mounted} if mounted else {}


def named_by(source: Json) -> tuple[Kind, str]:
    key = _key_of(source)
    return _REFERENCES[key][0], source[key]["name"]


def is_optional(source: Json) -> bool:
    return bool(source[_key_of(source)].get("optional"))


def problems(sources: list[Json]) -> Iterator[Problem]:
    for index, source in enumerate(sources):
        if not _PREFIX.fullmatch(source.get("prefix", "")):
            yield Problem(("envFrom", index, "prefix"), "may have only letters, digits, '_', '-' and '.'")
        keys = [key for key in _REFERENCES if key in source]
        if len(keys) != 1:
            yield Problem(("envFrom", index), "must set exactly one of configMapRef and secretRef")
        elif not names.is_dns_subdomain(source[keys[0]].get("name", "")):
            yield Problem(("envFrom", index, keys[0], "name"), "must be the name of an object in the same namespace")


def _key_of(source: Json) -> str:
    """For a valid source."""
    return "secretRef" if "secretRef" in source else "configMapRef"
