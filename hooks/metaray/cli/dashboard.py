"""`metaray dashboard`."""

import asyncio
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from functools import partial

import click

from metaray.access import head, loopback
from metaray.access.dashboard import serving
from metaray.cli.kubectl import kubectl_of
from metaray.cli.options import cluster_options, namespace_option
from metaray.cli.printing import say
from metaray.cli.reading import patiently
from metaray.cli.targets import kind_and_name, paths_of
from metaray.clients.blocking import opened


@click.command()
@click.argument("target", metavar="KIND/NAME", nargs=-1, required=True, shell_complete=paths_of(*head.KINDS))
@click.option("--port", type=click.IntRange(0, 65535), help="The port on 127.0.0.1. By default, a free one.")
@namespace_option
@cluster_options
def dashboard(
    target: tuple[str, ...], port: int | None, namespace: str | None, kubeconfig: str | None, context: str | None
) -> None:
    """Print an address on 127.0.0.1 that opens Ray's dashboard for a job, a cluster or a service, signed in.

    The address works until you press Ctrl-C, also after a dropped connection or with a new head. Whoever has it on this
    machine can run code in the cluster.

    You need the rights to get the object, its RayCluster and pods, and to get and create pods/exec.
    """
    kind, name = kind_and_name(target)
    with opened(kubeconfig, context) as api, suppress(KeyboardInterrupt):
        namespace = namespace or api.namespace
        kubectl = kubectl_of(kubeconfig, api.reader.context.name, namespace)
        try:
            api.run(_serve(serving(partial(head.find, api.reader, kind, namespace, name), kubectl, port or 0, say)))
        except loopback.CannotListen as error:
            raise click.BadParameter(str(error), param_hint="--port") from error


async def _serve(server: AbstractAsyncContextManager[str]) -> None:
    async with AsyncExitStack() as stack:
        address = await patiently(stack.enter_async_context(server))
        say("Ray's dashboard is at this address until you press Ctrl-C:")
        click.echo(address)
        await asyncio.Event().wait()
