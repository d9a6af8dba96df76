"""The ConfigMaps and Secrets that `workingDirFrom` and `envFrom` name.

A submitter whose volume is missing would wait for ever, and in silence. So the job waits, for a time.
"""

from dataclasses import dataclass

from metaray.api.attempts import FailureCause
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import Reason
from metaray.kinds.rayjob.attempt.failure import Failure
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submission import env_from, working_dir

FOUND = "WorkingDirFound"
_ON_ITS_WAY_SECONDS, _PATIENCE_SECONDS = 5, 120


@dataclass(frozen=True)
class Missing:
    field: str
    cause: Cause
    source: str
    """Its kind and name."""


def first_missing(rayjob: RayJob) -> Missing | None:
    fields = (
        ("workingDirFrom", Cause.WORKING_DIR_NOT_FOUND, working_dir.required(rayjob.spec)),
        ("envFrom", Cause.CONTAINER_CONFIG_ERROR, env_from.required(rayjob.spec)),
    )
    for field, cause, sources in fields:
        for kind, name in sources:
            if rayjob.sync.is_missing(kind, name, metadata_only=True):
                return Missing(field, cause, f"{kind.name} {name}")
    return None


def wait_for(rayjob: RayJob, missing: Missing) -> None:
    sync, status = rayjob.sync, rayjob.status
    message = f"{missing.source}, which {missing.field} names, does not exist"
    status.set_condition(FOUND, False, "NotFound", message, sync.now)
    since = next(condition.last_transition_time for condition in status.conditions if condition.type == FOUND)
    if rayjob.draft.run_timer(FOUND, _PATIENCE_SECONDS).has_run_out:
        rayjob.fail(Failure.plain(Reason.SUBMISSION_FAILED, FailureCause.SUBMISSION_FAILED, message))
    elif sync.seconds_since(since) < _ON_ITS_WAY_SECONDS:  # an object that the job owns can only be created after it
        rayjob.waiting = Wait(Cause.CREATING, f"Waiting for {missing.source}")
        rayjob.draft.poll_after(0.1)
    else:
        rayjob.waiting = Wait(missing.cause, message)
        rayjob.draft.poll_after(2)
