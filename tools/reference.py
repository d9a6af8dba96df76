"""The field reference, the command reference and the table of settings, as Markdown."""

import inspect
import json
from collections.abc import Iterator
from typing import Any, get_args

import click

from metaray.api.base import Condition, Model, ParentStatus, Timer
from metaray.api.cluster_options import NetworkRules
from metaray.api.rayjob import FileSource
from metaray.api.rayservice import ServingStatus
from metaray.cli.configuration import variables
from metaray.cli.main import main
from metaray.install import crds
from metaray.install.schemas import schema_of
from metaray.kube.json import Json
from metaray.settings import Settings

_FIELDS_INTRODUCTION = """\
Every field of the five kinds. `[]` marks a list, and `*` any key of a map. The API server writes a default in the
column Default into the stored object. A default that only the column Meaning gives is applied without being stored."""

_SHARED_TABLES: dict[type[Model], str] = {
    ParentStatus: "Shared status",
    Condition: "Condition",
    ServingStatus: "Serve cluster status",
    FileSource: "File source",
    NetworkRules: "Network rules",
    Timer: "Timer",
}

_COMMANDS_INTRODUCTION = """\
`metaray` runs your jobs and services, shows what they do, and runs the hooks. `run`, `rerun`, `stop`, `pool`,
`deploy` and `rollback` change objects through your kubectl, and so does `wait` when it notes a download in its job.
[Install](install.md#the-command) says how to get the command.

The exit code is 0 on success, 1 on a failure or a finding, and 2 on wrong usage. `-h` or `--help` after any command
prints its help, and `NO_COLOR=1` turns colour off."""


def fields_page() -> str:
    """One table for each kind's spec and status. A model that has a table is linked wherever else it is used."""
    tables = {
        model: f"{definition.kind.name} {part}"
        for definition in crds.RAY
        for part, model in (("spec", definition.spec), ("status", definition.status))
    } | _SHARED_TABLES
    lines = ["# Field reference", "", _FIELDS_INTRODUCTION]
    for model, title in tables.items():
        lines += ["", f"## {title}", ""]
        if note := _note_on_inherited_fields(model, tables):
            lines += [note, ""]
        lines += ["| Field | Type | Default | Meaning |", "|---|---|---|---|"]
        lines += _rows(model, "", tables)
    return "\n".join(lines) + "\n"


def commands() -> dict[str, click.Command]:
    """By the words that call each."""
    found: dict[str, click.Command] = {}
    for name, command in main.commands.items():
        if isinstance(command, click.Group):
            found |= {f"{name} {verb}": inner for verb, inner in command.commands.items()}
        else:
            found[name] = command
    return found


def commands_page() -> str:
    """An overview of the commands, then each one's usage, help and options."""
    lines = ["# Command reference", "", _COMMANDS_INTRODUCTION, "", "| Command | Purpose |", "|---|---|"]
    for name, command in commands().items():
        anchor = f"metaray {name}".replace(" ", "-")
        lines.append(f"| [`metaray {name}`](#{anchor}) | {command.get_short_help_str(limit=200)} |")
    lines += ["", "These options may stand before the command, or after one that names them below:", ""]
    lines += _options_table(_options_of(main))
    for name, command in commands().items():
        usage = " ".join(["metaray", name, *command.collect_usage_pieces(click.Context(command))])
        lines += ["", f"## metaray {name}", "", "```", usage, "```", "", inspect.cleandoc(command.help or "")]
        lines += _options_section(command)
    return "\n".join(lines) + "\n"


def settings_table() -> str:
    lines = ["| Setting | Variable | Default | Meaning |", "|---|---|---|---|"]
    for field in Settings.model_fields.values():
        name = variables().get(field.alias or "")
        variable = f"`{name}`" if name else ""
        default = json.dumps(field.default, default=Model.as_json)
        lines.append(f"| `{field.alias}` | {variable} | `{default}` | {field.description} |")
    return "\n".join(lines)


