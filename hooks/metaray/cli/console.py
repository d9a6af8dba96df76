"""`metaray console`."""

import asyncio
from contextlib import suppress

import click
from aiohttp import web

from metaray.access import loopback
from metaray.cli.options import cluster_options, namespace_option
from metaray.clients.blocking import opened
from metaray.console.app import create_app


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8266, show_default=True, help="The port. 0 takes a free one."
)
@namespace_option
@cluster_options
def console(port: int, namespace: str | None, kubeconfig: str | None, context: str | None) -> None:
    """Serve a read-only web page of all Ray objects on 127.0.0.1, with your own rights.

    It shows every namespace, or with -n only that one. The address that it prints has a token, without which it shows
    nothing.
    """
    with opened(kubeconfig, context) as api, suppress(KeyboardInterrupt):
        token = loopback.new_secret()
        app = create_app(api.reader, namespace or "", api.namespace, token)
        try:
            api.run(_serve(app, port, token))
        except loopback.CannotListen as error:
            raise click.BadParameter(str(error), param_hint="--port") from error


async def _serve(app: web.Application, port: int, token: str) -> None:
    async with loopback.serving(app, port) as address:
        click.echo(f"The console is at {address}/?token={token} until you press Ctrl-C")
        await asyncio.Event().wait()
