"""Ray's dashboard at an address on this machine, which follows the object's head."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from aiohttp import web
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from metaray.access import dashboard_guard, loopback
from metaray.access.head import Head
from metaray.access.relay import relay
from metaray.access.tunnel import Tunnels
from metaray.clients.errors import Unreadable
from metaray.clients.kubectl import Kubectl
from metaray.errors import MetarayError
from metaray.view.lookup import Missing

FindHead = Callable[[], Awaitable[Head]]
Say = Callable[[str], None]

_HEAD_SECONDS = 5
"""How long a head counts as the object's. A service's former cluster can live on, and still answer."""
_IDLE_SECONDS = 60
_LARGEST_REQUEST = 2**30


@asynccontextmanager
async def serving(find_head: FindHead, kubectl: Kubectl, port: int, say: Say) -> AsyncIterator[str]:
    """Yields the address once the dashboard has answered. `say` hears of each new head, and of each new trouble."""
    heads, tunnels, news, secret = _Heads(find_head), Tunnels(kubectl), _News(say), loopback.new_secret()

    async def note_the_answer(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        answer = await send(request)
        if heads.last:
            news.tell(f"Connected to pod {heads.last.pod.name}, the head of RayCluster {heads.last.cluster}.")
        return answer

    session = aiohttp.ClientSession(
        connector=_Connector(heads, tunnels),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),  # a log may be followed for ever
        auto_decompress=False,
        skip_auto_headers=("Accept-Encoding", "Content-Type"),
        middlewares=(note_the_answer,),
    )
    gateway = _Gateway(heads, session, f"/{secret}", news)
    app = web.Application(client_max_size=_LARGEST_REQUEST)
    app.router.add_route("*", "/{path:.*}", gateway.answer)
    dashboard_guard.protect(app, secret)
    try:
        async with session, loopback.serving(app, port, handler_cancellation=True) as address:
            await gateway.check()
            yield f"{address}/{secret}/"
    finally:
        await tunnels.wait_closed()


class _News:
    """The dashboard's page asks every few seconds, and the same thing is said only once."""

    def __init__(self, say: Say) -> None:
        self._say, self._last = say, ""

    def tell(self, sentence: str) -> None:
        if sentence != self._last:
            self._last = sentence
            self._say(sentence)


class _Heads:
    def __init__(self, find: FindHead) -> None:
        self._find = find
        self.last: Head | None = None
        self._found_at = 0.0

    async def present(self) -> Head:
        if not self.last or time.monotonic() - self._found_at > _HEAD_SECONDS:
            self.last = await self._find()
            self._found_at = time.monotonic()
        return self.last

    def forget(self) -> None:
        self.last = None


class _Connector(aiohttp.BaseConnector):
    """aiohttp keeps the connections for the next request, and asks for a new one when one has dropped."""

    def __init__(self, heads: _Heads, tunnels: Tunnels) -> None:
        super().__init__(keepalive_timeout=_IDLE_SECONDS)
        self._heads, self._tunnels = heads, tunnels

    async def _create_connection(self, *_: Any, **__: Any) -> ResponseHandler:
        self._heads.forget()  # the last connection may have dropped because its head has gone
        opened = await self._tunnels.open(await self._heads.present())
        loop = asyncio.get_running_loop()
        return (await loop.create_connection(lambda: ResponseHandler(loop), sock=opened))[1]


class _Gateway:
    def __init__(self, heads: _Heads, session: aiohttp.ClientSession, root: str, news: _News) -> None:
        self._heads, self._session, self._root, self._news = heads, session, root, news

    async def check(self) -> None:
        """So that a missing right is the command's error, and not a page's."""
        try:
            async with self._session.get(await self._target("/api/version"), headers={"Host": "localhost"}) as answer:
                await answer.read()
        except aiohttp.ClientError as error:
            raise MetarayError(f"the dashboard has not answered: {error}") from error

    async def answer(self, request: web.Request) -> web.StreamResponse:
        try:
            target = await self._target(request.rel_url.raw_path_qs.removeprefix(self._root))
            return await relay(request, self._session, target, self._root)
        except Missing as missing:
            return self._unavailable(". ".join(filter(None, [str(missing), missing.advice])))
        except (MetarayError, Unreadable) as error:
            return self._unavailable(str(error))
        except aiohttp.ClientError:
            return self._unavailable("the connection to the head has dropped")

    async def _target(self, path: str) -> URL:
        """The host only keeps one head's connections apart from another's."""
        head = await self._heads.present()
        return URL(f"http://{head.pod.metadata.uid}{path}", encoded=True)

    def _unavailable(self, clause: str) -> web.Response:
        sentence = f"The dashboard is unavailable: {clause.rstrip('.')}."
        self._news.tell(sentence)
        text = f"{sentence}\n\nThis page tries again by itself.\n"
        return web.Response(status=503, text=text, headers={"Refresh": "3", "X-Content-Type-Options": "nosniff"})
