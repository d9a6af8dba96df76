"""The ConfigMaps and Secrets that `workingDirFrom` and `envFrom` name.

A submitter whose volume is missing would wait for ever, and in silence. So the job waits, for a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from metaray.api.attempts import FailureCause
from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import RayJobSpec, Reason
from metaray.kinds.inputs import env_from, working_dir
from metaray.kinds.rayjob.attempt.failure import Failure
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submission import body
from metaray.kube.json import dig

FOUND = "WorkingDirFound"
_ON_ITS_WAY_SECONDS, _PATIENCE_SECONDS = 5, 120


@dataclass(frozen=True)
class Missing:
    field: str
    cause: Cause
    source: str
    """Its kind and name."""


def problems(spec: RayJobSpec) -> Iterator[Problem]:
    if not spec.working_dir_from and not spec.env_from:
        return
    environment = body.of_spec(spec).get("runtime_env")
    if working_dir.has_code(spec.working_dir_from) and dig(environment, "working_dir"):
        yield Problem(("workingDirFrom",), "cannot be combined with a working_dir in runtimeEnvYAML")
    yield from working_dir.problems(spec.working_dir_from)
    if spec.env_from and not isinstance(dig(environment, "env_vars") or {}, dict):
        yield Problem(("runtimeEnvYAML",), "env_vars must be a mapping")
    yield from env_from.problems(spec.env_from)


def first_missing(rayjob: RayJob) -> Missing | None:
    files = [working_dir.named_by(source) for source in rayjob.spec.working_dir_from]
    variables = [env_from.named_by(source) for source in rayjob.spec.env_from if not env_from.is_optional(source)]
    fields = (
        ("workingDirFrom", Cause.WORKING_DIR_NOT_FOUND, files),
        ("envFrom", Cause.CONTAINER_CONFIG_ERROR, variables),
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
