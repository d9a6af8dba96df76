"""A Ray object in a cluster, as a client hands it out."""

from typing import TYPE_CHECKING, Self

from metaray.client.errors import NotFound
from metaray.client.session import Session
from metaray.kube.json import Json
from metaray.kube.kinds import Kind

if TYPE_CHECKING:
    from metaray.view.summary import Summary


class RayObject:
    """It means one object, and never a later one of the same name.

    `state`, `cause`, `message` and `labels` are as they were when it was last read, by `refresh` or by a wait.
    """

    def __init__(self, session: Session, kind: Kind, obj: Json, summary: "Summary | None" = None) -> None:
        """With a summary, `obj` may have only its metadata."""
        self._session, self._kind, self._json, self._summary = session, kind, obj, summary
        self._is_deleted = False
        self.kind: str = kind.name
        self.namespace: str = obj["metadata"]["namespace"]
        self.name: str = obj["metadata"]["name"]
        self.uid: str = obj["metadata"]["uid"]

    def __str__(self) -> str:
        return f"{self.kind.lower()}/{self.name}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self} in {self.namespace}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RayObject) and other.uid == self.uid

    def __hash__(self) -> int:
        return hash(self.uid)

    @property
    def labels(self) -> dict[str, str]:
        return dict(self._json["metadata"].get("labels") or {})

    @property
    def state(self) -> str:
        """As `metaray list` has it, such as `Running`."""
        return "Deleted" if self._is_deleted else self._summarized().state.word

    @property
    def cause(self) -> str:
        """What it waits for or why it has failed, as one word."""
        return self._summarized().cause

    @property
    def message(self) -> str:
        return self._summarized().message

    def refresh(self) -> Self:
        """Reads it again. Raises `NotFound` once it is deleted."""
        found = self._session.find(self._kind, self.namespace, self.name)
        if found["metadata"]["uid"] != self.uid:
            raise NotFound(f"{self} was deleted, and another has its name now")
        self._keep(found)
        return self

    def command(self, program: str, verb: str, *more: str) -> str:
        """A line for a person to paste, such as `metaray why …`, that reaches this object from any shell."""
        return self.line(program, verb, *more, str(self))

    def line(self, program: str, verb: str, *more: str) -> str:
        """As `command`, for one that does not end in `KIND/NAME`."""
        return self._session.context.command(program, verb, *more, namespace=self.namespace)

    def _keep(self, obj: Json | None, *, is_deleted: bool = False) -> None:
        if obj:
            self._json, self._summary = obj, None
        self._is_deleted = is_deleted

    @property
    def _is_going(self) -> bool:
        return self._is_deleted or "deletionTimestamp" in self._json["metadata"]

    def _summarized(self) -> "Summary":
        from metaray.view import summary

        return self._summary or summary.of(self._kind, self._json)

    def _wait_in_words(self) -> str:
        return ". ".join(filter(None, [self.state, self.message]))


class Resource(RayObject):
    """A RayCluster, a RayClusterPool or a RayCronJob."""

    def wait(self, timeout: float | None = None) -> None:
        """Waits until its present spec is ready. Raises `NotReady` where that will not happen by itself."""
        from metaray.client import readiness, watching

        watching.until([self], readiness.Readiness().obstacle, timeout)
