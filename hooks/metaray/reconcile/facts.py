"""Facts that a request lacks.

A decision stays pure by never fetching one. It asks `Facts`, whose reader the caller supplies. So it reads only what
its path needs, and a test can answer for the whole world.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, overload

from metaray.kube.json import Json
from metaray.kube.kinds import Kind


@dataclass(frozen=True)
class Get:
    """One live object, or None."""

    kind: Kind
    namespace: str
    name: str
    metadata_only: bool = False


@dataclass(frozen=True)
class List:
    """The live objects that match the selectors."""

    kind: Kind
    namespace: str
    labels: str = ""
    fields: str = ""
    metadata_only: bool = False
    is_optional: bool = False
    """Whether a lack of the right to list them counts as there being none."""
    may_be_old: bool = False
    """Whether an answer that another sync got a moment ago will do."""


@dataclass(frozen=True)
class HasGroup:
    """Whether the API server has an API group. Everyone may ask that."""

    name: str


@dataclass(frozen=True)
class ReadLog:
    """The last lines of a container's log, or None if they cannot be read."""

    namespace: str
    pod: str
    container: str
    lines: int


@dataclass(frozen=True)
class AskRay:
    """A GET to a cluster's dashboard."""

    namespace: str
    service: str
    port: int
    path: str
    token: str = field(default="", repr=False)
    is_text: bool = False
    """Whether the answer is no JSON. The reply's body then has it under `text`."""


@dataclass(frozen=True)
class AskProxy:
    """A GET to the health route of the Serve proxy in a pod."""

    namespace: str
    pod: str
    address: str
    port: int
    turn: int = 0


@dataclass(frozen=True)
class RayReply:
    code: int = 0
    """The HTTP status, or 0 where there was no usable answer."""
    body: Json = field(default_factory=dict)
    error: str = ""
    was_asked: bool = True
    """False where no question was sent, so that the lack of an answer says nothing about Ray."""


Query = Get | List | HasGroup | ReadLog | AskRay | AskProxy
Read = Callable[[Query], Any]


class Facts:
    writes_can_fail = True
    """Whether a child or the status of an answer may not come to be, so that a later sync has to see it first."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._answers: dict[Query, Any] = {}

    @overload
    def ask(self, query: Get) -> Json | None: ...
    @overload
    def ask(self, query: List) -> list[Json]: ...
    @overload
    def ask(self, query: HasGroup) -> bool: ...
    @overload
    def ask(self, query: ReadLog) -> str | None: ...
    @overload
    def ask(self, query: AskRay | AskProxy) -> RayReply: ...
    def ask(self, query: Query) -> Any:
        """A question has one answer throughout a decision."""
        if query not in self._answers:
            self._answers[query] = self._read(query)
        return self._answers[query]

    def is_missing(self, query: Get) -> bool:
        """Whether an object that a spec or a status refers to is known not to exist."""
        return not self.ask(query)
