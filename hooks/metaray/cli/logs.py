"""`metaray logs`."""

import click

from metaray.api.rayjob import RayJobStatus
from metaray.cli import following, targets
from metaray.cli.options import cluster_options, namespace_option
from metaray.cli.reading import patiently
from metaray.cli.screen import Screen
from metaray.clients.blocking import Api, opened
from metaray.kube import kinds
from metaray.protocol.objects import Object
from metaray.view import lookup
from metaray.view.follower import Follower
from metaray.view.output.driver_log import DriverLog
from metaray.view.output.serve.service_log import DEFAULT_TAIL, ServiceLog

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
    target: tuple[str, ...],
    follow: bool,
    attempt: int | None,
    tail: int | None,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Print the output of a job's driver, in any submission mode, or that of a service's replicas.

    Name it as rayjob/NAME or rayservice/NAME. A name alone is a job's.

    If lines are missing, it says where and why, and the exit code is 3.
    """
    is_bare = len(target) == 1 and "/" not in target[0]
    kind, name = (kinds.RAY_JOB, target[0]) if is_bare else targets.kind_and_name(target)
    if kind not in _KINDS:
        complaint = "only a RayJob or a RayService has an output. For a pod, use `kubectl logs`"
        raise click.BadParameter(complaint, param_hint="KIND/NAME")
    if attempt and kind is kinds.RAY_SERVICE:
        raise click.BadParameter("only a RayJob has attempts", param_hint="--attempt")
    with opened(kubeconfig, context) as api:
        found = api.run(patiently(lookup.find(api.reader, kind, namespace or api.namespace, name)))
        if kind is kinds.RAY_SERVICE:
            has_missed_lines = _of_service(api, Object.model_validate(found), tail, follow=follow)
        else:
            has_missed_lines = _of_job(api, Object.model_validate(found), attempt, tail, follow=follow)
    ctx.exit(INCOMPLETE if has_missed_lines else 0)


def _of_service(api: Api, service: Object, tail: int | None, *, follow: bool) -> bool:
    screen = Screen()
    log = ServiceLog(api.reader, service, screen, tail=tail)
    try:
        api.run(log.follow() if follow else log.read())
    except KeyboardInterrupt:
        raise SystemExit(following.INTERRUPTED) from None
    finally:
        screen.close()
    return log.has_missed_lines


def _of_job(api: Api, job: Object, attempt: int | None, tail: int | None, *, follow: bool) -> bool:
    status = RayJobStatus.from_stored(job.status)
    if attempt:
        _check_attempt(status, attempt)
    has_no_more = status.is_finished and not status.is_stopping
    if follow and not has_no_more and attempt in (None, status.attempt):
        return _follow(api, job, attempt, tail)
    return _print(api, job, attempt or status.attempt, tail)


def _check_attempt(status: RayJobStatus, number: int) -> None:
    recorded = sorted({*(attempt.number for attempt in status.attempts), status.attempt} - {0})
    if number not in recorded:
        known = f"Its status has the attempts {', '.join(map(str, recorded))}" if recorded else "It has not begun"
        raise click.BadParameter(f"the job has no attempt {number}. {known}", param_hint="--attempt")


def _follow(api: Api, job: Object, attempt: int | None, tail: int | None) -> bool:
    screen = Screen()
    follower = Follower(api.reader, job, screen, tail=tail)
    try:
        status = api.run(follower.to_the_end(attempt))
    except KeyboardInterrupt:
        raise SystemExit(following.INTERRUPTED) from None
    finally:
        screen.close()
    if not status or status.is_finished or not attempt:
        following.report_the_end(status, screen)
    return follower.has_missed_lines


def _print(api: Api, job: Object, number: int, tail: int | None) -> bool:
    screen, status = Screen(), RayJobStatus.from_stored(job.status)
    log = DriverLog(api.reader, job, number, screen, tail=tail)
    api.run(patiently(log.read(job)))
    if log.has_missed_lines and not log.has_a_source:
        raise click.ClickException(f"the output of attempt {number} is missing. {log.why_there_is_none()}")
    log.report_the_end()
    if not log.printed.has_output and not log.has_missed_lines:
        screen.note(_why_nothing_is_printed(status, number))
    return log.has_missed_lines


def _why_nothing_is_printed(status: RayJobStatus, number: int) -> str:
    record = next((attempt for attempt in status.attempts if attempt.number == number), None)
    why = status.wait.message if status.wait else status.message
    if record and record.end_time:
        why = record.message
    sentences = ["The driver has printed nothing" + (f" in attempt {number}" if number > 1 else ""), why]
    if number > 1:
        sentences.append(f"For the one before, add --attempt {number - 1}")
    return ". ".join(sentence.rstrip(". ") for sentence in sentences if sentence)
