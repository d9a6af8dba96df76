"""The options that follow kubectl's habits."""

from collections.abc import Callable
from typing import TypeVar

import click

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
