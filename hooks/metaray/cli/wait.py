"""`metaray wait`."""

import time
from typing import Any

import click

from metaray.cli import following, rollout, run_options, targets
from metaray.cli.options import cluster_options, namespace_option, selector_option
from metaray.cli.printing import printable
from metaray.cli.terminal import CommandsClient, connected
from metaray.client import Job, JobResult, Replaced, Resource, Service, Stuck, VersionFailed
from metaray.kube import kinds


@click.command()
@click.argument("target", metavar="[KIND/NAME]...", nargs=-1, shell_complete=targets.paths_of(*kinds.RAY))
@selector_option("Wait for the jobs with these labels, except those that a rerun has replaced.")
@click.option(
    "--timeout",
    metavar="DURATION",
    callback=run_options.as_seconds,
    help="Give up after this long, with exit code 124.",
)
@namespace_option
@cluster_options
@click.pass_context
def wait(ctx: click.Context, /, target: tuple[str, ...], selector: str | None, **options: Any) -> None:
    """Wait until jobs have ended, and exit as `run` would have. For another kind, until its present spec is ready.

    A name alone is a job's. With several jobs, it waits for all, and the exit code is that of the first that did not
    succeed. It is 1 for another kind that will not become ready by itself.

    It downloads what `run --download` has named: to the same paths, or with several jobs or -l into a folder for each.

    You need the rights to get, list and watch each kind that you name. For a service, also those to get Services, and
    the Secrets and ConfigMaps that it names.
    """
    named = targets.several(target, selector)
    with connected(options) as client:
        clock = _Clock(options["timeout"])
        objects = [client.get(f"{kind.plural}/{name}") for kind, name in named]
        jobs = [obj for obj in objects if isinstance(obj, Job)]
        results = client.wait(jobs if selector is None else selector, options["timeout"])
        exit_code = _report(results, client)
        for obj in objects:
            if not isinstance(obj, Job):
                click.echo(_wait_until_ready(obj, clock.left()))
    ctx.exit(exit_code)


class _Clock:
    def __init__(self, seconds: int | None) -> None:
        self._end = None if seconds is None else time.monotonic() + seconds

    def left(self) -> int | None:
        return None if self._end is None else max(round(self._end - time.monotonic()), 0)


def _report(results: dict[Job, JobResult], client: CommandsClient) -> int:
    """Returns the exit code."""
    if len(results) == 1:
        ((job, result),) = results.items()
        click.echo(f"{job} {'succeeded' if result.succeeded else 'did not succeed'}")
        return following.conclude(job, result, client.terminal)
    for job, result in results.items():
        click.echo(printable(following.in_a_line(job, result)))
    return next(filter(None, map(following.exit_code, results.values())), 0)


def _wait_until_ready(obj: Service | Resource, timeout: int | None) -> str:
    if isinstance(obj, Resource):
        obj.wait(timeout)
        return f"{obj} is ready"
    try:
        return rollout.where_it_serves(obj, obj.wait(timeout))
    except (VersionFailed, Stuck, Replaced) as error:
        raise rollout.with_next_steps(obj, error) from error
