"""Structural schemas of Kubernetes' own types, derived from its Python client, and a check of values against them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from kubernetes import client

from metaray.kube import quantity
from metaray.kube.json import Json

Path = tuple[str | int, ...]

INT_OR_STRING: Json = {"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": True}
QUANTITY: Json = {**INT_OR_STRING, "pattern": quantity.PATTERN}
OPEN: Json = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
TIME: Json = {"type": "string", "format": "date-time"}

_SCALARS: dict[str, Json] = {
    "str": {"type": "string"},
    "int": {"type": "integer"},
    "bool": {"type": "boolean"},
    "datetime": TIME,
    "object": INT_OR_STRING,
}
_QUANTITIES: Json = {"type": "object", "additionalProperties": QUANTITY}
# The client types a quantity as a string, but `cpu: 1` is valid.
_QUANTITY_FIELDS = {
    **dict.fromkeys(("limits", "requests", "overhead"), _QUANTITIES),
    **dict.fromkeys(("sizeLimit", "divisor"), QUANTITY),
}
_EMBEDDED_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}


@cache
def schema_of(type_name: str) -> Json:
    """The schema of a type as the client spells it, such as `V1Service` or `List[V1EnvVar]`."""
    if type_name in _SCALARS:
        return _SCALARS[type_name]
    if match := re.fullmatch(r"List\[(.+)]", type_name):
        return {"type": "array", "items": schema_of(match[1])}
    if match := re.fullmatch(r"Dict\[str, (.+)]", type_name):
        return {"type": "object", "additionalProperties": schema_of(match[1])}
    model = getattr(client, type_name)
    properties = {
        key: _QUANTITY_FIELDS.get(key) or schema_of(model.openapi_types[attribute])
        for attribute, key in model.attribute_map.items()
        if type_name != "V1ObjectMeta" or key in _EMBEDDED_METADATA
    }
    required = sorted(
        field.serialization_alias or name for name, field in model.model_fields.items() if field.is_required()
    )
    schema: Json = {"type": "object", "properties": properties}
    if required:
        schema["required"] = required
    return schema


def breaches(value: Any, schema: Json, *, strict: bool, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Where and how a value departs from a schema. `strict` is as strict as kubectl, on misspelt fields too."""
    if "type" not in schema and "anyOf" not in schema:
        return
    if strict and isinstance(value, float) and schema.get("x-kubernetes-int-or-string"):
        yield path, f'must be a whole number or text; write "{value}" in quotes'
    elif problem := _own_breach(value, schema):
        yield path, problem
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from breaches(item, schema["items"], strict=strict, path=(*path, index))
    elif isinstance(value, dict):
        properties = schema.get("properties", {})
        for key in schema.get("required", ()):
            if key not in value and "default" not in properties[key]:
                yield (*path, key), "is required"
        for key, item in value.items():
            if inner := properties.get(key) or schema.get("additionalProperties"):
                yield from breaches(item, inner, strict=strict, path=(*path, key))
            elif strict and properties:
                yield (*path, key), "is not a known field"


def _own_breach(value: Any, schema: Json) -> str | None:
    if schema.get("pattern") == quantity.PATTERN:
        return None if quantity.parse(value) is not None else "must be a quantity, such as 2, 500m or 4Gi"
    types = [option["type"] for option in schema.get("anyOf", [schema])]
    if not any(type(value) in _PYTHON_TYPES[name] for name in types):
        return f"must be of type {' or '.join(types)}"
    if "enum" in schema and value not in schema["enum"]:
        return f"must be one of {', '.join(schema['enum'])}"
    return None


def dotted(path: Path) -> str:
    """A path as users write it: `spec.workerGroupSpecs[0].replicas`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
