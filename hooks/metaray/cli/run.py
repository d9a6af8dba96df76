"""`metaray run`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from metaray.cli import run_options, targets
from metaray.cli.job_options import job_options, job_options_of
from metaray.cli.kubectl import kubectl_of
from metaray.cli.options import cluster_options, namespace_option, output_option, say, show_objects
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.run import creation, naming, places, report
from metaray.run.look_up import look_up
from metaray.run.preparation import Request, prepare


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- COMMAND...", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--pool", shell_complete=targets.names_of(kinds.RAY_CLUSTER_POOL), help="Run on a cluster from this pool."
)
@click.option(
    "--cluster",
    shell_complete=targets.names_of(kinds.RAY_CLUSTER),
    help="Run on this RayCluster, beside its other jobs.",
)
@click.option("-f", "--filename", type=click.Path(path_type=Path), help="Run with this RayJob as the template.")
@click.option("--image", help="Run on a new cluster with this image.")
@run_options.size_options
@click.option(
    "--name",
    callback=run_options.checked_by(naming.check),
    help="The RayJob's name. By default it is the folder's, with a random suffix.",
)
@run_options.environment_options
@job_options
@click.option("-d", "--detach", is_flag=True, help="Print the job's name, and do not wait for it.")
@click.option("--dry-run", is_flag=True, help="Print the objects and list the files, and create nothing.")
@output_option(default="yaml")
@namespace_option
@cluster_options
@click.pass_context
def run(ctx: click.Context, /, command: tuple[str, ...], **options: Any) -> None:
    """Run a command as a RayJob, with this folder as its working directory.

    The driver's output goes to stdout, and the exit code is the driver's. Ctrl-C leaves the job running. Its cluster
    goes when it ends, and the RayJob a day later.
    """
    kubectl = kubectl_of(options["kubeconfig"], options["context"], options["namespace"])
    request = _request(ctx, command, options)
    with run_options.reporting_errors():
        prepared = prepare(request)
        if options["dry_run"]:
            say(*report.listing(prepared.code), *prepared.notes, *report.summary(prepared.code))
            show_objects(prepared.for_printing(), options["output"])
            return
        kubectl = replace(kubectl, namespace=prepared.job["metadata"].get("namespace"))
        say(*prepared.notes, *look_up(kubectl, request, prepared.job), *report.summary(prepared.code))
        created = creation.create(kubectl, prepared)
    kubectl = replace(kubectl, namespace=created["metadata"]["namespace"])
    from metaray.cli import following  # it loads while the job starts

    if options["detach"]:
        click.echo(f"rayjob/{created['metadata']['name']}")
        following.print_how_to_go_on(kubectl, created["metadata"]["name"])
    else:
        ctx.exit(following.run(kubectl, created))


def _request(ctx: click.Context, command: tuple[str, ...], options: Json) -> Request:
    return Request(
        _place(ctx, options),
        command,
        run_options.environment_of(options),
        name=options["name"],
        namespace=options["namespace"],
        options=job_options_of(options),
        is_followed=not options["detach"],
    )


def _place(ctx: click.Context, options: Json) -> places.Place:
    given = [name for name in ("pool", "cluster", "filename", "image") if options[name] is not None]
    if len(given) != 1:
        raise click.UsageError("say where to run, with exactly one of --pool, --cluster, -f and --image")
    if options["image"] is not None:
        return places.NewCluster(options["image"], run_options.size_of(options))
    if sizes := run_options.sizes_given(ctx):
        raise click.UsageError(f"--{sizes[0]} goes only with --image")
    if options["pool"] is not None:
        return places.Pool(options["pool"])
    if options["cluster"] is not None:
        return places.SharedCluster(options["cluster"])
    return places.Template(options["filename"])
