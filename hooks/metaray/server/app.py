"""The routes."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from metaray.readers.live import Live
from metaray.routes import ROUTES, Route
from metaray.server import documentation
from metaray.server.authentication import CallerToken
from metaray.server.hooks import Hooks, json_response
from metaray.server.metrics import Metrics
from metaray.settings import Settings

MAX_REQUEST_BYTES = 192 * 2**20


def create_app(settings: Settings, live: Live | None = None, token: CallerToken | None = None) -> FastAPI:
    hooks, metrics, release = Hooks(settings, live), Metrics(live), version("metaray")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if live:
            await live.close()

    async def respond(route: Route, request: Request) -> Response:
        if token and not token.admits(request.headers.get("authorization", "")):
            return json_response(
                {"detail": "Authorization: needs the bearer token"}, 401, {"WWW-Authenticate": "Bearer"}
            )
        body = await _body(request)
        if body is None:
            return json_response({"detail": f"body: is over the limit of {MAX_REQUEST_BYTES // 2**20} MiB"}, 413)
        return await hooks.call(route, body)

    def endpoint(route: Route) -> Callable[[Request], Awaitable[Response]]:
        async def hook(request: Request) -> Response:
            began = time.perf_counter()
            response = await respond(route, request)
            metrics.observe(route.path, response.status_code, time.perf_counter() - began)
            return response

        return hook

    async def health() -> dict[str, str]:
        return {"status": "ok", "version": release}

    async def scrape() -> Response:
        return Response(await metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    app = FastAPI(title="metaray", version=release, lifespan=lifespan, redoc_url=None)
    for route in ROUTES.values():
        app.post(route.path, summary=route.summary, openapi_extra=documentation.of_route(route))(endpoint(route))
    app.get("/healthz", summary="Whether the process is alive")(health)
    app.get("/readyz", summary="Whether the hooks can be called")(health)
    app.get("/metrics", summary="Series for Prometheus", response_class=Response)(scrape)
    documentation.add_components(app)
    return app


async def _body(request: Request) -> bytearray | None:
    """The raw body, since FastAPI's own parsing takes four times as long as ours. None if it is too large."""
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            return None
    return body
