"""The rows of all Ray objects that the user may see. Watches keep them current, so a page costs no request."""

import asyncio
from dataclasses import dataclass
from functools import partial

from metaray.clients.informer import Informer
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds
from metaray.kube.kinds import Kind
from metaray.view import summary
from metaray.view.summary import Summary

KINDS = {kind.plural: kind for kind in kinds.RAY}
_MOST_NAMESPACES = 16


@dataclass(frozen=True)
class Listing:
    rows: list[Summary]
    namespace: str
    """The one that they are from, unless they are from all."""
    forbidden: list[Kind]


class Inventory:
    def __init__(self, reader: Kubernetes, only_namespace: str, own_namespace: str) -> None:
        self._reader, self._only, self._own = reader, only_namespace, own_namespace
        self._running: dict[str, dict[Informer[Summary], asyncio.Task[None]]] = {}

    async def listing(self, wanted: str) -> Listing:
        """All namespaces if the user's rights reach that far, and otherwise the wanted one or the user's own."""
        namespace = self._only and (wanted or self._only)
        informers = await self._informers(namespace)
        refused = _refused(informers)
        if not namespace and (len(refused) == len(informers) or (refused and wanted)):
            namespace = wanted or self._own
            informers = await self._informers(namespace)
            refused = _refused(informers)
        for informer in informers:
            if informer.error and (informer not in refused or len(refused) == len(informers)):
                raise informer.error.with_traceback(None)
        rows = [row for informer in informers if not informer.error for row in informer.items.values()]
        return Listing(rows, namespace, [informer.kind for informer in refused])

    async def _informers(self, namespace: str) -> list[Informer[Summary]]:
        if _are_logged_out(self._running.get(namespace, {})):
            await self._stop(namespace)
        running = self._running.pop(namespace, None) or dict(self._start(kind, namespace) for kind in KINDS.values())
        self._running[namespace] = running  # the least recently used is first
        if len(self._running) > _MOST_NAMESPACES:
            await self._stop(next(iter(self._running)))
        await asyncio.gather(*(informer.has_tried.wait() for informer in running))
        return list(running)

    def _start(self, kind: Kind, namespace: str) -> tuple[Informer[Summary], asyncio.Task[None]]:
        changed = asyncio.Event()
        informer = Informer(self._reader, kind, namespace, partial(summary.of, kind), changed)
        return informer, asyncio.create_task(_run_while_logged_in(informer, changed))

    async def _stop(self, namespace: str) -> None:
        tasks = self._running.pop(namespace).values()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def close(self) -> None:
        for namespace in list(self._running):
            await self._stop(namespace)


async def _run_while_logged_in(informer: Informer[Summary], changed: asyncio.Event) -> None:
    """After that it waits for a page to be asked for, since each try could start another login."""
    async with asyncio.TaskGroup() as group:
        running = group.create_task(informer.run())
        while not (informer.error and informer.error.code == 401):
            await changed.wait()
            changed.clear()
        running.cancel()


def _are_logged_out(running: dict[Informer[Summary], asyncio.Task[None]]) -> bool:
    """Not before each has tried, since another page may be waiting for that."""
    return any(task.done() for task in running.values()) and all(informer.has_tried.is_set() for informer in running)


def _refused(informers: list[Informer[Summary]]) -> list[Informer[Summary]]:
    return [informer for informer in informers if informer.error and informer.error.code == 403]
