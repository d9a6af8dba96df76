"""Why a version does not serve. A mistake in the request is one of the errors of `metaray.run`."""

from metaray.api.causes import Wait
from metaray.api.serve_versions import ServeVersion
from metaray.run.errors import RunError


class DeployError(RunError):
    pass


class Unsupported(DeployError):
    """The cluster's operator keeps no versions."""


class NoSuchService(DeployError):
    """It does not exist, or is being deleted."""


class NoSuchVersion(DeployError):
    """There is no such version to return to."""


class Conflict(DeployError):
    """Someone else changed the service between our reading and our writing. Nothing of ours was applied."""


class Replaced(DeployError):
    """Someone else changed the service while our version was on its way."""


class VersionFailed(DeployError):
    def __init__(self, text: str, version: ServeVersion, serving_version: int | None) -> None:
        super().__init__(text)
        self.version, self.serving_version = version, serving_version


class Stuck(DeployError):
    """The version waits for something that needs a person. The operator goes on trying."""

    def __init__(self, text: str, wait: Wait, serving_version: int | None) -> None:
        super().__init__(text)
        self.wait, self.serving_version = wait, serving_version
