"""`metaray migrate`: the commands that hand running objects from one operator to the other."""

import click

from metaray.cli.options import cluster_options, namespace_option, output_option
from metaray.cli.printing import printable, show, warn
from metaray.clients.blocking import opened
from metaray.clients.context import Context
from metaray.migrate import migration
from metaray.migrate.errors import KubeRayCannotServe
from metaray.migrate.steps import Step


@click.command()
@click.option("--back", is_flag=True, help="From metaray to KubeRay.")
@click.option("--uninstall", is_flag=True, help="From metaray to no operator. Every object and pod stays.")
@click.option(
    "--keep-kuberay/--stop-kuberay",
    default=None,
    help="With -n: leave KubeRay the other namespaces, which is the default, or stop it for all of them.",
)
@click.option("--delete-pools", is_flag=True, help="With --back: delete the pools and their spares.")
@click.option(
    "--without", multiple=True, metavar="FIELD", help="With --back: go on although KubeRay ignores this field."
)
@namespace_option
@click.option("-A", "--all-namespaces", is_flag=True, help="All namespaces, which is the default.")
@cluster_options
@output_option()
def migrate(
    back: bool,
    uninstall: bool,
    keep_kuberay: bool | None,
    delete_pools: bool,
    without: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    kubeconfig: str | None,
    context: str | None,
    output: str | None,
) -> None:
    """Print the steps from KubeRay to metaray, as a shell script. No pod restarts.

    It changes nothing itself. It also mends the labels of objects that were restored from a backup.
    """
    if all_namespaces or namespace is None:
        namespace = ""
    if back and uninstall:
        raise click.UsageError("--back cannot be combined with --uninstall")
    if (delete_pools or without) and not back:
        raise click.UsageError("--delete-pools and --without go only with --back")
    if keep_kuberay and not namespace:
        raise click.UsageError("--keep-kuberay needs -n")
    with opened(kubeconfig, context) as api:
        cluster = api.reader.context
        try:
            if back:
                planned = migration.to_kuberay(api, namespace, without=without, delete_pools=delete_pools)
            elif uninstall:
                planned = migration.to_no_operator(api, namespace)
            else:
                planned = migration.to_metaray(api, namespace, keep_kuberay=keep_kuberay is not False)
        except KubeRayCannotServe as error:
            raise KubeRayCannotServe([printable(refusal) for refusal in error.refusals]) from error
    for warning in planned.warnings:  # on stderr, since the script goes into a file
        warn(warning)
    if output:
        show({"steps": [{"title": step.title, "commands": _lines(cluster, step)} for step in planned.steps]}, output)
        return
    click.echo("#!/bin/sh\nset -eu")
    for step in planned.steps:
        click.echo("\n".join([f"\n# {step.title}", *_lines(cluster, step)]))


def _lines(cluster: Context, step: Step) -> list[str]:
    """Each names the context, since the current one may be another by the time that the script is run."""
    return [cluster.command("kubectl", *command) for command in step.commands]
