"""`metaray plan`."""

import os
from pathlib import Path

import click

from metaray.cli import configuration
from metaray.cli.options import namespace_option, output_option
from metaray.cli.printing import printable, show, show_objects, warn
from metaray.plan.planning import InvalidManifests, Plan


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, type=click.Path(path_type=Path))
@click.option("-f", "--filename", "more", multiple=True, type=click.Path(path_type=Path), help="The same as FILE.")
@namespace_option
@click.option("--request", is_flag=True, help="Print the first object's hook request, to send with curl.")
@click.option("--config", type=click.Path(path_type=Path), envvar="METARAY_CONFIG", help="The operator's settings.")
@output_option("name")
def plan(
    paths: tuple[Path, ...],
    more: tuple[Path, ...],
    namespace: str | None,
    request: bool,
    config: Path | None,
    output: str | None,
) -> None:
    """Print the children that manifests would get, or what is wrong with them.

    It needs no cluster, and assumes that whatever they refer to exists. FILE is YAML or JSON, or - for standard input.
    """
    if not paths + more:
        raise click.UsageError("name a FILE, or - for standard input")
    settings = configuration.load(config, os.environ)
    try:
        planned = Plan(paths + more, namespace or "default", settings)
        for finding in planned.warnings():
            warn(str(finding))
        if request:
            show(planned.first_request(), "yaml" if output == "yaml" else "json")
        else:
            show_objects(planned.children(), output or "yaml")
    except InvalidManifests as error:
        for finding in error.findings:
            click.echo(printable(str(finding)), err=True)
        raise SystemExit(1) from error
