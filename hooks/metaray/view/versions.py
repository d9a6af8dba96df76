"""A service's versions as they are listed, and the one to go back to."""

from dataclasses import dataclass
from datetime import datetime

from metaray.api.rayservice import RayServiceStatus
from metaray.api.serve_versions import LISTED, Outcome, ServeVersion
from metaray.view import text
from metaray.view.state import Health, State

_HEALTH: dict[str, Health] = {Outcome.DEPLOYING: Health.BUSY, Outcome.FAILED: Health.ATTENTION}


@dataclass(frozen=True)
class Row:
    number: int
    state: State
    time: datetime
    """When it came to that state."""
    is_the_specs: bool
    cause: str
    error: str


def listed(status: RayServiceStatus) -> list[Row]:
    """The last five, newest first, and the last one that served, however old that is."""
    shown = [each for each in status.versions if each in status.versions[-LISTED:] or each is status.last_served]
    return [_row(status, version) for version in reversed(shown)]


def way_back(status: RayServiceStatus) -> ServeVersion | None:
    """The latest version that has served, other than the spec's."""
    others = [version for version in status.served_versions if version.number != status.spec_version]
    return others[-1] if others else None


def _row(status: RayServiceStatus, version: ServeVersion) -> Row:
    state = State(version.outcome, _HEALTH.get(version.outcome, Health.AT_REST))
    if version.number == status.serving_version:
        state = State("Serving", Health.WELL)
    return Row(
        number=version.number,
        state=state,
        time=version.outcome_time or version.creation_time,
        is_the_specs=version.number == status.spec_version,
        cause=version.cause,
        error=text.plain(version.message),
    )
