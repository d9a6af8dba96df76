"""Objects on stdout, in kubectl's forms, and remarks on stderr."""

import json

import click

from metaray.kube import yaml
from metaray.kube.json import Json


def show(value: Json, form: str) -> None:
    click.echo(json.dumps(value, indent=2) if form == "json" else yaml.dump([value]).rstrip("\n"))


def show_objects(objects: list[Json], form: str) -> None:
    if form == "json":
        show({"apiVersion": "v1", "kind": "List", "items": objects}, form)
    elif form == "name":
        click.echo("".join(f"{obj['kind'].lower()}/{obj['metadata']['name']}\n" for obj in objects), nl=False)
    else:
        click.echo(yaml.dump(objects), nl=False)


def say(*lines: str) -> None:
    """On stderr."""
    for line in lines:
        click.echo(printable_line(line), err=True)


def warn(*texts: str) -> None:
    for text in texts:
        click.echo(f"Warning: {printable(text)}", err=True)


def printable(text: str) -> str:
    """Text from a cluster on one line, without the control characters that would steer a terminal."""
    return " ".join(printable_line(text).split())


def printable_line(line: str) -> str:
    """The same for a line of a log, which keeps its spaces."""
    return "".join(character if character.isprintable() else " " for character in line).rstrip()
