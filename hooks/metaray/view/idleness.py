"""A running job that has long printed nothing, or holds GPUs that it does not use, as its status records that."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from metaray.api.attempts import LONG_SILENCE_SECONDS, IdleGpus
from metaray.api.base import ParentStatus
from metaray.api.rayjob import RayJobStatus, State
from metaray.kube.wording import counted
from metaray.view import timeline
from metaray.view.explanation import Explanation
from metaray.view.state import Health

SILENT, IDLE_GPUS = "Silent", "IdleGPUs"
_LONG_SILENCE = timedelta(seconds=LONG_SILENCE_SECONDS)
_LONG_IDLENESS = timedelta(minutes=15)
"""Ray reports a GPU's use at one moment. By this time it has been asked at least three times."""
_NOTABLE_SILENCE = timedelta(minutes=1)


@dataclass(frozen=True)
class Idleness:
    silent_since: datetime | None
    gpus: IdleGpus | None

    def explanation(self, now: datetime) -> Explanation | None:
        """Once it has lasted."""
        silence = gpus = ""
        if self.silent_since and now - self.silent_since >= _LONG_SILENCE:
            silence = f"printed nothing for {_in_minutes(now - self.silent_since)}"
        if self.gpus and now - self.gpus.since >= _LONG_IDLENESS:
            gpus = f"held {counted(self.gpus.count, 'idle GPU')} for {_in_minutes(now - self.gpus.since)}"
        message = "It has " + ", and has ".join(filter(None, [silence, gpus]))
        if silence:
            advice = "if it hangs, see what its running tasks wait for. noOutputTimeoutSeconds ends a job that hangs"
            return Explanation(Health.ATTENTION, message, SILENT, advice)
        if gpus:
            return Explanation(Health.ATTENTION, message, IDLE_GPUS, "see what its tasks wait for, or ask for fewer")
        return None


def has_a_running_driver(status: RayJobStatus) -> bool:
    return status.job_deployment_status == State.RUNNING and status.job_status == "RUNNING"


def of(status: ParentStatus) -> Idleness | None:
    if not isinstance(status, RayJobStatus) or not has_a_running_driver(status) or not status.attempts:
        return None
    record = status.attempts[-1]
    return Idleness(record.silent_since, record.idle_gpus) if record.silence or record.idle_gpus else None


def with_the_log(explanation: Explanation, silent_since: datetime | None, now: datetime) -> Explanation:
    """`silent_since` is from the log itself, which is ahead of the status."""
    if not silent_since:
        return explanation
    if explanation.cause == SILENT:
        return (
            explanation if now - silent_since >= _LONG_SILENCE else explanation.with_note("It has just printed again")
        )
    if now - silent_since >= _NOTABLE_SILENCE:
        return explanation.with_note(f"It has printed nothing for {_in_minutes(now - silent_since)}")
    return explanation


def _in_minutes(time: timedelta) -> str:
    """So that a row that is watched does not change with every second."""
    return timeline.duration(time.total_seconds() // 60 * 60)
