"""Why a job or a version of a service was not created."""

from metaray.api.base import Problem
from metaray.errors import MetarayError


class RunError(MetarayError):
    pass


class BadOption(RunError):
    def __init__(self, option: str, complaint: str) -> None:
        super().__init__(f"{option}: {complaint}")
        self.option, self.complaint = option, complaint


class BadCommand(RunError):
    pass


class AlreadyExists(RunError):
    """A pool has that name."""


class InvalidObject(RunError):
    """The API server or the hooks would refuse what was to be created."""

    def __init__(self, kind: str, problems: list[Problem]) -> None:
        self.problems = problems
        self.sentences = [f"the {kind} would be invalid: {problem}" for problem in problems]
        super().__init__("\n".join(self.sentences))
