"""All Ray objects of a namespace, or of every one, for `list` and the console."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from metaray.clients.errors import Unreadable
from metaray.clients.informer import Informer
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds
from metaray.view import gaps, summary
from metaray.view.gaps import Gap
from metaray.view.summary import Summary


@dataclass(frozen=True)
class Listing:
    namespace: str
    """Empty for all."""
    rows: list[Summary]
    """The most urgent first."""
    gaps: list[Gap]
    """One for each kind that is left out, or out of date."""

    @property
    def notes(self) -> list[str]:
        return gaps.clauses(self.gaps, "" if self.namespace else " in all namespaces")

    @property
    def has_no_kind(self) -> bool:
        """Whether none could be read."""
        return len(self.gaps) == len(kinds.RAY)

    @property
    def lacks_every_crd(self) -> bool:
        return self.has_no_kind and all(gap.code == 404 for gap in self.gaps)

    @property
    def refusal(self) -> Unreadable | None:
        """If the user may list none of the kinds that there are."""
        if not self.has_no_kind or any(gap.is_a_fault for gap in self.gaps):
            return None
        return next((gap.error for gap in self.gaps if gap.code == 403), None)

    @property
    def outage(self) -> Unreadable | None:
        """If a fault keeps every kind from being read."""
        if not self.has_no_kind or any(not gap.error for gap in self.gaps):
            return None
        return next((gap.error for gap in self.gaps if gap.is_a_fault), None)


class Lister:
    def __init__(self, reader: Kubernetes, namespace: str) -> None:
        self.changed = asyncio.Event()
        self._namespace = namespace
        self._informers = [
            Informer(reader, kind, namespace, partial(summary.of, kind), self.changed) for kind in kinds.RAY
        ]
        self._tasks: dict[Informer[Summary], asyncio.Task[None]] = {}

    async def load(self) -> None:
        """Reads each kind once."""
        await asyncio.gather(*(informer.load() for informer in self._informers))

    def watch(self) -> None:
        """Keeps each kind current until `close`. Called again, it has those that are logged out try once more."""
        for informer in self._informers:
            task = self._tasks.get(informer)
            if not task or (task.done() and informer.is_logged_out):
                informer.has_tried.clear()
                self._tasks[informer] = asyncio.create_task(informer.run())
                self._tasks[informer].add_done_callback(lambda _: self.changed.set())

    async def first_answers(self) -> None:
        await asyncio.gather(*(informer.has_tried.wait() for informer in self._informers))

    @property
    def refused_login(self) -> Unreadable | None:
        return next((informer.error for informer in self._informers if informer.is_logged_out), None)

    def listing(self, now: datetime) -> Listing:
        for task in self._tasks.values():
            if task.done():
                task.result()  # rows that nothing keeps current must not pass for live ones
        found: list[Summary] = []
        lacking = []
        for informer in self._informers:
            if informer.error or not informer.has_loaded:
                lacking.append(Gap(informer.kind.plural, informer.error, is_stale=informer.has_loaded))
            if not informer.error or informer.error.code != 403:
                found += informer.items.values()
        rows = sorted(summary.together(found, now).values(), key=lambda row: row.order)
        return Listing(self._namespace, rows, lacking)

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
