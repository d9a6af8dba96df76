"""`metaray stop`."""

from typing import Any

import click

from metaray.api.attempts import FailureCause
from metaray.cli import run_options, targets
from metaray.cli.options import cluster_options, namespace_option, selector_option
from metaray.cli.printing import printable
from metaray.cli.terminal import connected
from metaray.client import JobResult
from metaray.client.results import DELETED
from metaray.kube import kinds


@click.command()
@click.argument("target", metavar="[rayjob/NAME]...", nargs=-1, shell_complete=targets.paths_of(kinds.RAY_JOB))
@selector_option("Stop the jobs with these labels.")
@click.option(
    "--timeout",
    metavar="DURATION",
    callback=run_options.as_seconds,
    help="Give up waiting after this long, with exit code 124. The request stays.",
)
@namespace_option
@cluster_options
def stop(target: tuple[str, ...], selector: str | None, **options: Any) -> None:
    """End jobs for good, and wait until their drivers have stopped.

    Each RayJob stays, with its output and the cause Stopped. No retry follows, and its cluster is cleaned up as after
    a failure. A job that has ended keeps its outcome.

    You need the rights to get, list, watch and patch RayJobs.
    """
    for kind, name in targets.several(target, selector):
        if kind is kinds.RAY_CLUSTER_POOL:
            raise click.UsageError(f"a pool runs until it is deleted, so use: metaray pool delete {printable(name)}")
    names = targets.job_names(target, selector)
    with connected(options) as client:
        which = [client.job(name) for name in names] if selector is None else selector
        for job, result in client.stop(which, options["timeout"]).items():
            click.echo(f"{job} {_what_became_of_it(result)}")


def _what_became_of_it(result: JobResult) -> str:
    if result.cause == FailureCause.STOPPED:
        return "is stopped"
    if result.cause == DELETED:
        return "was deleted"
    return "had already succeeded" if result.succeeded else f"had already failed ({result.cause})"
