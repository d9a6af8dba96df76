"""All Ray objects of a namespace, or of every one, for `list` and the console."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from metaray.api.rayjob import State
from metaray.clients.errors import Unreadable
from metaray.clients.informer import Informer
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.view import gaps, summary
from metaray.view.gaps import Gap
from metaray.view.summary import Summary

STATES = (
    "New",
    *(word.value for word in State if word),
    *("Ready", "Not ready", "Upgrading", "Update failed", "Scheduled", "Idle", "Terminating", "Managed elsewhere"),
)
"""The words that a row can have."""


@dataclass(frozen=True)
class Filter:
    kinds: tuple[Kind, ...] = kinds.RAY
    selector: str = ""
    """Of labels. The API server reads it."""
    states: tuple[str, ...] = ()

    def has_state(self, row: Summary) -> bool:
        return not self.states or state_key(row.state.word) in map(state_key, self.states)


def state_key(word: str) -> str:
    """`Not ready` may be typed as `NotReady` or `not-ready`."""
    return "".join(filter(str.isalpha, word)).lower()


@dataclass(frozen=True)
class Details:
    """What a row has beside its summary."""

    command: str
    labels: dict[str, str]

    @classmethod
    def of(cls, obj: Json) -> "Details":
        command = dig(obj, "spec", "entrypoint") or dig(obj, "spec", "jobTemplate", "entrypoint") or ""
        return cls(str(command), obj["metadata"].get("labels") or {})


@dataclass(frozen=True)
class Listing:
    namespace: str
    """Empty for all."""
    rows: list[Summary]
    """The most urgent first."""
    gaps: list[Gap]
    """One for each kind that is left out, or out of date."""
    kinds: tuple[Kind, ...] = kinds.RAY
    """Those that were asked for."""
    details: dict[str, Details] = field(default_factory=dict)
    others: dict[str, Summary] = field(default_factory=dict)
    """These two are by UID. The others are the rows that the filter leaves out."""

    @property
    def notes(self) -> list[str]:
        return gaps.clauses(self.gaps, "" if self.namespace else " in all namespaces")

    @property
    def has_no_kind(self) -> bool:
        """Whether none could be read."""
        return len(self.gaps) == len(self.kinds)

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
    def __init__(self, reader: Kubernetes, namespace: str, wanted: Filter | None = None) -> None:
        """It reads every kind whatever is wanted, since a job's trouble can be that of its cluster."""
        self.changed = asyncio.Event()
        self._namespace, self._wanted = namespace, wanted or Filter()
        self._rows = [Informer(reader, kind, namespace, partial(_row, kind), self.changed) for kind in kinds.RAY]
        self._selected = {
            kind: Informer(reader, kind, namespace, lambda _: None, self.changed, selector=self._wanted.selector)
            for kind in self._wanted.kinds
            if self._wanted.selector
        }
        self._informers: list[Informer[Any]] = [*self._rows, *self._selected.values()]
        self._tasks: dict[Informer[Any], asyncio.Task[None]] = {}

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
        found: dict[str, tuple[Summary, Details]] = {}
        for informer in self._rows:
            if not informer.error or informer.error.code != 403:
                found |= informer.items
        every = sorted(summary.together((row for row, _ in found.values()), now).values(), key=lambda row: row.order)
        return Listing(
            self._namespace,
            [row for row in every if self._is_wanted(row)],
            self._gaps(),
            self._wanted.kinds,
            {uid: details for uid, (_, details) in found.items()},
            {row.uid: row for row in every if not self._is_wanted(row)},
        )

    def _is_wanted(self, row: Summary) -> bool:
        if row.kind not in self._wanted.kinds or not self._wanted.has_state(row):
            return False
        return not self._selected or row.uid in self._selected[row.kind].items

    def _gaps(self) -> list[Gap]:
        lacking: dict[Kind, Gap] = {}
        for informer in self._informers:
            if informer.kind in self._wanted.kinds and (informer.error or not informer.has_loaded):
                gap = Gap(informer.kind.plural, informer.error, is_stale=informer.has_loaded)
                lacking.setdefault(informer.kind, gap)
        return list(lacking.values())

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()


def _row(kind: Kind, obj: Json) -> tuple[Summary, Details]:
    return summary.of(kind, obj), Details.of(obj)
