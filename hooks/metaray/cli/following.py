"""A job on the terminal until it ends, for `run`, `wait` and `logs`."""

from metaray.api.attempts import FailureCause
from metaray.cli.printing import say
from metaray.cli.terminal import Terminal, undisturbed
from metaray.client import Job, JobResult, NoCluster, Unreadable
from metaray.client.results import DELETED, DOWNLOAD_FAILED


def run(job: Job, terminal: Terminal, *, stops: bool = False) -> int:
    """Follows a job that was just created, and returns the exit code."""
    try:
        terminal.note(f"Created {job}")
        terminal.print(job.logs(follow=True))
        result = job.wait()
    except (KeyboardInterrupt, BrokenPipeError, NoCluster, Unreadable) as reason:
        if stops:
            _stop(job, waits=isinstance(reason, KeyboardInterrupt | BrokenPipeError))
        elif not job.outcome:
            print_how_to_go_on(job)
        raise
    return conclude(job, result, terminal)


def conclude(job: Job, result: JobResult, terminal: Terminal) -> int:
    """Says what went wrong, if anything did, and returns the exit code."""
    if result.succeeded:
        return 0
    report_the_end(result, terminal)
    if result.cause not in (DELETED, DOWNLOAD_FAILED):
        say(f"For more: {job.command('metaray', 'why')}")
    return exit_code(result)


def exit_code(result: JobResult) -> int:
    return 0 if result.succeeded else result.exit_code or 1


def report_the_end(result: JobResult, terminal: Terminal) -> None:
    """For a job that did not succeed."""
    from metaray.view.advice import AFTER_FAILURE

    if result.cause in (DELETED, DOWNLOAD_FAILED):
        terminal.note(result.message)
        return
    for problem in result.download_problems:
        terminal.note(problem)
    terminal.note(f"The job did not succeed ({result.cause}): {result.message}")
    if result.attempts and result.attempts[-1].cause:
        terminal.note(f"What to do: {AFTER_FAILURE[FailureCause(result.cause)].then('run it again')}.")


def in_a_line(job: Job, result: JobResult) -> str:
    if result.succeeded:
        return f"{job} succeeded"
    problems = [] if result.cause == DOWNLOAD_FAILED else result.download_problems
    return ". ".join([f"{job} did not succeed ({result.cause}): {result.message}", *problems])


def print_how_to_go_on(job: Job) -> None:
    say(
        "The job goes on.",
        f"  To follow it: {job.command('metaray', 'logs', '-f')}",
        f"  To wait for its exit code: {job.command('metaray', 'wait')}",
        f"  To stop it: {job.command('metaray', 'stop')}",
        f"  To delete it: {job.command('kubectl', 'delete')}",
    )


def _stop(job: Job, *, waits: bool) -> None:
    """Once the request is stored, the operator carries it out even if we are killed."""
    with undisturbed():
        job.request_stop()
    say(f"Stopping {job}")
    if waits:
        result = job.stop()
        say(f"{job} is stopped" if result.cause == FailureCause.STOPPED else in_a_line(job, result))
