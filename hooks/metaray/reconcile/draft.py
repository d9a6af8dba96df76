"""An answer in the making.

Metacontroller deletes every child that an answer omits. A draft therefore keeps each observed child until it is told
to drop it, so a decision that stops early, or forgets a child, loses nothing.
"""

import json
from dataclasses import dataclass
from datetime import datetime

from metaray.api.base import Timer
from metaray.kube import kinds, labels
from metaray.kube.json import Json, present
from metaray.kube.kinds import Kind
from metaray.kube.wording import first_few
from metaray.protocol.objects import Meta
from metaray.protocol.response import Answer
from metaray.reconcile import unchanged
from metaray.reconcile.sync import Sync
from metaray.reconcile.timers import RunningTimer

AT_ONCE = 0.02
MAX_CHILD_BYTES = 256 * 1024
"""Kubernetes' limit on an object's annotations. Metacontroller copies the whole child into one of them."""
_RECHECK_SECONDS = 2.0
_BUSY_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 10, 60
_LOGGED_NAMES = 10


@dataclass(frozen=True)
class Change:
    action: str
    kind: Kind
    name: str
    reason: str
    node_type: str = ""
    """The child's label `ray.io/node-type`."""
    excess_bytes: int = 0
    """By how much the child is too large. Such a change is left out of the answer."""
    is_bookkeeping: bool = False
    """Whether it is too slight for an Event, as is an update that leaves the child's spec as it is."""


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    is_warning: bool = False
    is_standing: bool = False
    """Whether it is a problem that later syncs find again, and that is told only by the first."""


