"""Why results cannot be asked for, or have not arrived."""

from metaray.errors import MetarayError


class ResultError(MetarayError):
    pass


class NotThere(ResultError):
    """Another try would not help."""


class BrokenTransfer(ResultError):
    pass
