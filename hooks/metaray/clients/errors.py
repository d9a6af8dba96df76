"""Why the cluster cannot be read. This module imports little, so that a command starts quickly."""

from metaray.errors import MetarayError


class NoCluster(MetarayError):
    pass


class Unreadable(MetarayError):
    def __init__(self, reason: str, code: int = 0, path: str = "") -> None:
        """`code` is HTTP's, or 0 if there was no answer."""
        super().__init__(f"GET {path}: {reason}" if path else reason)
        self.reason, self.code = reason, code

    @classmethod
    def after(cls, seconds: float) -> "Unreadable":
        return cls(f"there was no answer within {seconds:g} seconds")