class Draft:
    def __init__(self, sync: Sync, stored_timers: dict[str, Timer]) -> None:
        self._sync, self._stored_timers = sync, stored_timers
        self._wanted: dict[tuple[str, str], Json | None] = {}
        self._dropped: set[tuple[str, str]] = set()
        self._requeue_seconds: float | None = None
        self._notes: list[str] = []
        self._sent: list[Json] = []
        self._timers: dict[str, RunningTimer] = {}
        self.events: list[Event] = []
        self.changes: list[Change] = []

    def want(self, child: Json, reason: str) -> None:
        """Asks for a child to be created or, if its kind allows that, updated."""
        kind, metadata = kinds.kind_of(child), child["metadata"]
        name = metadata["name"]
        metadata["namespace"] = self._sync.meta.namespace
        metadata["labels"] = {**metadata.get("labels", {}), labels.CONTROLLER_UID: self._sync.meta.uid}
        if not self._sync.children.has(kind, name):
            self._change("Create", kind, child, reason)
            return
        observed = self._sync.children.get(kind, name) if kind.in_place else None
        if not observed or observed.metadata.is_terminating:
            self._wanted[kind.key, name] = None
            return
        self._wanted[kind.key, name] = child
        applied = observed.metadata.last_applied
        if applied != child:
            same_specs = (observed.spec, (applied or child).get("spec"))
            self._change("Update", kind, child, reason, is_bookkeeping=child.get("spec") in same_specs)

    def provide(self, child: Json, reason: str) -> bool:
        """Wants a child, unless the user has made it already. Returns whether it exists."""
        kind, name = kinds.kind_of(child), child["metadata"]["name"]
        observed = self._sync.children.has(kind, name)
        if not observed and (live := self._sync.get_object(kind, name)) and not self._is_leftover(live.metadata):
            return True
        self.want(child, reason)
        return observed

    def hold(self, kind: Kind, name: str) -> None:
        """Keeps a child as it is, and counts it as wanted."""
        self._wanted.setdefault((kind.key, name), None)

    def drop(self, kind: Kind, child: Meta, reason: str, *, is_bookkeeping: bool = False) -> None:
        if not self.drops(kind, child.name) and not child.is_terminating:
            node_type = child.labels.get(labels.NODE_TYPE, "")
            self.changes.append(Change("Delete", kind, child.name, reason, node_type, is_bookkeeping=is_bookkeeping))
        self._dropped.add((kind.key, child.name))

    def drops(self, kind: Kind, name: str) -> bool:
        return (kind.key, name) in self._dropped

    def drop_unwanted(self, kind: Kind, reason: str) -> None:
        for name, child in self._sync.children.of(kind).items():
            if (kind.key, name) not in self._wanted:
                self.drop(kind, child.metadata, reason)

    def event(self, reason: str, message: str, *, is_warning: bool = False, is_standing: bool = False) -> None:
        """Tells of something that the stored status does not show yet. Changes to children are told by themselves."""
        self.events.append(Event(reason, message, is_warning, is_standing))

    def send(self, obj: Json) -> None:
        """For an object of a kind that is no child kind, such as an Event. It is created, and then forgotten."""
        self._sent.append(obj)

    def note(self, change: str) -> None:
        """Logs a change that is made to no child."""
        self._notes.append(change)

    def requeue_after(self, seconds: float) -> None:
        self._requeue_seconds = max(AT_ONCE, min(seconds, self._requeue_seconds or seconds))

    def poll_after(self, seconds: float) -> None:
        """Wakes to ask what no event would tell us. Under load that is put off, though not for long."""
        self.requeue_after(self.stretched(seconds))

    def stretched(self, seconds: float) -> float:
        longest = max(seconds, min(3 * seconds, _SLOWEST_POLL_SECONDS), _BUSY_POLL_SECONDS)
        return min(seconds * max(self._sync.load, 1) ** 2, longest)

    def requeue_at(self, moment: datetime | None) -> None:
        if moment and moment > self._sync.now:
            self.requeue_after(-self._sync.seconds_since(moment))

    def run_timer(self, name: str, limit_seconds: float) -> RunningTimer:
        """Starts a timer, or keeps it running. One that a sync does not ask for is forgotten."""
        earlier = self._stored_timers.get(name)
        timer = self._timers[name] = RunningTimer.at(self._sync.stamp, earlier, limit_seconds)
        self.requeue_at(timer.next_probe_time)
        if timer.has_run_out and timer.stored != earlier:  # the next sync may have no more need of it
            self.requeue_after(_RECHECK_SECONDS)
        return timer

    def with_timers(self, status: Json) -> Json:
        others = {key: value for key, value in status.items() if key != "timers"}
        return others | present(timers={name: timer.stored.as_json() for name, timer in self._timers.items()})

    def answer(self, status: Json, *, finalized: bool | None = None, recheck: float = _RECHECK_SECONDS) -> Answer:
        if self.changes:  # Metacontroller swallows conflicts, and backs off for minutes after errors
            self.requeue_after(recheck)
        body: Json = {"status": self.with_timers(status), "children": self._children()}
        if self._requeue_seconds:
            body["resyncAfterSeconds"] = round(self._requeue_seconds + 0.0005, 3)
        if finalized is not None:
            body["finalized"] = finalized
        return Answer(body, [*self._notes, *self._summary()])

    def _change(self, action: str, kind: Kind, child: Json, reason: str, *, is_bookkeeping: bool = False) -> None:
        name, excess = child["metadata"]["name"], max(_annotation_bytes(child) - MAX_CHILD_BYTES, 0)
        self._wanted[kind.key, name] = None if excess else child
        node_type = child["metadata"]["labels"].get(labels.NODE_TYPE, "")
        self.changes.append(Change(action, kind, name, reason, node_type, excess, is_bookkeeping))

    def _children(self) -> list[Json]:
        observed = self._sync.children
        wanted = {key: child for key, child in self._wanted.items() if child and key not in self._dropped}
        kept = [kinds.POD.new(name) for name in observed.pods if (kinds.POD.key, name) not in self._dropped]
        for key in observed.keys:
            for name, child in observed.by_key(key).items():
                if (key, name) not in wanted and (key, name) not in self._dropped:
                    kept.append(unchanged.own(key, child))
        foreign = self._sync.foreign
        kept += [kinds.POD.new(name) for name in foreign.pods if (kinds.POD.key, name) not in wanted]
        for key in foreign.keys:
            others = (child for name, child in foreign.by_key(key).items() if (key, name) not in wanted)
            kept += [unchanged.foreign(self._sync, key, child) for child in others]
        return [*wanted.values(), *kept, *self._sent]

    def _summary(self) -> list[str]:
        names: dict[tuple[str, str, str], list[str]] = {}
        for change in (change for change in self.changes if not change.excess_bytes):
            names.setdefault((change.action, change.kind.name, change.reason), []).append(change.name)
        return [
            f"{action} {kind} {first_few(some, _LOGGED_NAMES)}: {reason}"
            for (action, kind, reason), some in names.items()
        ]

    def _is_leftover(self, child: Meta) -> bool:
        """Whether an object belongs to an earlier parent of this name, and so is about to be collected."""
        owner, parent = child.controller, self._sync.parent
        is_namesake = owner and (owner.kind, owner.name) == (parent.kind, parent.name)
        return child.is_terminating or bool(owner and is_namesake and owner.uid != parent.metadata.uid)


def _annotation_bytes(child: Json) -> int:
    text = json.dumps(child, ensure_ascii=False, separators=(",", ":"))
    escapes = 5 * sum(map(text.count, "<>&"))  # Go writes each of these as six characters
    own = "".join(f"{key}{value}" for key, value in child["metadata"].get("annotations", {}).items())
    return len(f"{labels.LAST_APPLIED}{text}{own}".encode(errors="replace")) + escapes
