"""Passes the user's own requests on to Ray's dashboard, and Ray's answers back.

This is the one module that sends other methods than GET. It sends only what it has received, and makes up no request.
"""

import asyncio
from contextlib import suppress

import aiohttp
from aiohttp import WSCloseCode, WSMsgType, web
from yarl import URL

_HOP_BY_HOP = {"connection", "keep-alive", "proxy-authorization", "te", "trailer", "transfer-encoding", "upgrade"}
_NOT_FOR_RAY = _HOP_BY_HOP | {
    *("cookie", "authorization", "x-ray-authorization"),  # they belong to other servers on this machine
    "referer",  # it has the secret, and Ray logs it
    *("content-length", "content-encoding", "expect"),  # the body is read and decoded first
}
_NOT_FOR_THE_BROWSER = _HOP_BY_HOP | {"set-cookie"}
"""Ray's cookie is its token, and a browser would send that to every port of this machine."""

_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


async def relay(request: web.Request, session: aiohttp.ClientSession, target: URL, root: str) -> web.StreamResponse:
    """`root` is the path at which the browser sees the dashboard, with no slash at its end."""
    headers = [(name, value) for name, value in request.headers.items() if _is_for_ray(name.lower())]
    if web.WebSocketResponse().can_prepare(request):
        return await _relay_websocket(request, session, target, headers)
    body = await request.read() or None
    async with session.request(request.method, target, headers=headers, data=body, allow_redirects=False) as answer:
        kept = [(name, value) for name, value in answer.headers.items() if name.lower() not in _NOT_FOR_THE_BROWSER]
        response = web.StreamResponse(status=answer.status, headers=kept)
        if answer.headers.get("Location", "").startswith("/"):
            response.headers["Location"] = root + answer.headers["Location"]
        try:
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
        except (aiohttp.ClientError, ConnectionError):
            if request.transport:  # a part must not look like the whole
                request.transport.close()
        return response


def _is_for_ray(header: str) -> bool:
    return header not in _NOT_FOR_RAY and not header.startswith("sec-websocket-")


async def _relay_websocket(
    request: web.Request, session: aiohttp.ClientSession, target: URL, headers: list[tuple[str, str]]
) -> web.StreamResponse:
    try:
        ray = await session.ws_connect(target, headers=headers, max_msg_size=0)
    except aiohttp.WSServerHandshakeError as refusal:
        return web.Response(status=refusal.status, text="Ray has refused the WebSocket.\n")
    async with ray:
        user = web.WebSocketResponse()
        await user.prepare(request)
        upward = asyncio.create_task(_pass_messages(user, ray))
        try:
            await _pass_messages(ray, user)
        finally:
            upward.cancel()
        return user


async def _pass_messages(source: _Socket, target: _Socket) -> None:
    """A connection that breaks is not passed on as one that has ended well."""
    with suppress(ConnectionError):
        while True:
            message = await source.receive()
            if message.type is WSMsgType.TEXT:
                await target.send_str(message.data)
            elif message.type is WSMsgType.BINARY:
                await target.send_bytes(message.data)
            elif message.type is WSMsgType.CLOSE:
                await target.close(code=message.data or WSCloseCode.OK)
                return
            else:
                await target.close(code=WSCloseCode.INTERNAL_ERROR)
                return
