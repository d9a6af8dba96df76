"""All that is shown of one object.

A further part is a module that reads it, a field of `ObjectView`, and one more request beside the others in `of`.
"""

import asyncio
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from metaray.api.causes import Cause
from metaray.api.rayjob import RayJobStatus
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Object
from metaray.view import activity, crashes, descendants, events, evidence, idleness, lookup, state, tree
from metaray.view.activity import Activity
from metaray.view.advice import ADVICE, WAIT
from metaray.view.commands import Command, Commands
from metaray.view.crashes import Crash
from metaray.view.events import Event
from metaray.view.evidence import Detail
from metaray.view.explanation import Explanation
from metaray.view.gaps import Gap
from metaray.view.output import latest
from metaray.view.output.latest import Output
from metaray.view.owner_tree import Resource
from metaray.view.parts import Part, PartReader
from metaray.view.summary import Summary
from metaray.view.tree import Branch

_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Extras:
    """The parts that are read only for those who show them."""

    events: bool = False
    output_lines: int = 0


_NO_EXTRAS = Extras()


@dataclass(frozen=True)
class ObjectView:
    time: datetime
    summary: Summary
    explanation: Explanation
    """The summary's, with what only the children show. Its health and its cause are the same."""
    tree: Branch
    gaps: list[Gap]
    """What the tree lacks."""
    details: list[Detail]
    crash: Crash | None
    crash_log: Part[str]
    next_steps: list[Command]
    other_commands: list[Command]
    events: Part[list[Event]]
    output: Part[Output]
    activity: Part[Activity]
    """For a job whose driver runs."""


async def read(
    reader: Kubernetes, kind: Kind, namespace: str, name: str, extras: Extras = _NO_EXTRAS, now: datetime | None = None
) -> ObjectView:
    """Raises `lookup.Missing`, or `Unreadable` if the object itself cannot be read."""
    obj = await lookup.find(reader, kind, namespace, name)
    with closing(PartReader(_PATIENCE_SECONDS)) as parts:
        return await of(reader, parts, kind, obj, extras, now or datetime.now(UTC))


async def of(reader: Kubernetes, parts: PartReader, kind: Kind, obj: Json, extras: Extras, now: datetime) -> ObjectView:
    root = Resource.of(kind, obj)
    (gaps, crash, crash_log), its_events, output, its_activity = await asyncio.gather(
        _read_children(reader, parts, root),
        _read_events(reader, parts, root, extras),
        _read_output(reader, parts, root, extras),
        _read_activity(reader, parts, root, now),
    )
    branch = tree.of(root, now)
    assert branch.summary
    explanation = _with_children(branch.summary.explanation, root, crash)
    if its_activity.value:
        explanation = idleness.with_the_log(explanation, its_activity.value.silent_since, now)
    commands = Commands(root, reader.context)
    next_steps = commands.towards(explanation.step, crash)
    return ObjectView(
        time=now,
        summary=branch.summary,
        explanation=explanation,
        tree=branch,
        gaps=gaps,
        details=evidence.recorded(root, now),
        crash=crash,
        crash_log=crash_log,
        next_steps=next_steps,
        other_commands=[command for command in commands.in_general() if command not in next_steps],
        events=its_events,
        output=output,
        activity=its_activity,
    )


async def _read_children(
    reader: Kubernetes, parts: PartReader, root: Resource
) -> tuple[list[Gap], Crash | None, Part[str]]:
    gaps = await descendants.read(reader, parts, root)
    crash = crashes.first_in(root)
    if not crash:
        return gaps, None, Part()
    name = f"{crash.pod.metadata.uid}/{crash.container}"
    return gaps, crash, await parts.read(name, lambda: crashes.last_lines(reader, crash))


async def _read_events(reader: Kubernetes, parts: PartReader, root: Resource, extras: Extras) -> Part[list[Event]]:
    if not extras.events:
        return Part()
    return await parts.read(f"{root.meta.uid}/events", lambda: events.read(reader, root.meta))


async def _read_output(reader: Kubernetes, parts: PartReader, root: Resource, extras: Extras) -> Part[Output]:
    if not extras.output_lines or root.kind is not kinds.RAY_JOB:
        return Part()
    job = Object.model_validate(root.json)
    return await parts.read(f"{root.meta.uid}/output", lambda: latest.read(reader, job, extras.output_lines))


async def _read_activity(reader: Kubernetes, parts: PartReader, root: Resource, now: datetime) -> Part[Activity]:
    status = state.status_of(root)
    if not isinstance(status, RayJobStatus) or not idleness.has_a_running_driver(status) or state.other_manager(root):
        return Part()
    return await activity.read(reader, parts, root.meta, status, now)


def _with_children(explanation: Explanation, root: Resource, crash: Crash | None) -> Explanation:
    is_a_start = explanation.brief_since and explanation.advice == WAIT
    if crash and crash.is_running_again and is_a_start:  # a status counts only a second crash as a loop
        again = f"Container {crash.container} of pod {crash.pod.name} has exited, and is starting again"
        explanation = replace(explanation, in_full=again, advice=ADVICE[Cause.CRASH_LOOP])
    unclaimed = [child for resource in root.with_descendants() for child in resource.unclaimed]
    if unclaimed and explanation.cause != Cause.UNCLAIMED_CHILD and not state.other_manager(root):
        return explanation.with_note(f"{unclaimed[0].title} has not been taken over by metaray")
    return explanation
