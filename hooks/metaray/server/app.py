"""The routes."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response

from metaray.readers.live import Live
from metaray.routes import ROUTES, Route
from metaray.server.hooks import Hooks, json_response
from metaray.settings import Settings

MAX_REQUEST_BYTES = 192 * 2**20


def create_app(settings: Settings, live: Live | None = None) -> FastAPI:
    hooks = Hooks(settings, live)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if live:
            await live.close()

    def endpoint(route: Route) -> Callable[[Request], Awaitable[Response]]:
        async def hook(request: Request) -> Response:
            body = await _body(request)
            if body is None:
                return json_response({"detail": f"body: is over the limit of {MAX_REQUEST_BYTES // 2**20} MiB"}, 413)
            return await hooks.call(route, body)

        return hook

    async def health() -> dict[str, str]:
        return {"status": "ok"}

    app = FastAPI(title="metaray", version=version("metaray"), lifespan=lifespan, redoc_url=None)
    for route in ROUTES.values():
        app.post(route.path, summary=route.summary)(endpoint(route))
    app.get("/healthz", summary="Whether the process is alive")(health)
    app.get("/readyz", summary="Whether the hooks can answer")(health)
    return app


async def _body(request: Request) -> bytes | None:
    """The raw body, since FastAPI's own parsing takes four times as long as ours. None if it is too large."""
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        return None
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > MAX_REQUEST_BYTES:
            return None
        chunks.append(chunk)
    return b"".join(chunks)
