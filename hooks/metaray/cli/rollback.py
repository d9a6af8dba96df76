"""`metaray rollback`."""

from typing import Any

import click

from metaray.cli import rollout, targets
from metaray.cli.printing import show_objects
from metaray.cli.terminal import connected
from metaray.kube import kinds


@click.command()
@click.argument(
    "target", metavar="rayservice/NAME", nargs=-1, required=True, shell_complete=targets.paths_of(kinds.RAY_SERVICE)
)
@click.option("--to", type=click.IntRange(1), metavar="N", help="The version, as `metaray why` lists it.")
@rollout.options
def rollback(target: tuple[str, ...], to: int | None, **options: Any) -> None:
    """Return a service to a version that has served, with its code and variables, and wait as `deploy` does.

    By default it undoes the last change. If that has failed or is still on its way, the spec returns to the version
    that last served. Otherwise it returns to the one before. The service may have been made from a manifest.

    You need the rights to get and patch RayServices, to get, list and delete Secrets, and to get Services and the
    ConfigMaps that the service names.
    """
    name = rollout.service_name("/".join(target))
    with connected(options) as client:
        if options["dry_run"]:
            show_objects(client.dry_rollback(name, to), options["output"])
        else:
            rollout.follow(client.rollback(name, to), detach=options["detach"])
