"""The options and the output forms that follow kubectl's habits."""

import json
from collections.abc import Callable
from typing import TypeVar

import click

from metaray.kube import yaml
from metaray.kube.json import Json

F = TypeVar("F", bound=Callable[..., object])

namespace_option = click.option("-n", "--namespace", help="The namespace.")


def option_group(command: F, *options: Callable[[F], F]) -> F:
    """Adds options to a command, in the order in which its help lists them."""
    for option in reversed(options):
        command = option(command)
    return command


def cluster_options(command: F) -> F:
    return option_group(
        command,
        click.option("--kubeconfig", help="The kubeconfig file, in place of KUBECONFIG's."),
        click.option("--context", help="The context of the kubeconfig to use."),
    )


def selector_option(purpose: str) -> Callable[[F], F]:
    return click.option("-l", "--selector", metavar="SELECTOR", help=purpose)


def output_option(*more: str, default: str | None = None) -> Callable[[F], F]:
    forms = click.Choice(["json", "yaml", *more])
    return click.option("-o", "--output", type=forms, default=default, help="The form of the output.")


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


def warn(text: str) -> None:
    click.echo(f"Warning: {printable(text)}", err=True)


def printable(text: str) -> str:
    """Text from a cluster on one line, without the control characters that would steer a terminal."""
    return " ".join(printable_line(text).split())


def printable_line(line: str) -> str:
    """The same for a line of a log, which keeps its spaces."""
    return "".join(character if character.isprintable() else " " for character in line).rstrip()
