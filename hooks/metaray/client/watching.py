"""Waits until each of some objects has come to something, with one watch for each kind and namespace."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from metaray.client import relay
from metaray.client.errors import Timeout
from metaray.client.relay import Relay
from metaray.clients.informer import Informer
from metaray.clients.kubernetes import Kubernetes
from metaray.kube.json import Json
from metaray.kube.kinds import Kind

if TYPE_CHECKING:
    from metaray.client.objects import RayObject

_LOOK_SECONDS, _REST_SECONDS = 1, 0.02
_NAMED = 5

Obstacle = Callable[["RayObject", float], str | None]
"""From an object as it is now, and for how many seconds it has been watched: what it waits for, or None if nothing."""


def until(objects: Sequence["RayObject"], obstacle: Obstacle, timeout: float | None) -> None:
    """The objects are kept current meanwhile. They are looked at once, however short the timeout."""
    if objects:
        session = objects[0]._session
        relay.result_of(session, lambda reader, screen: _Watch(reader, objects, obstacle, screen).to_the_end(timeout))


@dataclass
class _Group:
    objects: list["RayObject"]
    informer: Informer[None]


class _Watch:
    def __init__(self, reader: Kubernetes, objects: Sequence["RayObject"], obstacle: Obstacle, screen: Relay) -> None:
        self._reader, self._obstacle, self._screen, self._changed = reader, obstacle, screen, asyncio.Event()
        places: dict[tuple[Kind, str], list[RayObject]] = defaultdict(list)
        for obj in objects:
            places[obj._kind, obj.namespace].append(obj)
        self._groups = [self._group(*place, members) for place, members in places.items()]
        self._watched_seconds = 0.0

    def _group(self, kind: Kind, namespace: str, objects: list["RayObject"]) -> _Group:
        by_uid: dict[str, list[RayObject]] = defaultdict(list)
        for obj in objects:
            by_uid[obj.uid].append(obj)

        def keep(found: Json) -> None:
            for obj in by_uid.get(found["metadata"]["uid"], ()):
                obj._keep(found)

        name = objects[0].name if len(objects) == 1 else ""
        return _Group(objects, Informer(self._reader, kind, namespace, keep, self._changed, name))

    async def to_the_end(self, timeout: float | None) -> None:
        tasks = [asyncio.create_task(group.informer.run()) for group in self._groups]
        for task in tasks:
            task.add_done_callback(lambda _: self._changed.set())
        try:
            await self._look_until_done(tasks, timeout)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _look_until_done(self, tasks: list[asyncio.Task[None]], timeout: float | None) -> None:
        clock = asyncio.get_running_loop().time
        began = looked = clock()
        while True:
            self._changed.clear()
            for task in filter(asyncio.Task.done, tasks):
                task.result()
            is_late = timeout is not None and clock() - began >= timeout
            if all(group.informer.has_tried.is_set() for group in self._groups):
                if not any(group.informer.error for group in self._groups):
                    self._watched_seconds += clock() - looked
                waits = self._waits()
                if not waits:
                    return
                if is_late:
                    raise Timeout(_sentence(f"Gave up after {timeout:g} seconds", waits))
                self._screen.waiting(self._summary(waits))
            looked = clock()
            left = _LOOK_SECONDS if timeout is None or is_late else min(_LOOK_SECONDS, began + timeout - clock())
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await self._changed.wait()
            await asyncio.sleep(_REST_SECONDS)  # so one look takes in a burst of changes

    def _waits(self) -> dict[str, str]:
        waits = {}
        for group in self._groups:
            informer, error = group.informer, group.informer.error
            if informer.lasting_refusal:
                raise informer.lasting_refusal
            for obj in list(group.objects):
                if error and error.code != 404:
                    waits[str(obj)] = f"The connection to Kubernetes is lost. Trying again. {error.reason}"
                    continue
                if obj.uid not in informer.items:
                    obj._is_deleted = True
                text = self._obstacle(obj, self._watched_seconds)
                if text is None:
                    group.objects.remove(obj)
                else:
                    waits[str(obj)] = text
        return waits

    def _summary(self, waits: dict[str, str]) -> str:
        if len(waits) > 1:
            return f"Waiting for {len(waits)} objects"
        ((name, text),) = waits.items()
        return f"{name}: {text}"


def _sentence(lead: str, waits: dict[str, str]) -> str:
    lines = [f"  {name}: {text}" for name, text in waits.items()]
    more = [f"  and {len(lines) - _NAMED} more"] if len(lines) > _NAMED else []
    return "\n".join([f"{lead}. Still waiting for:", *lines[:_NAMED], *more])
