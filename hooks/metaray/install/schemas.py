"""From a model to the structural schema that a CRD needs."""

import inspect
from datetime import datetime
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from metaray.api.base import Crd, Kube, Model, Stored
from metaray.kube.json import Json
from metaray.kube.schema import TIME

_SCALARS: dict[Any, Json] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    datetime: TIME,
}


def schema_of(model: type[Model]) -> Json:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    schema: Json = {"type": "object", "properties": {key: _of_field(field) for key, field in fields.items()}}
    if required := [key for key, field in fields.items() if field.is_required()]:
        schema["required"] = required
    if model.rules:
        schema["x-kubernetes-validations"] = [{"rule": rule, "message": text} for rule, text in model.rules.items()]
    return schema


def _of_field(field: FieldInfo) -> Json:
    description = " ".join(inspect.cleandoc(field.description or "").split())
    default = {"default": field.default} if Stored in field.metadata else {}
    return {"description": description, **_of_type(field.annotation, field.metadata), **default}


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
