"""`metaray logs`."""

import click

from metaray.cli import following, targets
from metaray.cli.options import cluster_options, namespace_option
from metaray.cli.printing import say
from metaray.cli.terminal import CommandsClient, connected
from metaray.client import Logs
from metaray.kube import kinds
from metaray.view.output.serve.service_log import DEFAULT_TAIL

INCOMPLETE = 3
_KINDS = (kinds.RAY_JOB, kinds.RAY_SERVICE)


@click.command()
@click.argument("target", metavar="KIND/NAME", nargs=-1, required=True, shell_complete=targets.paths_of(*_KINDS))
@click.option("-f", "--follow", is_flag=True, help="Go on, through a job's retries or a service's upgrades.")
@click.option("--attempt", type=click.IntRange(min=1), metavar="N", help="Only this attempt's, in place of the latest.")
@click.option(
    "--tail",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"Only the last N of the lines so far. For a service, of each stdout and stderr ({DEFAULT_TAIL} by default).",
)
@namespace_option
@cluster_options
@click.pass_context
def logs(
    ctx: click.Context,
    /,
    target: tuple[str, ...],
    follow: bool,
    attempt: int | None,
    tail: int | None,
    **options: str | None,
) -> None:
    """Print the output of a job's driver, in any submission mode, or that of a service's replicas.

    Name it as rayjob/NAME or rayservice/NAME. A name alone is a job's.

    If lines are missing, it says where and why, and the exit code is 3. The exit code never says how the job has
    ended: `metaray wait` does.

    You need the rights to get, list and watch the object, to list Pods, and to get pods/log and ControllerRevisions.
    To read from Ray, also those to get RayClusters, Services, services/proxy and the Secret with the cluster's token.
    """
    is_bare = len(target) == 1 and "/" not in target[0]
    kind, name = (kinds.RAY_JOB, target[0]) if is_bare else targets.kind_and_name(target)
    if kind not in _KINDS:
        complaint = "only a RayJob or a RayService has an output. For a pod, use `kubectl logs`"
        raise click.BadParameter(complaint, param_hint="KIND/NAME")
    if attempt and kind is kinds.RAY_SERVICE:
        raise click.BadParameter("only a RayJob has attempts", param_hint="--attempt")
    with connected(options) as client:
        if kind is kinds.RAY_SERVICE:
            lines = client.service(name).logs(follow=follow, tail=tail)
            client.terminal.print(lines)
        else:
            lines = _print_job(client, name, attempt, tail, follow=follow)
    ctx.exit(INCOMPLETE if lines.has_missed_lines else 0)


def _print_job(client: CommandsClient, name: str, attempt: int | None, tail: int | None, *, follow: bool) -> Logs:
    job = client.job(name)
    lines = job.logs(follow=follow, attempt=attempt, tail=tail)
    client.terminal.print(lines)
    result = job.outcome
    if follow and result and not result.succeeded:
        following.report_the_end(result, client.terminal)
        say(f"This exit code is only about the output. For the job's: {job.command('metaray', 'wait')}")
    return lines
