"""Decoders that keep only the fields of a model. Pydantic would build all of a pod before it picks those."""

from functools import cache
from typing import Any, TypedDict, get_args, get_origin

import msgspec
from pydantic import BaseModel


@cache
def decoder(model: type[BaseModel]) -> msgspec.json.Decoder[Any]:
    """It yields plain JSON, which the model has yet to check."""
    return msgspec.json.Decoder(_shape(model))


def _shape(annotation: Any) -> Any:
    if get_origin(annotation) is list:
        return list[_shape(*get_args(annotation))]  # type: ignore[misc]
    if not isinstance(annotation, type) or get_origin(annotation) or not issubclass(annotation, BaseModel):
        return Any
    fields = {
        key: _shape(field.annotation)
        for name, field in annotation.model_fields.items()
        for key in (name, field.alias or name)
    }
    return TypedDict(annotation.__name__, fields, total=False)  # type: ignore[operator]
