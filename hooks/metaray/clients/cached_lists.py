"""Lists that are as fresh as etcd, without etcd's cost where that is high.

Before Kubernetes 1.31, or on an older etcd, a list with a selector decodes every object of the namespace. The API
server's cache filters far faster, and can be asked to catch up with the present revision first. But it learns of a
revision only with the next change to an object of that kind, so this pays only in a large and busy namespace.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

from metaray.kube.json import Json, dig
from metaray.reconcile.facts import List

SLOW_SECONDS = 0.03
_LONGEST_WAIT_SECONDS = 1.0
_REMEMBERED = 1000

Fetch = Callable[[List, dict[str, str]], Awaitable[Json]]


class CachedLists:
    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self._slow: dict[tuple[str, str], float] = {}
        """How long the last list from etcd took, by kind and namespace, where that was long."""

    async def items(self, query: List) -> list[Json]:
        usual_seconds = self._slow.get((query.kind.key, query.namespace))
        if not query.labels or usual_seconds is None:
            return await self._from_etcd(query)
        cached = await self._from_cache(query, usual_seconds)
        if cached is not None:
            return cached.get("items") or []
        return await self._from_etcd(query)

    async def _from_etcd(self, query: List) -> list[Json]:
        began = time.monotonic()
        found = await self._fetch(query, {})
        self._note((query.kind.key, query.namespace), time.monotonic() - began)
        return found.get("items") or []

    async def _from_cache(self, query: List, usual_seconds: float) -> Json | None:
        nothing = List(query.kind, query.namespace, fields="metadata.name=-", metadata_only=True)
        try:
            async with asyncio.timeout(min(2 * usual_seconds, _LONGEST_WAIT_SECONDS)):
                present = dig(await self._fetch(nothing, {}), "metadata", "resourceVersion")
                freshness = {"resourceVersion": present, "resourceVersionMatch": "NotOlderThan"}
                return await self._fetch(query, freshness) if present else None
        except TimeoutError:
            return None

    def _note(self, place: tuple[str, str], seconds: float) -> None:
        self._slow.pop(place, None)
        if seconds > SLOW_SECONDS:
            self._slow[place] = seconds
        if len(self._slow) > _REMEMBERED:
            del self._slow[next(iter(self._slow))]
