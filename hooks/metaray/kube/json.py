"""Kubernetes objects as plain JSON."""

import hashlib
import json
from typing import Any

Json = dict[str, Any]


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None where the path breaks off."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def without_nulls(value: Any) -> Any:
    """A deep copy in which a null field is an absent one, as it is to the API server."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value


def present(**fields: Any) -> Json:
    """The fields that are neither null nor empty, which are those that the API server stores."""
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}


def pick(source: Json, *keys: str) -> Json:
    return {key: source[key] for key in keys if key in source}


def json_object(text: str) -> Json:
    """The object in a text that anyone may have edited, or an empty one."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def compact(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    """A short hash. Pods store it, so a change to its form would restart them."""
    return hashlib.sha256(compact(value).encode()).hexdigest()[:16]
