"""`metaray pool`."""

from typing import Any

import click

from metaray.api.base import INT32_MAX
from metaray.api.rayclusterpool import MAX_SPARE
from metaray.cli import run_options, targets
from metaray.cli.job_options import label_option, volume_option
from metaray.cli.options import cluster_options, namespace_option, output_option
from metaray.cli.printing import say, show_objects
from metaray.cli.terminal import connected
from metaray.client import NotReady, Pool
from metaray.client.results import DELETED
from metaray.clients.errors import Unreadable
from metaray.kube import kinds
from metaray.kube.json import pick


@click.group()
@click.pass_context
def pool(ctx: click.Context) -> None:
    """Keep clusters running ahead, so that `metaray run --pool` starts at once."""
    ctx.default_map = dict.fromkeys(pool.commands, ctx.default_map)


@pool.command()
@click.argument("name")
@click.option("--image", required=True, help="The image of the head and the workers.")
@run_options.size_options
@click.option(
    "--spares",
    type=click.IntRange(0, MAX_SPARE),
    default=1,
    show_default=True,
    metavar="N",
    help="How many ready clusters wait for a job.",
)
@click.option(
    "--max-clusters",
    type=click.IntRange(1, INT32_MAX),
    metavar="N",
    help="The most clusters, spares and those in use together. By default there is no limit.",
)
@click.option(
    "--idle-timeout",
    metavar="DURATION",
    callback=run_options.as_seconds,
    help="Let the spares go after this long with no job, such as 1h. The next job brings them back.",
)
@run_options.runtime_options
@volume_option
@label_option("A label for the pool and its clusters.")
@click.option("-d", "--detach", is_flag=True, help="Print the pool's name, and do not wait for a spare.")
@click.option("--dry-run", is_flag=True, help="Print the objects, and create nothing.")
@output_option(default="yaml")
@namespace_option
@cluster_options
@click.pass_context
def create(ctx: click.Context, /, name: str, **options: Any) -> None:
    """Create a RayClusterPool, and wait until its first spare is ready.

    Each job gets a cluster of its own from the pool, which then starts another. The spares run, and hold their CPUs,
    memory and GPUs, until you delete the pool. They install the packages of --runtime-env ahead, so a job with the same
    packages, or with none of its own, installs nothing.

    It changes no pool that exists. The exit code is 1 if no spare will become ready by itself. The pool stays then, as
    it does after Ctrl-C.

    You need the rights to create, get, list and watch RayClusterPools, and for --env that to create Secrets.
    """
    keywords: Any = {
        **pick(options, "image", "spares", "max_clusters", "idle_timeout"),
        **run_options.sizes_given(ctx),
        **run_options.runtime_of(options),
        "labels": options["label"],
        "volumes": options["volume"],
    }
    with connected(options) as client:
        if options["dry_run"]:
            show_objects(client.dry_create_pool(_pool_name(name), **keywords), options["output"])
            return
        created = client.create_pool(_pool_name(name), **keywords)
        if not options["detach"]:
            _wait(created)
        client.terminal.close()
        click.echo(created if options["detach"] else f"{created} is ready")
        say(_what_it_holds(options), f"  To run a job on it: {_run_line(created)}", _how_to_delete(created))


@pool.command()
@click.argument("name", shell_complete=targets.names_of(kinds.RAY_CLUSTER_POOL))
@namespace_option
@cluster_options
def delete(name: str, **options: Any) -> None:
    """Delete a RayClusterPool with its spares.

    A job that holds one of its clusters goes on. Those in its queue wait for another pool of that name.

    You need the rights to get and delete RayClusterPools.
    """
    with connected(options) as client:
        found = client.pool(_pool_name(name))
        found.remove()
        click.echo(f"{found} is deleted")
        if found.queued:
            say(f"The jobs in its queue ({found.queued}) now wait for another pool of that name, or to be stopped.")


def _pool_name(text: str) -> str:
    return targets.name_of(kinds.RAY_CLUSTER_POOL, text)


def _wait(created: Pool) -> None:
    stays = ["The pool stays, and keeps trying.", f"  For more: {created.command('metaray', 'why')}"]
    try:
        created.wait_for_a_spare()
    except KeyboardInterrupt as interrupt:
        for line in (*stays, _how_to_delete(created)):
            interrupt.add_note(line)
        raise
    except Unreadable:
        say(*stays, _how_to_delete(created))
        raise
    except NotReady as error:
        if error.cause == DELETED:
            raise
        raise NotReady("\n".join([str(error), *stays, _how_to_delete(created)]), error.cause) from error


def _what_it_holds(options: dict[str, Any]) -> str:
    if not options["spares"]:
        return "It keeps no spare, so each job waits for a new cluster."
    spares = "1 spare cluster" if options["spares"] == 1 else f"{options['spares']} spare clusters"
    or_idle = " or has been idle for --idle-timeout" if options["idle_timeout"] else ""
    return f"It keeps {spares} running, and holds the resources for that until it is deleted{or_idle}."


def _run_line(created: Pool) -> str:
    return created.line("metaray", "run", "--pool", created.name, "--", "python", "main.py")


def _how_to_delete(created: Pool) -> str:
    return f"  To delete it: {created.line('metaray', 'pool', 'delete', created.name)}"
