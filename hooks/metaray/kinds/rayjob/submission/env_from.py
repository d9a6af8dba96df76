"""`envFrom`: the job's variables, from ConfigMaps and Secrets. The submitter mounts them, and sends them to Ray.

They are files to the submitter, so that a `PYTHONPATH` or an `HTTP_PROXY` which is meant for the job does not steer it.
"""

import base64
import json
import re
from collections.abc import Iterator
from urllib.parse import quote

from metaray.api.base import Problem
from metaray.api.rayjob import RayJobSpec
from metaray.kinds.rayjob.submission import body
from metaray.kube import containers, kinds, names
from metaray.kube.json import Json, dig, pick
from metaray.kube.kinds import Kind
from metaray.reconcile.sync import Sync

_PATH = "/var/run/metaray/env"
_REFERENCES = {"configMapRef": (kinds.CONFIG_MAP, "configMap"), "secretRef": (kinds.SECRET, "secret")}
"""Each with its kind, and its key in a projected volume."""
_PREFIX = re.compile(r"[-._a-zA-Z0-9]*")
_HIDDEN_NAMES, _NOTHING = "metaray.io/hidden-variables", "${METARAY_NOTHING}"
_SHORTEST_WORD, _SHORTEST_PART = 4, 8


def mount(spec: RayJobSpec, pod_spec: Json, container: Json) -> Json:
    """Returns what the submitter's program has to be told."""
    sources = []
    for index, source in enumerate(spec.env_from):
        (key,) = source.keys() & _REFERENCES.keys()
        projection = {_REFERENCES[key][1]: pick(source[key], "name", "optional")}
        volume = {"name": f"metaray-env-{index}", "projected": {"sources": [projection]}}
        containers.mount(pod_spec, container, volume, f"{_PATH}/{index}", readOnly=True)
        sources.append({"path": f"{_PATH}/{index}", "prefix": source.get("prefix", "")})
    return {"variables": sources} if sources else {}


def required(spec: RayJobSpec) -> Iterator[tuple[Kind, str]]:
    for source in spec.env_from:
        for key, (kind, _) in _REFERENCES.items():
            if key in source and not source[key].get("optional"):
                yield kind, source[key]["name"]


def problems(spec: RayJobSpec) -> Iterator[Problem]:
    if not spec.env_from:
        return
    if not isinstance(dig(body.of_spec(spec), "runtime_env", "env_vars") or {}, dict):
        yield Problem(("runtimeEnvYAML",), "env_vars must be a mapping")
    for index, source in enumerate(spec.env_from):
        if not _PREFIX.fullmatch(source.get("prefix", "")):
            yield Problem(("envFrom", index, "prefix"), "may have only letters, digits, '_', '-' and '.'")
        keys = [key for key in _REFERENCES if key in source]
        if len(keys) != 1:
            yield Problem(("envFrom", index), "must set exactly one of configMapRef and secretRef")
        elif not all(map(names.is_dns_1123, source[keys[0]].get("name", "").split("."))):
            yield Problem(("envFrom", index, keys[0], "name"), "must be the name of an object in the job's namespace")


def hidden(job: Json, text: str) -> str:
    """Ray's or the driver's words, with a name in place of each value. `agents/hiding.py` does the same.

    `job` is Ray's record of the job. It has the values as they were sent, whatever has become of their Secret since.
    """
    variables = {
        name: dig(job, "runtime_env", "env_vars", name)
        for name in str(dig(job, "metadata", _HIDDEN_NAMES) or "").split()
    }
    return _without_values(variables, text)


def hidden_without_ray(sync: Sync, spec: RayJobSpec, text: str) -> str:
    """The same for when Ray is gone, with the values that the job's Secrets have now."""
    variables = {}
    for source in spec.env_from:
        name = dig(source, "secretRef", "name")
        secret = sync.get(kinds.SECRET, name) if name else None
        for key, encoded in (dig(secret, "data") or {}).items():
            variables[source.get("prefix", "") + key] = base64.b64decode(encoded).decode(errors="replace")
    return _without_values(variables, text)


def _without_values(variables: Json, text: str) -> str:
    found = {form: name for name, value in variables.items() for form in _forms(str(value or "")) if form in text}
    if not found:
        return text
    pattern = "|".join(_pattern(form) for form in sorted(found, key=len, reverse=True))
    return re.sub(pattern, lambda match: f"[hidden:{found[match[0]]}]", text)


def _forms(sent: str) -> set[str]:
    """A value and each of its lines, as they are and as programs quote them."""
    values = {sent, sent.replace(_NOTHING, "")}
    parts = {part.strip() for value in values for part in (value, *value.splitlines())}
    parts = {part for part in parts if len(part) >= _SHORTEST_WORD}
    return {
        form
        for part in parts
        for form in (part, json.dumps(part)[1:-1], repr(part)[1:-1], quote(part, safe="", errors="replace"))
    }


def _pattern(form: str) -> str:
    """A short value, such as `test`, counts only as a word of its own."""
    if len(form) >= _SHORTEST_PART:
        return re.escape(form)
    return rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
