"""GETs to the API server."""

import asyncio
import textwrap
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Protocol
from urllib.parse import quote, urlencode

from pydantic_core import from_json
from yarl import URL

from metaray.clients import http
from metaray.clients.cached_lists import CachedLists
from metaray.clients.context import Context
from metaray.clients.errors import Unreadable
from metaray.kube import kinds
from metaray.kube.json import Json, dig, json_object, present
from metaray.kube.kinds import Kind
from metaray.reconcile.facts import Get, List, ReadLog

_STREAM_SILENCE_SECONDS = 60
_LIMIT = 192 * 2**20
_LOG_LIMIT, _LOG_SECONDS = 16 * 2**20, 2
_REFUSAL_BYTES = 2**16
_PAGE = 100
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


class Connection(Protocol):
    namespace: str
    context: Context

    def stream(
        self, path: str, headers: dict[str, str], silence: float | None
    ) -> AbstractAsyncContextManager[http.Response]:
        """A GET. It raises `http.Failed` if the API server cannot be reached."""

    async def close(self) -> None: ...


def path_of(kind: Kind, namespace: str, name: str = "") -> str:
    root = f"/apis/{kind.api_version}" if kind.group else f"/api/{kind.api_version}"
    parts = ["namespaces", namespace, kind.plural] if namespace else [kind.plural]
    if name:
        parts.append(name)
    return "/".join([root, *(quote(part, safe="") for part in parts)])


def _refusal(path: str, code: int, body: bytes) -> Unreadable:
    text = body[:_REFUSAL_BYTES].decode(errors="replace")
    message = str(json_object(text).get("message") or text)
    return Unreadable(textwrap.shorten(f"{code} {message}", 500, placeholder=" …", break_on_hyphens=False), code, path)


class Kubernetes:
    def __init__(self, connection: Connection, *, is_nearby: bool = False) -> None:
        """Only from nearby does a slow list mean a slow etcd. From afar, a way round that would add round trips."""
        self._connection = connection
        self._cached_lists = CachedLists(self._fetch_list) if is_nearby else None

    @property
    def context(self) -> Context:
        return self._connection.context

    async def get(self, query: Get) -> Json | None:
        if not query.name.strip(".") or "/" in query.name or "%" in query.name:  # no object can have such a name
            return None
        accept = _METADATA_ONLY.replace("List", "") if query.metadata_only else "application/json"
        return await self.read(path_of(query.kind, query.namespace, query.name), accept)

    async def list(self, query: List) -> list[Json]:
        try:
            if self._cached_lists:
                return await self._cached_lists.items(query)
            return (await self._fetch_list(query, {})).get("items") or []
        except Unreadable as error:
            if query.is_optional and error.code == 403:
                return []
            raise

    async def _fetch_list(self, query: List, options: dict[str, str]) -> Json:
        parameters = urlencode(present(labelSelector=query.labels, fieldSelector=query.fields, **options))
        accept = _METADATA_ONLY if query.metadata_only else "application/json"
        return await self.read(f"{path_of(query.kind, query.namespace)}?{parameters}", accept) or {}

    async def in_pages(self, kind: Kind, namespace: str) -> AsyncIterator[Json]:
        """The objects of a kind in one namespace or all, read in pages so that few are held at once."""
        try:
            async for page in self.pages(kind, namespace):
                for item in page.get("items") or []:
                    yield item
        except Unreadable as error:
            if error.code != 404:
                raise

    async def pages(self, kind: Kind, namespace: str, fields: str = "", labels: str = "") -> AsyncIterator[Json]:
        """A kind that is not installed is an error with the code 404."""
        options = present(limit=_PAGE, fieldSelector=fields, labelSelector=labels)
        while True:
            path = f"{path_of(kind, namespace)}?{urlencode(options)}"
            page = await self.read(path)
            if page is None:
                raise Unreadable(f"404 the server has no {kind.plural}", 404, path)
            yield page
            position = dig(page, "metadata", "continue")
            if not position:
                return
            options["continue"] = position

    async def lines(self, path: str, silence: float | None = None) -> AsyncIterator[bytes]:
        """The lines of a watch or a log as they come, each with its end if it has one.

        A line that a broken stream has cut is left out. A log that is followed may be silent for ever: the
        connection's own pings notice that it is dead.
        """
        if URL(path).query.get("follow") != "true":
            silence = silence or _STREAM_SILENCE_SECONDS
        rest = b""
        try:
            async with self._connection.stream(path, {}, silence) as response:
                if response.code != 200:
                    raise _refusal(path, response.code, await response.body(_LIMIT))
                async for chunk in response.chunks:
                    *whole, rest = (rest + chunk).split(b"\n")
                    for line in whole:
                        yield line + b"\n"
            if rest:
                yield rest
        except http.Failed as error:
            raise Unreadable(str(error), path=path) from error

    async def read(self, path: str, accept: str = "application/json") -> Json | None:
        """The object at a path, or None if there is none."""
        try:
            code, body = await self.raw(path, {"Accept": accept}, _LIMIT)
            found: Json | None = from_json(body) if code == 200 else None
        except (http.Failed, ValueError) as error:
            raise Unreadable(str(error), path=path) from error
        if code not in (200, 404):
            raise _refusal(path, code, body)
        return found

    async def text(self, path: str, headers: dict[str, str] | None = None) -> str:
        try:
            code, body = await self.raw(path, headers or {}, _LIMIT)
        except http.Failed as error:
            raise Unreadable(str(error), path=path) from error
        if code != 200:
            raise _refusal(path, code, body)
        return body.decode(errors="replace")

    async def log(self, query: ReadLog) -> str | None:
        """A kubelet that hangs or fails is a fact about one pod, and no outage of Kubernetes."""
        options = urlencode({"container": query.container, "tailLines": query.lines})
        path = f"{path_of(kinds.POD, query.namespace, query.pod)}/log?{options}"
        try:
            async with asyncio.timeout(_LOG_SECONDS):
                code, body = await self.raw(path, {}, _LOG_LIMIT)
        except (http.Failed, TimeoutError):
            return None
        is_gone = body.startswith(b"unable to retrieve container logs")
        return body.decode(errors="replace") if code == 200 and not is_gone else None

    async def raw(self, path: str, headers: dict[str, str], limit: int) -> tuple[int, bytes]:
        async with self.response(path, headers) as response:
            return response.code, await response.body(limit)

    def response(self, path: str, headers: dict[str, str]) -> AbstractAsyncContextManager[http.Response]:
        return self._connection.stream(path, headers, http.SILENCE_SECONDS)

    async def close(self) -> None:
        await self._connection.close()
