"""A service's change on the terminal, from writing it until it serves, for `deploy` and `rollback`."""

import click

from metaray.cli import targets
from metaray.cli.following import INTERRUPTED
from metaray.cli.kubectl import kubectl_of
from metaray.cli.options import F, cluster_options, namespace_option, option_group, output_option, say, show_objects
from metaray.cli.screen import Screen
from metaray.clients.blocking import Api
from metaray.clients.errors import Unreadable
from metaray.deploy import waiting, writing
from metaray.deploy.change import Change
from metaray.deploy.errors import DeployError, Replaced, Stuck, VersionFailed
from metaray.deploy.writing import Written
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.run import report


def options(command: F) -> F:
    """`carry_out` reads them."""
    return option_group(
        command,
        click.option("-d", "--detach", is_flag=True, help="Print the service's name, and do not wait for it."),
        click.option("--dry-run", is_flag=True, help="Print the objects, and change nothing."),
        output_option(default="yaml"),
        namespace_option,
        cluster_options,
    )


def service_name(text: str) -> str:
    """From `NAME` or `rayservice/NAME`."""
    if "/" not in text:
        return text
    kind, name = targets.kind_and_name((text,))
    if kind is not kinds.RAY_SERVICE:
        raise click.BadParameter(f"must be a RayService, and {text} is a {kind.name}", param_hint="NAME")
    return name


def carry_out(api: Api, change: Change, given: Json) -> None:
    """Inside `run_options.reporting_errors`."""
    summary = [*change.notes, *report.summary(change.code, change.folder)]
    if given["dry_run"]:
        say(*report.listing(change.code), *summary)
        show_objects(change.for_printing(), given["output"])
        return
    say(*(summary if change.edits_the_service else change.notes))
    # By the time that kubectl is called, the current context may be another.
    kubectl = kubectl_of(given["kubeconfig"], api.reader.context.name or None, None)
    try:
        written = writing.write(api, kubectl, change)
    except KeyboardInterrupt as interrupt:
        if not getattr(interrupt, "__notes__", []):
            interrupt.add_note("The change may have been applied. It is safe to run this again")
        raise
    say(_what_was_done(written))
    if given["detach"]:
        click.echo(written.service)
        _say_how_to_go_on(api, written)
    else:
        _wait(api, written)


def _what_was_done(written: Written) -> str:
    if written.is_unchanged:
        return f"{written.service} is unchanged"
    return f"{'Updated' if written.change.before else 'Created'} {written.service}"


def _wait(api: Api, written: Written) -> None:
    screen = Screen()
    try:
        try:
            serving = waiting.until_it_serves(api, written, screen)
        finally:
            screen.close()
    except KeyboardInterrupt:
        _say_how_to_go_on(api, written)
        raise click.exceptions.Exit(INTERRUPTED) from None
    except Unreadable:
        _say_how_to_go_on(api, written)
        raise
    except (VersionFailed, Stuck, Replaced) as error:
        raise DeployError("\n".join([str(error), *_next_steps(api, written, error)])) from error
    where = f" at {serving.url}" if serving.url else ""
    click.echo(f"Version {serving.version} of {written.service} serves{where}")


def _next_steps(api: Api, written: Written, error: DeployError) -> list[str]:
    steps = [f"  For more: {_line(api, written, 'metaray', 'why')}"]
    if isinstance(error, VersionFailed):
        steps.append(f"  To try it again as it is: {_line(api, written, 'metaray', 'deploy', '--retry')}")
    if isinstance(error, Stuck):
        steps.append(_how_to_stop(api, written))
    return steps


def _say_how_to_go_on(api: Api, written: Written) -> None:
    say(
        "The change is stored, and the operator goes on with it.",
        f"  To wait for it: {_line(api, written, 'metaray', 'deploy')}",
        _how_to_stop(api, written),
    )


def _how_to_stop(api: Api, written: Written) -> str:
    if written.service.status.last_served:
        return f"  To take it back: {_line(api, written, 'metaray', 'rollback')}"
    return f"  To delete it: {_line(api, written, 'kubectl', 'delete')}"


def _line(api: Api, written: Written, program: str, verb: str, *more: str) -> str:
    service = written.service
    return api.reader.context.command(program, verb, str(service), *more, namespace=service.meta.namespace)
