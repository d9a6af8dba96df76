"""Lists that every new object of a namespace needs, such as its LimitRanges. A burst of objects shares one read."""

import asyncio
from collections.abc import Callable, Coroutine

from metaray.kube.json import Json
from metaray.reconcile.facts import List

KEPT_SECONDS = 2

Fetch = Callable[[List], Coroutine[None, None, list[Json]]]


class RecentLists:
    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self._reads: dict[List, asyncio.Task[list[Json]]] = {}

    async def items(self, query: List) -> list[Json]:
        if query not in self._reads:
            self._reads[query] = asyncio.create_task(self._fetch(query))
            asyncio.get_running_loop().call_later(KEPT_SECONDS, self._reads.pop, query)
        return await asyncio.shield(self._reads[query])  # one caller's deadline must not end the read for the others
