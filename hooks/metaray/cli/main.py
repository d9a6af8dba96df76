"""The `metaray` command."""

import io
import os
import sys
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from metaray.cli.options import cluster_options, namespace_option
from metaray.clients.errors import NoCluster, Unreadable
from metaray.errors import MetarayError

_COMMANDS = (
    *("run", "pool", "deploy", "rollback", "logs", "list", "why", "console"),
    *("wait", "stop", "rerun"),
    *("dashboard", "exec"),
    *("plan", "doctor", "migrate", "serve", "manifests", "completion"),
)


class _Commands(UserDict[str, Any]):
    """Imports a command's module when it is used. So `run` starts quickly, and `serve` loads nothing of the others."""

    def __getitem__(self, name: str) -> click.Command:
        module = import_module(f"metaray.cli.{super().__getitem__(name)}")
        commands = {value.name: value for value in vars(module).values() if isinstance(value, click.Command)}
        return commands[name]


class _Group(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        """On Windows, click would expand `*`, `~` and variables even in the command of a job."""
        return super().main(*args, **{**options, "windows_expand_args": False})

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (MetarayError, NoCluster, Unreadable) as error:
            if isinstance(error, Unreadable) and error.code == 401:
                raise click.ClickException(f"your credentials are not accepted, so log in again. {error}") from error
            raise click.ClickException(str(error)) from error


@click.group(
    cls=_Group,
    commands=_Commands({name: name for name in _COMMANDS}),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="metaray")
@namespace_option
@cluster_options
@click.pass_context
def main(ctx: click.Context, /, **before_the_command: str | None) -> None:
    """Run Ray jobs and services on Kubernetes, and see what they do. Changes are printed, or handed to your kubectl."""
    given = {name: value for name, value in before_the_command.items() if value}
    ctx.default_map = dict.fromkeys(_COMMANDS, given)
    if os.environ.get("NO_COLOR"):
        ctx.color = False
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a file would get a legacy encoding and CRLF
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors, newline="\n")


def as_plugin() -> None:
    main(prog_name="kubectl metaray")
