"""The routes."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from metaray.clients.live import Live
from metaray.protocol.large_request import Malformed
from metaray.routes import ROUTES, Route
from metaray.server import documentation
from metaray.server.authentication import CallerToken
from metaray.server.hooks import Hooks, bad_request, json_response
from metaray.server.metrics import Metrics
from metaray.server.request_body import MAX_REQUEST_BYTES, BodyParser, TooLarge
from metaray.settings import Settings


def create_app(settings: Settings, live: Live | None = None, token: CallerToken | None = None) -> FastAPI:
    parser, metrics, release = BodyParser(), Metrics(live, settings), version("metaray")
    hooks = Hooks(settings, live, metrics)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if live:
            await live.close()

    async def respond(route: Route, request: Request) -> Response:
        if token and not token.authenticate(request.headers.get("authorization", "")):
            return json_response(
                {"detail": "Authorization: needs the bearer token"}, 401, {"WWW-Authenticate": "Bearer"}
            )
        try:
            parsed = await parser.parse(route, request)
        except TooLarge:
            return json_response({"detail": f"body: is over the limit of {MAX_REQUEST_BYTES // 2**20} MiB"}, 413)
        except Malformed as error:
            return bad_request(error.problems)
        return await hooks.call(route, parsed)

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
