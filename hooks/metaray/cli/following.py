"""A job's output on the terminal until it ends, for `run` and `logs`."""

from dataclasses import replace

import click

from metaray.api.attempts import FailureCause
from metaray.api.rayjob import RayJobStatus, State
from metaray.cli.kubectl import Kubectl
from metaray.cli.screen import Screen
from metaray.clients.blocking import Api, opened
from metaray.clients.errors import NoCluster, Unreadable
from metaray.kube.json import Json
from metaray.protocol.objects import Object
from metaray.view.advice import AFTER_FAILURE
from metaray.view.follower import Follower

INTERRUPTED = 130


def run(kubectl: Kubectl, job: Json) -> int:
    """Follows a job that was just created, and returns the exit code."""
    name, screen = job["metadata"]["name"], Screen()
    screen.note(f"Created rayjob/{name}")
    try:
        with opened(kubectl.kubeconfig, kubectl.context) as api:
            # By the time that a command is printed, the current context may be another.
            kubectl = replace(kubectl, context=api.reader.context.name or None)
            status = _follow(api, job, screen)
    except (KeyboardInterrupt, BrokenPipeError, NoCluster, Unreadable) as stop:
        print_how_to_go_on(kubectl, name)
        if isinstance(stop, KeyboardInterrupt):
            return INTERRUPTED
        raise
    if not status:
        return 1
    if status.job_status == "SUCCEEDED" and status.job_deployment_status == State.COMPLETE:
        return 0
    click.echo(f"For more: {kubectl.line('metaray', 'why', f'rayjob/{name}')}", err=True)
    exit_code = status.attempts[-1].exit_code if status.attempts else None
    return exit_code or 1


def _follow(api: Api, job: Json, screen: Screen) -> RayJobStatus | None:
    try:
        status = api.run(Follower(api.reader, Object.model_validate(job), screen).to_the_end())
    finally:
        screen.close()
    report_the_end(status, screen)
    return status


def report_the_end(status: RayJobStatus | None, screen: Screen) -> None:
    last = status.attempts[-1] if status and status.attempts else None
    if not status:
        screen.note("The job was deleted before it ended")
    elif last and last.cause:
        advice = AFTER_FAILURE[FailureCause(last.cause)].then("run it again")
        screen.note(f"The job did not succeed ({last.cause}): {last.message}")
        screen.note(f"What to do: {advice}.")
    elif status.job_deployment_status != State.COMPLETE:
        screen.note(f"The job did not succeed ({status.reason}): {status.message}")


def print_how_to_go_on(kubectl: Kubectl, name: str) -> None:
    lines = ["The job goes on.", f"  To follow it: {kubectl.line('metaray', 'logs', '-f', f'rayjob/{name}')}"]
    click.echo("\n".join([*lines, f"  To delete it: {kubectl.line('kubectl', 'delete', f'rayjob/{name}')}"]), err=True)
