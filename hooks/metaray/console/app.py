"""The console's routes, and what it refuses."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.console import access, index_page, object_page
from metaray.console.inventory import KINDS, Inventory
from metaray.console.rendering import message, page
from metaray.kube import names
from metaray.view import object_view

_PATIENCE_SECONDS = 10
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def create_app(
    reader: Kubernetes, only_namespace: str, own_namespace: str, flags: list[str], token: str
) -> web.Application:
    """`flags` go on the commands that the pages suggest, so that those reach the same cluster."""
    inventory = Inventory(reader, only_namespace, own_namespace)

    async def index(request: web.Request) -> web.Response:
        choice = index_page.Choice.read(request.query)
        listing = await inventory.listing(choice.namespace)
        return page("index.html", view=index_page.of(listing, choice))

    async def one_object(request: web.Request) -> web.Response:
        namespace, plural, name = (request.match_info[part] for part in ("namespace", "plural", "name"))
        if plural not in KINDS or not names.is_dns_1123(namespace):
            raise web.HTTPNotFound
        kind = KINDS[plural]
        if view := await object_view.read(reader, kind, namespace, name, with_events=True, output_lines=300):
            return page(f"{kind.name.lower()}.html", view=object_page.of(view, flags))
        text = f"The namespace {namespace} has no {kind.name} named {name}. It has been deleted, or was never created."
        return message(404, "Deleted or not found", text)

    async def informers(_: web.Application) -> AsyncIterator[None]:
        yield
        await inventory.close()

    app = web.Application(middlewares=[access.guard(token), _explain_errors])
    app.router.add_get("/", index)
    app.router.add_static("/-/static", Path(__file__).with_name("static"))
    app.router.add_get("/{namespace}/{plural}/{name}", one_object)
    app.on_response_prepare.append(_add_headers)
    app.cleanup_ctx.append(informers)
    return app


@web.middleware
async def _explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await handler(request)
    except web.HTTPNotFound:
        return message(
            404, "No such page", f"An object is at /NAMESPACE/PLURAL/NAME, where PLURAL is one of {', '.join(KINDS)}."
        )
    except web.HTTPBadRequest as error:
        return message(400, "That link is not valid", error.reason)
    except TimeoutError:
        return _unreadable(Unreadable(f"There was no answer within {_PATIENCE_SECONDS} seconds"))
    except Unreadable as error:
        return _unreadable(error)


def _unreadable(error: Unreadable) -> web.Response:
    if error.code == 403:
        return message(
            403,
            "Forbidden",
            "Your account may not read this. Ask for the rights to get, list and watch it.",
            str(error),
        )
    if error.code == 401:
        return message(
            401,
            "Not logged in",
            "Kubernetes refuses your credentials. Log in, and reload this page. "
            "If logging in changes your kubeconfig, start the console again.",
            str(error),
        )
    return message(
        502, "Kubernetes is unreachable", "The page comes back by itself when the API server does.", str(error)
    )


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
