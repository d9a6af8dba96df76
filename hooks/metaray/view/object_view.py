"""All that is shown of one object. It reads no Secret's data but a cluster's token, and shows no variable."""

from dataclasses import dataclass
from datetime import UTC, datetime

from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Object
from metaray.reconcile.facts import Get
from metaray.view import descendants, events, evidence, summary
from metaray.view.events import Event
from metaray.view.evidence import Detail
from metaray.view.explanation import Explanation, explain
from metaray.view.output import driver_log
from metaray.view.owner_tree import Resource
from metaray.view.parts import Part, PartReader
from metaray.view.summary import Summary


@dataclass
class ObjectView:
    time: datetime
    summary: Summary
    explanation: Explanation
    tree: Resource
    details: list[Detail]
    crash: Detail | None
    events: Part[list[Event]] | None = None
    output: Part[str] | None = None


async def read(
    reader: Kubernetes,
    kind: Kind,
    namespace: str,
    name: str,
    *,
    with_events: bool = False,
    output_lines: int = 0,
    now: datetime | None = None,
) -> ObjectView | None:
    if not (found := await reader.get(Get(kind, namespace, name))):
        return None
    root, parts, now = Resource.of(kind, found), PartReader(), now or datetime.now(UTC)
    await descendants.read(reader, parts, root)
    crash = await evidence.crashed_container(reader, root)
    view = ObjectView(now, summary.of(kind, found), explain(root, now), root, evidence.recorded(root, now), crash)
    if with_events:
        view.events = await parts.read("events", lambda: events.read(reader, root.meta))
    if output_lines and kind is kinds.RAY_JOB:
        try:
            view.output = Part(await driver_log.last_lines(reader, Object.model_validate(found), output_lines))
        except Unreadable as error:
            view.output = Part(None, error)
    return view
