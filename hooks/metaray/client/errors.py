"""The errors that a client adds to those of `metaray.run` and `metaray.deploy`."""

from typing import TYPE_CHECKING

from metaray.errors import MetarayError

if TYPE_CHECKING:
    from metaray.client.job import Job


class NotFound(MetarayError):
    """The object, its namespace or its kind does not exist, or a selector matches nothing."""


class Timeout(MetarayError, TimeoutError):
    """The time that the caller gave has passed. What it waited for goes on."""


class NotReady(MetarayError):
    """A cluster, a pool or a cron job will not become ready by itself."""

    def __init__(self, text: str, cause: str) -> None:
        super().__init__(text)
        self.cause = cause


class NotStopped(MetarayError):
    """A job may still run, since the request to stop it was refused, or no operator has taken it up."""


class PartlyStarted(MetarayError):
    """A job of a batch could not be created, for the reason in `__cause__`. The `jobs` before it go on."""

    def __init__(self, text: str, jobs: "list[Job]") -> None:
        super().__init__(text)
        self.jobs = jobs


class Closed(MetarayError):
    """The client was closed while this call was under way."""

    def __init__(self) -> None:
        super().__init__("the client was closed")
