"""A service's change on the terminal, from writing it until it serves, for `deploy` and `rollback`."""

import click

from metaray.cli import targets
from metaray.cli.options import F, cluster_options, namespace_option, option_group, output_option
from metaray.cli.printing import say
from metaray.client import Service, Serving
from metaray.clients.errors import Unreadable
from metaray.deploy.errors import DeployError, Replaced, Stuck, VersionFailed
from metaray.kube import kinds


def options(command: F) -> F:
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
    return targets.name_of(kinds.RAY_SERVICE, text)


def follow(service: Service, *, detach: bool) -> None:
    if detach:
        click.echo(service)
        _say_how_to_go_on(service)
        return
    try:
        serving = service.wait()
    except (KeyboardInterrupt, Unreadable):
        _say_how_to_go_on(service)
        raise
    except (VersionFailed, Stuck, Replaced) as error:
        raise with_next_steps(service, error) from error
    click.echo(where_it_serves(service, serving))


def where_it_serves(service: Service, serving: Serving) -> str:
    where = f" at {serving.url}" if serving.url else ""
    return f"Version {serving.version} of {service} serves{where}"


def with_next_steps(service: Service, error: DeployError) -> DeployError:
    steps = [f"  For more: {service.command('metaray', 'why')}"]
    if isinstance(error, VersionFailed):
        steps.append(f"  To try it again as it is: {service.command('metaray', 'deploy', '--retry')}")
    if isinstance(error, Stuck):
        steps.append(_how_to_stop(service))
    return DeployError("\n".join([str(error), *steps]))


def _say_how_to_go_on(service: Service) -> None:
    say(
        "The change is stored, and the operator goes on with it.",
        f"  To wait for it: {service.command('metaray', 'wait')}",
        _how_to_stop(service),
    )


def _how_to_stop(service: Service) -> str:
    if service.has_served:
        return f"  To take it back: {service.command('metaray', 'rollback')}"
    return f"  To delete it: {service.command('kubectl', 'delete')}"
