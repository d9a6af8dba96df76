"""`metaray console`."""

import asyncio
import os
import secrets
import socket
from contextlib import suppress

import click
from aiohttp import web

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
        token = secrets.token_hex(24)
        app = create_app(api.reader, namespace or "", api.namespace, token)
        api.run(_serve(app, _listen(port), token))


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise click.BadParameter(f"cannot listen on {port}: {reason}", param_hint="--port") from error


async def _serve(app: web.Application, listener: socket.socket, token: str) -> None:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        click.echo(f"The console is at {address} until you press Ctrl-C")
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
