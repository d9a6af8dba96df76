"""A GET that follows no redirect, and whose answer cannot exhaust our memory."""

import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property

import aiohttp
from yarl import URL

SILENCE_SECONDS = 30
_CONNECT_SECONDS = 10


class Failed(Exception):
    pass


class TooLarge(Failed):
    pass


class Silent(Failed):
    pass


@dataclass(frozen=True)
class Response:
    code: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]

    async def body(self, limit: int) -> bytes:
        """It is never decompressed, so the limit is on what we hold."""
        chunks, size = [], 0
        try:
            async for chunk in self.chunks:
                size += len(chunk)
                if size > limit:
                    raise TooLarge(f"its answer is over {limit // 2**20} MiB")
                chunks.append(chunk)
            return b"".join(chunks)
        finally:
            chunks.clear()  # an error's traceback keeps this frame, and the collector runs seldom


class Client:
    def __init__(self, *, keeps_connections: bool, proxy: str | None = None, unix_socket: str | None = None) -> None:
        self._keeps_connections, self._proxy, self._unix_socket = keeps_connections, proxy, unix_socket

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        """Made at the first request, since it needs the running event loop."""
        return aiohttp.ClientSession(
            connector=self._connector(),
            proxy=self._proxy,
            headers={"User-Agent": "metaray", "Accept-Encoding": "identity"},
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    def _connector(self) -> aiohttp.BaseConnector:
        if self._unix_socket:
            return aiohttp.UnixConnector(self._unix_socket, limit=0)
        return aiohttp.TCPConnector(
            limit=0,
            use_dns_cache=False,  # a headless Service's address changes with its pod
            force_close=not self._keeps_connections,
            keepalive_timeout=60 if self._keeps_connections else None,
        )

    async def get(self, url: str, headers: dict[str, str], limit: int) -> tuple[int, bytes]:
        async with self.stream(url, headers, SILENCE_SECONDS) as response:
            return response.code, await response.body(limit)

    @asynccontextmanager
    async def stream(
        self,
        url: str,
        headers: dict[str, str],
        silence: float | None,
        tls: ssl.SSLContext | None = None,
        server_name: str | None = None,
    ) -> AsyncIterator[Response]:
        """`silence` is for how many seconds the server may send nothing. None is for ever."""
        try:
            async with self._session.get(
                URL(url, encoded=True),
                headers=headers,
                allow_redirects=False,
                ssl=tls or True,
                server_hostname=server_name,
                timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence),
            ) as response:
                yield Response(response.status, response.headers, response.content.iter_any())
        except aiohttp.SocketTimeoutError as error:
            raise Silent(f"there was no answer for {silence} seconds") from error
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            raise Failed(str(error) or type(error).__name__) from error

    async def close(self) -> None:
        await self._session.close()
