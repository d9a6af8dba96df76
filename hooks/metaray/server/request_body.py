"""From a request's bytes to its objects, within limits on memory. FastAPI's own parsing takes four times as long."""

import asyncio
from collections.abc import AsyncIterator

from fastapi import Request
from pydantic import ValidationError

from metaray.api.base import Problem, problems_of
from metaray.protocol import large_request
from metaray.protocol.large_request import Malformed
from metaray.protocol.request import CompositeRequest
from metaray.routes import Route

MAX_REQUEST_BYTES = 192 * 2**20
_LARGE_BYTES = 2**20
_LARGE_AT_ONCE = 2


class TooLarge(Exception):
    pass


class BodyParser:
    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_LARGE_AT_ONCE)

    async def parse(self, route: Route, request: Request) -> CompositeRequest:
        if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            raise TooLarge
        body, stream = bytearray(), request.stream()
        await _read(stream, body, up_to=_LARGE_BYTES)
        if len(body) <= _LARGE_BYTES:
            return _checked(route, _parse_small(route, body))
        async with self._turns:
            await _read(stream, body, up_to=MAX_REQUEST_BYTES)
            parsed = await asyncio.to_thread(large_request.parse, body, is_decorator=route.is_decorator)
        return _checked(route, parsed)


async def _read(stream: AsyncIterator[bytes], body: bytearray, *, up_to: int) -> None:
    """Adds to the body until the stream ends, or the body is over that size."""
    async for chunk in stream:
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise TooLarge
        if len(body) > up_to:
            return


def _parse_small(route: Route, body: bytearray) -> CompositeRequest:
    try:
        return route.parse(body)
    except ValidationError as error:
        raise Malformed(*problems_of(error)) from error


def _checked(route: Route, request: CompositeRequest) -> CompositeRequest:
    if request.parent.kind not in ("", route.kind.name):
        where = "object" if route.is_decorator else "parent"
        raise Malformed(Problem((where, "kind"), f"must be {route.kind.name} on this route"))
    return request
