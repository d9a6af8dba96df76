"""The `metaray` command."""

import os
from typing import Any

import click

from metaray.cli.doctor import doctor
from metaray.cli.manifests import manifests
from metaray.cli.migrate import migrate
from metaray.cli.options import cluster_options, namespace_option
from metaray.cli.plan import plan
from metaray.cli.serve import serve
from metaray.cli.why import why
from metaray.readers.connection import NoCluster
from metaray.readers.kubernetes import Unreadable

_COMMANDS = (serve, manifests, plan, why, doctor, migrate)


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (NoCluster, Unreadable) as error:
            raise click.ClickException(str(error)) from error


@click.group(
    cls=_Group, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120}
)
@click.version_option(package_name="metaray")
@namespace_option
@cluster_options
@click.pass_context
def main(ctx: click.Context, /, **before_the_command: str | None) -> None:
    """A Kubernetes operator for Ray. This command only reads: where something must change, it prints how."""
    given = {name: value for name, value in before_the_command.items() if value}
    ctx.default_map = {command.name: given for command in _COMMANDS if command.name}
    if os.environ.get("NO_COLOR"):
        ctx.color = False
