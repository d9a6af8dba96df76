"""An object's Events."""

from dataclasses import dataclass
from datetime import datetime

from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.protocol.objects import Meta, time_in
from metaray.reconcile.facts import List


@dataclass(frozen=True)
class Event:
    uid: str
    time: datetime | None
    is_warning: bool
    reason: str
    message: str


async def read(reader: Kubernetes, about: Meta) -> list[Event]:
    """The latest first. Within one second, their names give the order."""
    found = await reader.list(List(kinds.EVENT, about.namespace, fields=f"involvedObject.uid={about.uid}"))
    found.sort(key=lambda event: (_time_of(event), event["metadata"]["name"]), reverse=True)
    return [_parsed(event) for event in found]


def _parsed(event: Json) -> Event:
    return Event(
        uid=event["metadata"]["uid"],
        time=time_in(_time_of(event)),
        is_warning=event.get("type") == "Warning",
        reason=event.get("reason", ""),
        message=event.get("message", ""),
    )


def _time_of(event: Json) -> str:
    return str(event.get("lastTimestamp") or event["metadata"].get("creationTimestamp"))
