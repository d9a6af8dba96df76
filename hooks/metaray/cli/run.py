"""`metaray run`."""

from pathlib import Path
from typing import Any

import click

from metaray.cli import following, run_options, targets
from metaray.cli.job_options import job_options, job_options_of
from metaray.cli.options import cluster_options, namespace_option, output_option
from metaray.cli.printing import show_objects
from metaray.cli.terminal import connected, show_started
from metaray.kube import kinds
from metaray.kube.json import pick
from metaray.run import naming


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
@click.option("--stop-on-exit", is_flag=True, help="Stop the job if this command is interrupted or terminated.")
@click.option("--dry-run", is_flag=True, help="Print the objects and list the files, and create nothing.")
@output_option()
@namespace_option
@cluster_options
@click.pass_context
def run(ctx: click.Context, /, command: tuple[str, ...], **options: Any) -> None:
    """Run a command as a RayJob, with this folder as its working directory.

    The driver's output goes to stdout, and the exit code is the driver's. Ctrl-C and SIGTERM leave the job running,
    unless you pass --stop-on-exit. Its cluster goes when it ends, unless --cluster named it, and the RayJob a day
    later. After --detach, `metaray wait` gives the exit code. -o is for --detach and --dry-run.

    You need the rights to create, get, list, watch and delete RayJobs and to create Secrets, and those of `metaray
    logs`. --stop-on-exit also needs that to patch RayJobs.
    """
    if options["detach"] and options["stop_on_exit"]:
        raise click.UsageError("--stop-on-exit cannot be combined with --detach")
    keywords: Any = {
        **pick(options, "pool", "cluster", "image", "name", "detach", "stop_on_exit"),
        "template": options["filename"],
        **run_options.sizes_given(ctx),
        **run_options.environment_of(options),
        **job_options_of(options),
    }
    with connected(options) as client:
        if options["dry_run"]:
            show_objects(client.dry_run(command, **keywords), options["output"] or "yaml")
            return
        job = client.run(command, **keywords)
        if options["detach"]:
            show_started(job, options["output"])
            following.print_how_to_go_on(job)
            return
        ctx.exit(following.run(job, client.terminal, stops=options["stop_on_exit"]))
