"""A copy of the objects of one kind that keeps itself current, by a list and then a watch."""

import asyncio
import time
from collections.abc import Callable
from typing import Generic, TypeVar
from urllib.parse import urlencode

from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes, path_of
from metaray.kube.json import Json, dig, json_object, present
from metaray.kube.kinds import Kind

T = TypeVar("T")

_WATCH_SECONDS, _PATIENCE_SECONDS, _DEAD_SECONDS = 4, 6, 12
"""A watch may have nothing to send. So the API server is asked to end each one soon, which is its sign of life.
A longer silence is an error, and after a still longer one the connection is given up."""
_PAUSE_SECONDS = 1
_POLL_SECONDS = 2
_REFUSED_SECONDS = 10
_TRIES = 3
"""An API server that starts can refuse anybody for a moment. But each try could start another login."""


class Informer(Generic[T]):
    def __init__(
        self,
        reader: Kubernetes,
        kind: Kind,
        namespace: str,
        reduce: Callable[[Json], T],
        changed: asyncio.Event,
        name: str = "",
        selector: str = "",
    ) -> None:
        self._reader, self._reduce, self._changed = reader, reduce, changed
        self._fields = f"metadata.name={name}" if name else ""
        self._selector = selector
        self._may_watch = True
        self._alarm: asyncio.TimerHandle | None = None
        self.kind, self.namespace = kind, namespace
        self.items: dict[str, T] = {}
        """What `reduce` keeps of each object, by its UID. It stays as it was while there is an error."""
        self.error: Unreadable | None = None
        """Why the items may be out of date. Its code is 404 if the kind is not installed."""
        self.has_tried = asyncio.Event()
        self.has_loaded = False
        self.is_logged_out = False
        self._refusals = 0

    @property
    def lasting_refusal(self) -> Unreadable | None:
        """The error, if it is one of credentials or rights that waiting will not mend."""
        is_lasting = self._refusals >= _TRIES or not self.has_loaded
        return self.error if self.error and self.error.code in (401, 403) and is_lasting else None

    async def run(self) -> None:
        """It returns only when it is logged out, and may then be run again."""
        self.is_logged_out, self._refusals = False, 0
        while True:
            await self._keep_current()
            code = self.error.code if self.error else 0
            self._refusals = self._refusals + 1 if code in (401, 403, 404) else 0
            if code == 401 and self.lasting_refusal:
                self.is_logged_out = True
                self._changed.set()
                return
            await asyncio.sleep(self._pause())

    async def load(self) -> str:
        """Lists the objects once, or notes the error. Returns the version to watch from."""
        items: dict[str, T] = {}
        version = ""
        self._set_alarm()
        try:
            async for page in self._reader.pages(self.kind, self.namespace, self._fields, self._selector):
                items |= {obj["metadata"]["uid"]: self._reduce(obj) for obj in page.get("items") or []}
                version = dig(page, "metadata", "resourceVersion") or ""
                self._set_alarm()
        except Unreadable as error:
            if error.code == 404:
                self.items = {}
            self._settle(error)
            return ""
        finally:
            self._clear_alarm()
        self.items, self.has_loaded = items, True
        self._settle(None)
        return version

    def _pause(self) -> float:
        if self._refusals:
            return min(2 * self._refusals * _PAUSE_SECONDS, _REFUSED_SECONDS)
        return _PAUSE_SECONDS if self._may_watch else _POLL_SECONDS

    async def _keep_current(self) -> None:
        """Until a new list is needed. Only a list can say what is wrong: load balancers cut quiet streams."""
        version = await self.load()
        try:
            while version and self._may_watch:
                version = await self._watch(version)
        except Unreadable as error:
            self._may_watch = error.code != 403
        finally:
            self._clear_alarm()

    async def _watch(self, version: str) -> str:
        """Returns the version to go on from, or nothing if a new list is needed."""
        options = present(
            watch=1,
            resourceVersion=version,
            allowWatchBookmarks="true",
            timeoutSeconds=_WATCH_SECONDS,
            fieldSelector=self._fields,
            labelSelector=self._selector,
        )
        began = time.monotonic()
        self._set_alarm()
        async for line in self._reader.lines(
            f"{path_of(self.kind, self.namespace)}?{urlencode(options)}", silence=_DEAD_SECONDS
        ):
            event = json_object(line.decode(errors="replace"))
            if event.get("type") not in ("ADDED", "MODIFIED", "DELETED", "BOOKMARK"):
                return ""
            version = event["object"]["metadata"]["resourceVersion"]
            self._apply(event["type"], event["object"])
            self._settle(None)
            self._set_alarm()
        self._settle(None)
        return version if time.monotonic() - began > _PAUSE_SECONDS else ""

    def _apply(self, change: str, obj: Json) -> None:
        if change == "DELETED":
            self.items.pop(obj["metadata"]["uid"], None)
        elif change != "BOOKMARK":
            self.items[obj["metadata"]["uid"]] = self._reduce(obj)

    def _set_alarm(self) -> None:
        """Silence becomes an error, and the request goes on."""
        self._clear_alarm()
        silence = Unreadable.after(_PATIENCE_SECONDS)
        self._alarm = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._settle, silence)

    def _clear_alarm(self) -> None:
        if self._alarm:
            self._alarm.cancel()

    def _settle(self, error: Unreadable | None) -> None:
        self.error = error
        self.has_tried.set()
        self._changed.set()
