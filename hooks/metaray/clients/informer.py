"""A copy of the objects of one kind that keeps itself current, by a list and then a watch."""

import asyncio
import time
from collections.abc import Callable
from typing import Generic, TypeVar
from urllib.parse import urlencode

from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import WATCH_SECONDS, Kubernetes, path_of
from metaray.kube.json import Json, dig, json_object, present
from metaray.kube.kinds import Kind

T = TypeVar("T")

_PAUSE_SECONDS = 1
_REFUSED_SECONDS = 10


class Informer(Generic[T]):
    def __init__(
        self,
        reader: Kubernetes,
        kind: Kind,
        namespace: str,
        reduce: Callable[[Json], T],
        changed: asyncio.Event,
        name: str = "",
    ) -> None:
        self._reader, self._reduce, self._changed = reader, reduce, changed
        self._fields = f"metadata.name={name}" if name else ""
        self.kind, self.namespace = kind, namespace
        self.items: dict[str, T] = {}
        """What `reduce` keeps of each object, by its UID. It stays as it was while there is an error."""
        self.error: Unreadable | None = None
        self.has_tried = asyncio.Event()

    async def run(self) -> None:
        pause = _PAUSE_SECONDS
        while True:
            try:
                version = await self.load()
                while version:
                    version = await self._watch(version)
            except Unreadable as error:
                self._settle(error)
            is_refused = self.error and self.error.code in (401, 403)
            pause = min(2 * pause, _REFUSED_SECONDS) if is_refused else _PAUSE_SECONDS
            await asyncio.sleep(pause)

    async def load(self) -> str:
        """Lists the objects, and returns the version to watch from."""
        items: dict[str, T] = {}
        version = ""
        async for page in self._reader.pages(self.kind, self.namespace, self._fields):
            items |= {obj["metadata"]["uid"]: self._reduce(obj) for obj in page.get("items") or []}
            version = dig(page, "metadata", "resourceVersion") or ""
        self.items = items
        self._settle(None)
        return version

    async def _watch(self, version: str) -> str:
        """Returns the version to go on from, or nothing if a new list is needed."""
        options = present(
            watch=1,
            resourceVersion=version,
            allowWatchBookmarks="true",
            timeoutSeconds=WATCH_SECONDS,
            fieldSelector=self._fields,
        )
        began = time.monotonic()
        try:
            async for line in self._reader.lines(f"{path_of(self.kind, self.namespace)}?{urlencode(options)}"):
                event = json_object(line.decode(errors="replace"))
                if event.get("type") not in ("ADDED", "MODIFIED", "DELETED", "BOOKMARK"):
                    return ""
                version = event["object"]["metadata"]["resourceVersion"]
                self._apply(event["type"], event["object"])
        except Unreadable as error:
            if error.code:
                raise
            return ""  # load balancers cut quiet streams, so only the next list can say that the server is away
        return version if time.monotonic() - began > _PAUSE_SECONDS else ""

    def _apply(self, change: str, obj: Json) -> None:
        if change == "DELETED":
            self.items.pop(obj["metadata"]["uid"], None)
        elif change != "BOOKMARK":
            self.items[obj["metadata"]["uid"]] = self._reduce(obj)
        self._changed.set()

    def _settle(self, error: Unreadable | None) -> None:
        self.error = error
        self.has_tried.set()
        self._changed.set()
