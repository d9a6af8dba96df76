"""The console's routes, and what it refuses."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.console import access, index_page, object_page
from metaray.console.inventory import Inventory
from metaray.console.rendering import Pages
from metaray.console.while_used import WhileUsed
from metaray.kube import kinds, names
from metaray.view import lookup, object_view
from metaray.view.commands import SMALL_JOB, Command
from metaray.view.listing import Listing
from metaray.view.object_view import Extras
from metaray.view.parts import PartReader

T = TypeVar("T")

_KINDS = {kind.plural: kind for kind in kinds.RAY}
_EXTRAS = Extras(events=True, output_lines=300)
_OBJECT_SECONDS, _PART_SECONDS = 5, 3
"""How long a page waits for its object, and for each other part."""
_IDLE_SECONDS = 120
_IMAGE = "docker.io/rayproject/ray:2.61.0"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def create_app(reader: Kubernetes, only_namespace: str, own_namespace: str, token: str) -> web.Application:
    console = _Console(reader, only_namespace, own_namespace)
    app = web.Application(middlewares=[access.guard(token), console.explain_errors, console.check_the_context])
    app.router.add_get("/", console.index)
    app.router.add_static("/-/static", Path(__file__).with_name("static"))
    app.router.add_get("/{namespace}/{plural}/{name}", console.one_object)
    app.on_response_prepare.append(_add_headers)
    app.cleanup_ctx.append(console.lifetime)
    return app


class _Console:
    def __init__(self, reader: Kubernetes, only_namespace: str, own_namespace: str) -> None:
        self._reader, self._own_namespace = reader, own_namespace
        self._pages = Pages(reader.context)
        self._inventory = Inventory(reader, only_namespace, own_namespace)
        self._parts: WhileUsed[str, PartReader] = WhileUsed(lambda _: PartReader(_PART_SECONDS), _IDLE_SECONDS)

    async def lifetime(self, _: web.Application) -> AsyncIterator[None]:
        yield
        self._inventory.close()
        self._parts.close()

    async def index(self, request: web.Request) -> web.Response:
        choice = index_page.Choice.read(request.query)
        listing = await self._inventory.listing(choice.namespace)
        if listing.outage:
            raise listing.outage.with_traceback(None)
        view = index_page.of(listing, choice)
        missing = await self._what_is_missing(listing, view.namespace)
        namespace = view.namespace or self._own_namespace
        first_job = self._reader.context.command("metaray", "run", "--image", _IMAGE, *SMALL_JOB, namespace=namespace)
        status = 403 if listing.refusal else 200
        return self._pages.page(
            "index.html", status, view.namespace, view=view, missing=missing, first_job=Command("Run a job", first_job)
        )

    async def _what_is_missing(self, listing: Listing, namespace: str) -> lookup.Missing | None:
        if listing.lacks_every_crd:
            return lookup.missing_crds(self._reader.context, list(kinds.RAY))
        if not namespace or any(row.namespace == namespace for row in listing.rows):
            return None
        parts = self._parts.use(namespace)
        return (await parts.read("namespace", lambda: lookup.missing_namespace(self._reader, namespace))).value

    async def one_object(self, request: web.Request) -> web.Response:
        namespace, plural, name = (request.match_info[part] for part in ("namespace", "plural", "name"))
        if plural not in _KINDS or not names.is_dns_1123(namespace):
            raise web.HTTPNotFound
        kind = _KINDS[plural]
        try:
            obj = await _in_time(lookup.find(self._reader, kind, namespace, name))
        except lookup.ObjectMissing:
            text = f"The namespace {namespace} has no {kind.name} named {name}."
            text += " It has been deleted, or was never created."
            return self._pages.message(404, "Deleted or not found", text, namespace)
        except lookup.Missing as missing:
            return self._pages.page("missing.html", 404, missing=missing)
        parts = self._parts.use(request.path)
        view = await object_view.of(self._reader, parts, kind, obj, _EXTRAS, datetime.now(UTC))
        return self._pages.page(f"{kind.name.lower()}.html", 200, namespace, view=view, **object_page.values(view))

    @web.middleware
    async def check_the_context(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """A link, or a tab that was left open, may be about another cluster with objects of the same names."""
        meant, own = request.query.get("context"), self._reader.context.name
        if not meant or meant == own:
            return await handler(request)
        shown = f"the context {own}" if own else "the cluster that it runs in"
        text = f"This address is for the context {meant}, and this console shows {shown}."
        same_place = "/" + request.rel_url.raw_path.lstrip("/")
        here = self._pages.in_context(same_place, **request.query)
        return self._pages.message(409, "Another context", text, here=here)

    @web.middleware
    async def explain_errors(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPNotFound:
            text = f"An object is at /NAMESPACE/PLURAL/NAME, where PLURAL is one of {', '.join(_KINDS)}."
            return self._pages.message(404, "No such page", text)
        except web.HTTPBadRequest as error:
            return self._pages.message(400, "That link is not valid", error.reason)
        except Unreadable as error:
            namespace = request.match_info.get("namespace") or request.query.get("namespace", "")
            return self._pages.message(*_in_words(error), namespace, detail=error.reason)


async def _in_time(request: Awaitable[T]) -> T:
    try:
        return await asyncio.wait_for(request, _OBJECT_SECONDS)
    except TimeoutError as error:
        raise Unreadable.after(_OBJECT_SECONDS) from error


def _in_words(error: Unreadable) -> tuple[int, str, str]:
    """Our status code, a title and what to do."""
    if error.code == 403:
        return 403, "Forbidden", "Your account may not read this. Ask for the right to get it."
    if error.code == 401:
        advice = "Log in. If that changes your kubeconfig, start the console again."
        return 401, "Not logged in", f"Kubernetes refuses your credentials. {advice}"
    if error.code in (0, 502, 503, 504):
        return 502, "Kubernetes is unreachable", "The page comes back by itself when the API server does."
    return 502, "Kubernetes answers with an error", "The page comes back by itself when that has passed."


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
