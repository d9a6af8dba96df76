"""`metaray rerun`."""

from typing import Any

import click

from metaray.cli import run_options, targets
from metaray.cli.options import cluster_options, namespace_option, output_option, selector_option
from metaray.cli.printing import say, show
from metaray.cli.terminal import connected, identity
from metaray.client import Job, PartlyStarted
from metaray.kube import kinds
from metaray.run import naming


@click.command()
@click.argument("target", metavar="[rayjob/NAME]...", nargs=-1, shell_complete=targets.paths_of(kinds.RAY_JOB))
@selector_option("Run the jobs with these labels again, except those that a rerun has replaced.")
@click.option("--failed", is_flag=True, help="Only those that have failed, and were neither stopped nor replaced.")
@click.option("--name", callback=run_options.checked_by(naming.check), help="The name of the new job, if it is one.")
@output_option()
@namespace_option
@cluster_options
def rerun(target: tuple[str, ...], selector: str | None, failed: bool, name: str | None, **options: Any) -> None:
    """Start jobs again as new RayJobs, and print their names. `metaray wait` gives their exit code.

    A new job has the spec and the labels of the earlier one, and its own copy of the code and the variables that were
    sent with that. Your folder is not read.

    You need the rights to get, list, create and delete RayJobs, and to get and create Secrets.
    """
    names = targets.job_names(target, selector)
    if name and (len(names) != 1 or failed):
        raise click.UsageError("--name goes only with one job, and without --failed")
    with connected(options) as client:
        jobs = [client.job(earlier) for earlier in names]
        try:
            if name:
                started = {jobs[0]: jobs[0].rerun(name=name)}
            else:
                started = client.rerun(jobs if selector is None else selector, failed=failed)
        except PartlyStarted as error:
            say(*(f"Created {job}" for job in error.jobs))
            raise
        _report(started, options["output"])


def _report(started: dict[Job, Job], form: str | None) -> None:
    if form:
        show({"items": [identity(job) | {"rerunOf": earlier.name} for earlier, job in started.items()]}, form)
    else:
        click.echo("".join(f"{job}\n" for job in started.values()), nl=False)
    if not started:
        say("Nothing is run again: no job has failed that was not stopped or replaced")
    elif len(started) == 1:
        ((earlier, job),) = started.items()
        say(f"It runs {earlier} again.", f"  To wait for its exit code: {job.command('metaray', 'wait')}")
