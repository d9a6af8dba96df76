"""What a hook can answer."""

from dataclasses import dataclass, field

from metaray.kube.json import Json


@dataclass(frozen=True)
class Answer:
    body: Json
    changes: list[str] = field(default_factory=list)
    """What the answer changes and why, for the log. At rest there is nothing."""


class NotNow(Exception):
    """Becomes a 429, the only answer after which Metacontroller neither writes nor reports an error."""

    def __init__(self, reason: str, retry_after: int = 1) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class NotOurs(NotNow):
    """The object must be left exactly as it is."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, retry_after=24 * 3600)
