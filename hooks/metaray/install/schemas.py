"""From a model to the structural schema that a CRD needs."""

import inspect
from datetime import datetime
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from metaray.api.base import Abridged, Crd, Kube, Model, Stored
from metaray.kube.json import Json
from metaray.kube.schema import TIME

_SCALARS: dict[Any, Json] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    datetime: TIME,
}
_OUTLINE = ("metadata", "spec", "containers")
_ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
_CONSTRAINTS = (
    *("required", "default", "enum", "pattern", "minimum", "maximum", "minItems"),
    *("x-kubernetes-validations", "x-kubernetes-list-type", "x-kubernetes-list-map-keys"),
)


def schema_of(model: type[Model]) -> Json:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    schema: Json = {"type": "object", "properties": {key: _of_field(field) for key, field in fields.items()}}
    if required := [key for key, field in fields.items() if field.is_required()]:
        schema["required"] = required
    if model.rules:
        schema["x-kubernetes-validations"] = [{"rule": rule, "message": text} for rule, text in model.rules.items()]
    return schema


def abridged(schema: Json, *, only_names: bool = False) -> Json:
    """A small copy that still refuses a misspelt field of ours, of a pod or of a container. Deeper objects are open.

    `kubectl apply` stores a CRD in an annotation, which has no room for a second full schema of a job.
    """
    if only_names and "description" in schema and schema.get("type") not in ("object", "array"):
        return _ANYTHING  # the hooks explain a wrong value
    dropped = ("description", *_CONSTRAINTS) if only_names else ("description",)
    short = {key: value for key, value in schema.items() if key not in dropped}
    for key in short.keys() & {"items", "additionalProperties"}:
        short[key] = abridged(short[key], only_names=only_names)
    if "properties" in short:
        short["properties"] = {
            key: abridged(inner, only_names=only_names) if _is_spelt_out(key, inner) else _ANYTHING
            for key, inner in short["properties"].items()
        }
    return short


def _is_spelt_out(key: str, schema: Json) -> bool:
    """Only the fields of our own models have a description."""
    return "description" in schema or key in _OUTLINE or schema.get("type") not in ("object", "array")


def _of_field(field: FieldInfo) -> Json:
    description = " ".join(inspect.cleandoc(field.description or "").split())
    schema = _of_type(field.annotation, field.metadata)
    if Abridged in field.metadata:
        schema = abridged(schema)
    if Stored in field.metadata:
        schema = schema | {"default": field.default}
    return {"description": description, **schema}


def _of_type(annotation: Any, markers: list[Any]) -> Json:
    keywords = {key: value for marker in markers if isinstance(marker, Crd) for key, value in marker.keywords.items()}
    if kube := next((marker for marker in markers if isinstance(marker, Kube)), None):
        return kube.schema | keywords
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _of_type(arguments[0], [*arguments[1:], *markers])
    if origin in (Union, UnionType):
        (only,) = (argument for argument in arguments if argument is not NoneType)
        return _of_type(only, markers)
    if origin is Literal:
        return {"type": "string", "enum": list(arguments), **keywords}
    if origin is list:
        return {"type": "array", "items": _of_type(arguments[0], []), **keywords}
    if origin is dict and arguments[1] is Any:
        return {"type": "object", **keywords}
    if origin is dict:
        return {"type": "object", "additionalProperties": _of_type(arguments[1], []), **keywords}
    return (_SCALARS.get(annotation) or schema_of(annotation)) | keywords
