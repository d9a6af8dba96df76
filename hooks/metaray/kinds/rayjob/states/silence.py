"""A driver that prints nothing: the note of it in the attempt's record, and `noOutputTimeoutSeconds`.

The log's own time says how long a silence has lasted, so nothing is stored for a driver that keeps printing.
"""

from datetime import datetime

from metaray.api.attempts import LONG_SILENCE_SECONDS, Attempt, Silence
from metaray.api.base import Timer, timestamp
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import Reason
from metaray.kinds.rayjob.activity import last_output
from metaray.kinds.rayjob.activity.last_output import LastOutput
from metaray.kinds.rayjob.attempt import records
from metaray.kinds.rayjob.attempt.failure import Failure
from metaray.kinds.rayjob.diagnosis import diagnosis
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.states.period import Period
from metaray.kube.json import Json
from metaray.reconcile.facts import RayReply
from metaray.reconcile.timers import RunningTimer

_YOUNG_SECONDS = 240
_YOUNG_PERIOD_SECONDS, _CLOSE_PERIOD_SECONDS, _LOOSE_PERIOD_SECONDS = 10, 80, 420
_USUAL_PAUSE_SECONDS = 120
"""A timer writes the status. So none runs for a pause this short, unless the limit is shorter still."""


def is_watched_closely(rayjob: RayJob) -> bool:
    return bool(rayjob.spec.no_output_timeout_seconds or records.ensure_current(rayjob.status).silence)


def watch(rayjob: RayJob, job: Json, poll_seconds: float) -> None:
    """For a driver that runs. `job` is Ray's report of it."""
    record, limit = records.ensure_current(rayjob.status), rayjob.spec.no_output_timeout_seconds
    if rayjob.stored.job_status != "RUNNING":
        record.driver_start_time = record.driver_start_time or rayjob.sync.stamp
        return
    period = _period(rayjob, record, poll_seconds)
    if _is_to_be_read(rayjob, record, period):
        reply = last_output.ask(rayjob.ray, job, rayjob.status.job_id)
        if reply.code != 200:
            _note_ignorance(rayjob, record, reply)
            return
        _note(rayjob, record, last_output.of(reply.body, record.silence, rayjob.sync.stamp), period)
    timer = _timer(rayjob, record)
    if record.silence:
        record.silence.timer = timer.stored if timer else None
    if timer and timer.has_run_out:
        since = timestamp(_silent_since(rayjob, record))
        message = f"The driver has printed nothing since {since}, and noOutputTimeoutSeconds is {limit}"
        found = diagnosis.of_silence(rayjob, job, message)
        rayjob.fail(Failure(Reason.APP_FAILED, found.message, found))
    elif timer:
        rayjob.draft.requeue_at(timer.next_probe_time)


def _period(rayjob: RayJob, record: Attempt, poll_seconds: float) -> Period:
    if not is_watched_closely(rayjob):
        return Period(_LOOSE_PERIOD_SECONDS, poll_seconds)
    is_young = rayjob.sync.seconds_since(_start(rayjob, record)) < _YOUNG_SECONDS
    return Period(_YOUNG_PERIOD_SECONDS if is_young else _CLOSE_PERIOD_SECONDS, poll_seconds)


def _is_to_be_read(rayjob: RayJob, record: Attempt, period: Period) -> bool:
    limit, timer, wait = rayjob.spec.no_output_timeout_seconds, _timer(rayjob, record), rayjob.stored.wait
    if timer and timer.has_run_out:
        return True
    if limit and wait and wait.cause is Cause.RAY_UNREACHABLE:
        return True
    first_read = min(limit, _USUAL_PAUSE_SECONDS) if limit else LONG_SILENCE_SECONDS
    return period.is_due(rayjob.sync.seconds_since(_start(rayjob, record)) - first_read)


def _note_ignorance(rayjob: RayJob, record: Attempt, reply: RayReply) -> None:
    """A timer stands still meanwhile, as it does in an outage."""
    if not rayjob.spec.no_output_timeout_seconds:
        record.silence = None
        return
    message = "The driver's log cannot be read from Ray's agent in its pod, so noOutputTimeoutSeconds has no effect"
    rayjob.waiting = Wait(Cause.RAY_UNREACHABLE, f"{message}: {reply.error or f'it answers {reply.code}'}")


def _note(rayjob: RayJob, record: Attempt, last: LastOutput, period: Period) -> None:
    """Ray's own lines move the log's time on, so the silence before them is noted however short it is."""
    if not record.silence or not last.is_as_noted:
        record.silence = Silence(last_output_time=last.time, log_bytes=last.log_bytes)
    elif last.log_bytes - record.silence.log_bytes > last_output.READ_BYTES / 2:  # it has to stay within what is read
        record.silence.log_bytes = last.log_bytes
    since, limit = _silent_since(rayjob, record), rayjob.spec.no_output_timeout_seconds
    seconds = rayjob.sync.seconds_since(since)
    if last.is_exact and seconds < _noted_after_seconds(rayjob):
        record.silence = None
    elif limit and not record.silence.timer and seconds >= _timed_after_seconds(limit):
        # A silence that is found late has met an outage of unknown length, ours or Ray's. So none of it counts.
        is_late = seconds - _timed_after_seconds(limit) > period.longest_gap_seconds + limit / 10
        now = rayjob.sync.stamp
        record.silence.timer = Timer(start_time=now if is_late else since, last_probe_time=now)


def _timer(rayjob: RayJob, record: Attempt) -> RunningTimer | None:
    """It is kept with its silence, since the draft would forget it whenever Ray does not answer."""
    limit = rayjob.spec.no_output_timeout_seconds
    if not limit or not record.silence or not record.silence.timer:
        return None
    return RunningTimer.at(rayjob.sync.stamp, record.silence.timer, limit)


def _timed_after_seconds(limit: int) -> float:
    return max(limit / 2, min(limit, _USUAL_PAUSE_SECONDS))


def _noted_after_seconds(rayjob: RayJob) -> float:
    limit = rayjob.spec.no_output_timeout_seconds
    return min(_timed_after_seconds(limit), LONG_SILENCE_SECONDS) if limit else LONG_SILENCE_SECONDS


def _start(rayjob: RayJob, record: Attempt) -> datetime:
    return record.driver_start_time or record.submission_time or rayjob.status.start_time or rayjob.sync.stamp


def _silent_since(rayjob: RayJob, record: Attempt) -> datetime:
    return record.silent_since or _start(rayjob, record)
