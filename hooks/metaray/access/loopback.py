"""A web server for one user of this machine. The console and the way to Ray's dashboard are both such servers."""

import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from metaray.errors import MetarayError

_OWN_HOSTS = ("127.0.0.1", "localhost", "[::1]")


class CannotListen(MetarayError):
    pass


def new_secret() -> str:
    return secrets.token_hex(24)


def is_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def is_for_this_machine(request: web.Request) -> bool:
    """Another site can point a name of its own at 127.0.0.1."""
    return host_and_port(request)[0] in _OWN_HOSTS


def host_and_port(request: web.Request) -> tuple[str, str]:
    """Any port will do, as through `ssh -L`."""
    given = request.headers.get("Host", "").lower()
    host, _, port = given.rpartition(":")
    return (host, port) if port.isascii() and port.isdigit() else (given, "80")


@asynccontextmanager
async def serving(app: web.Application, port: int, *, handler_cancellation: bool = False) -> AsyncIterator[str]:
    """Yields the address, with no path. No request is logged, since it may have the secret."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise CannotListen(f"cannot listen on {port}: {reason}") from error
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, handler_cancellation=handler_cancellation)
    with listener:
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            await runner.cleanup()
