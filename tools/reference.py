"""The field reference and the table of settings, as Markdown."""

import json
from collections.abc import Iterator
from typing import Any, get_args

from metaray.api.base import Condition, Model
from metaray.cli.configuration import variables
from metaray.install import crds
from metaray.install.schemas import schema_of
from metaray.kube.json import Json
from metaray.settings import Settings


def fields_page() -> str:
    """One table for each kind's spec and status. A model that has a table is linked wherever else it stands."""
    tables = {
        model: f"{definition.kind.name} {part}"
        for definition in crds.RAY
        for part, model in (("spec", definition.spec), ("status", definition.status))
    } | {Condition: "Condition"}
    lines = ["# Field reference", "", "A default that is listed is written into the stored object."]
    for model, title in tables.items():
        lines += ["", f"## {title}", "", "| Field | Type | Default | Meaning |", "|---|---|---|---|"]
        lines += _rows(model, "", tables)
    return "\n".join(lines) + "\n"


def settings_table() -> str:
    lines = ["| Setting | Variable | Default | Meaning |", "|---|---|---|---|"]
    for field in Settings.model_fields.values():
        variable = f"`{name}`" if (name := variables().get(field.alias or "")) else ""
        lines.append(f"| `{field.alias}` | {variable} | `{json.dumps(field.default)}` | {field.description} |")
    return "\n".join(lines)


def _rows(model: type[Model], prefix: str, tables: dict[type[Model], str]) -> Iterator[str]:
    whole = schema_of(model)
    for name, field in model.model_fields.items():
        key = field.alias or name
        schema, inner = whole["properties"][key], _model_in(field.annotation)
        title = tables.get(inner) if inner else None
        type_name = f"[{title}](#{title.lower().replace(' ', '-')})" if title else _type_name(schema, bool(inner))
        default = "required" if field.is_required() else f"`{schema['default']}`" if "default" in schema else ""
        path = prefix + key + ("[]" if schema.get("type") == "array" else "")
        yield f"| `{path}` | {type_name} | {default} | {schema['description']} |"
        if inner and not title:
            yield from _rows(inner, path + (".*." if "additionalProperties" in schema else "."), tables)


def _model_in(annotation: Any) -> type[Model] | None:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _type_name(schema: Json, is_ours: bool) -> str:
    schema = schema.get("items", schema)
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "additionalProperties" in schema:
        return "map"
    if "properties" in schema and not is_ours:
        return "Kubernetes type"
    return "time" if schema.get("format") == "date-time" else str(schema.get("type", "quantity"))