def _options_of(command: click.Command) -> list[click.Option]:
    return [option for option in command.params if isinstance(option, click.Option) and not option.hidden]


def _options_section(command: click.Command) -> Iterator[str]:
    """An option that has its row at the top of the page is only named."""
    common_rows = [_option_row(option) for option in _options_of(main)]
    own = [option for option in _options_of(command) if _option_row(option) not in common_rows]
    common = [f"`{option.opts[0]}`" for option in _options_of(command) if option not in own]
    if own:
        yield from ("", *_options_table(own))
    if common:
        yield from ("", f"Common options: {', '.join(common)}.")


def _options_table(options: list[click.Option]) -> list[str]:
    return ["| Option | Default | Meaning |", "|---|---|---|", *map(_option_row, options)]


def _option_row(option: click.Option) -> str:
    spelling = ", ".join(option.opts)
    if option.secondary_opts:
        spelling += f" / {', '.join(option.secondary_opts)}"
    if not option.is_flag:
        spelling += f" {_placeholder(option)}"
    default = option.to_info_dict()["default"]
    shown = "" if option.is_flag or default is None else f"`{default}`"
    return f"| `{spelling}` | {shown} | {' '.join(_sentences(option))} |"


def _placeholder(option: click.Option) -> str:
    if isinstance(option.type, click.Path):
        return option.metavar or "FILE"
    if isinstance(option.type, click.Choice):
        return option.metavar or "CHOICE"
    return option.metavar or _long_name(option).rpartition("-")[2].upper()


def _long_name(option: click.Option) -> str:
    return next(name for name in option.opts if name.startswith("--")).removeprefix("--")


def _sentences(option: click.Option) -> Iterator[str]:
    """An option's help, or its name in words if it has none, and then what click knows of it."""
    yield option.help or f"The {_long_name(option).replace('-', ' ')}."
    if isinstance(option.type, click.Choice):
        yield f"One of {', '.join(f'`{choice}`' for choice in option.type.choices)}."
    if option.multiple:
        yield "It may be repeated."
    if option.envvar:
        yield f"The variable `{option.envvar}` sets it too."


def _rows(model: type[Model], prefix: str, tables: dict[type[Model], str]) -> Iterator[str]:
    whole = schema_of(model)
    inherited = {name for base in _bases_with_a_table(model, tables) for name in base.model_fields}
    redefined = inspect.get_annotations(model)
    for name, field in model.model_fields.items():
        if name in inherited and name not in redefined:
            continue
        key = field.alias or name
        schema, inner = whole["properties"][key], _model_in(field.annotation)
        title = tables.get(inner) if inner else None
        type_name = _link(title) if title else _type_name(schema, bool(inner))
        if title and "additionalProperties" in schema:
            type_name = f"map of {type_name}"
        default = "required" if field.is_required() else _stored_default(schema)
        path = prefix + key + ("[]" if schema.get("type") == "array" else "")
        note = _note_on_inherited_fields(inner, tables) if inner and not title else ""
        meaning = f"{schema['description']} {note}".strip()
        yield f"| `{path}` | {type_name} | {default} | {meaning} |"
        if inner and not title:
            yield from _rows(inner, path + (".*." if "additionalProperties" in schema else "."), tables)


def _bases_with_a_table(model: type[Model], tables: dict[type[Model], str]) -> list[type[Model]]:
    return [base for base in tables if base in model.__bases__]


def _note_on_inherited_fields(model: type[Model], tables: dict[type[Model], str]) -> str:
    bases = _bases_with_a_table(model, tables)
    return " ".join(f"It also has the fields under {_link(tables[base])}." for base in bases)


def _link(title: str) -> str:
    return f"[{title}](#{title.lower().replace(' ', '-')})"


def _stored_default(schema: Json) -> str:
    return f"`{schema['default']}`" if "default" in schema else ""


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
    if schema.get("x-kubernetes-int-or-string"):  # a quantity is one too, with a pattern
        return "quantity" if "pattern" in schema else "integer or string"
    return "time" if schema.get("format") == "date-time" else str(schema["type"])
