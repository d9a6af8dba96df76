"""Lists that wait their turn, and share it. A list that begins after a question was asked is fresh enough for it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from metaray.decision.facts import List
from metaray.kube import names
from metaray.kube.json import Json, dig

Selector = dict[str, str]


class BatchedLists:
    """Of the lists that differ only in their labels' values, one runs at a time. Those behind it become one."""

    def __init__(self, fetch: Callable[[List], Awaitable[list[Json]]]) -> None:
        self._fetch = fetch
        self._running: dict[List, asyncio.Task[list[Json]]] = {}
        self._next: dict[List, tuple[asyncio.Task[list[Json]], list[Selector]]] = {}

    async def items(self, query: List) -> list[Json]:
        selector = dict(pair.partition("=")[::2] for pair in query.labels.split(","))
        if not all(value and names.is_label_value(value) for value in selector.values()):  # it would fail the others
            return await self._fetch(query)
        shape = replace(query, labels=",".join(selector))
        if shape not in self._next:
            task = asyncio.create_task(self._take_turn(shape))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # everyone may have given up
            self._next[shape] = task, []
        task, selectors = self._next[shape]
        selectors.append(selector)
        found = await asyncio.shield(task)
        return [item for item in found if selector.items() <= (dig(item, "metadata", "labels") or {}).items()]

    async def _take_turn(self, shape: List) -> list[Json]:
        if shape in self._running:
            await asyncio.wait([self._running[shape]])
        self._running[shape], selectors = self._next.pop(shape)
        terms = (_term(key, sorted({selector[key] for selector in selectors})) for key in selectors[0])
        try:
            return await self._fetch(replace(shape, labels=",".join(terms)))
        finally:
            del self._running[shape]


def _term(key: str, values: list[str]) -> str:
    return f"{key}={values[0]}" if len(values) == 1 else f"{key} in ({','.join(values)})"
