"""`status.attemptSpec`: the fields by which an attempt goes on, ends and is cleaned up, whatever is edited.

Where it runs and who submits it are fixed once it has a cluster. Its deadlines, retries and cleanup follow an edit that
is valid. An edit that is invalid changes nothing.
"""

from metaray.api.rayjob import Mode, RayJobSpec, RayJobStatus
from metaray.kube.json import Json
from metaray.reconcile.validation import Validated

_FIXED = ("cluster_selector", "submission_mode")
_DEADLINES = ("active_deadline_seconds", "pre_running_deadline_seconds", "no_output_timeout_seconds")
_RETRIES = ("backoff_limit", "failure_policy")
_CLEANUP = (
    "shutdown_after_job_finishes",
    "ttl_seconds_after_finished",
    "delete_after_job_finishes",
    "delete_after_seconds",
    "deletion_strategy",
)


def of(spec: RayJobSpec) -> Json:
    return {"submissionMode": spec.submission_mode, **spec.as_json(*_FIXED, *_DEADLINES, *_RETRIES, *_CLEANUP)}


def stored(status: RayJobStatus) -> RayJobSpec | None:
    if status.attempt_spec.get("submissionMode") not in tuple(Mode):
        return None
    return RayJobSpec.from_stored(status.attempt_spec)


def in_force(validated: Validated[RayJobSpec], status: RayJobStatus) -> RayJobSpec | None:
    """The spec that the attempt goes by. While the written one is invalid, it lacks what a child is made from."""
    earlier = stored(status)
    if spec := validated.valid_spec:
        return _with_fixed_fields(spec, earlier) if earlier else spec
    known = earlier or _harmless_part(validated.spec)
    if not known or not validated.spec:
        return known
    may_suspend = not any(problem.path == ("spec", "suspend") for problem in validated.problems)
    return known.model_copy(update={"suspend": validated.spec.suspend and may_suspend})


def has_other_fixed_fields(one: RayJobSpec, other: RayJobSpec) -> bool:
    return _fields(one, _FIXED) != _fields(other, _FIXED)


def held_back(written: RayJobSpec, used: RayJobSpec) -> list[str]:
    """The fields whose edit does not reach the attempt, as a manifest spells them."""
    names = [name for name in (*_FIXED, *_CLEANUP) if getattr(written, name) != getattr(used, name)]
    return [RayJobSpec.model_fields[name].alias or name for name in names]


def _with_fixed_fields(spec: RayJobSpec, earlier: RayJobSpec) -> RayJobSpec:
    """Cleanup that was written for another cluster is not this attempt's."""
    is_for_another_cluster = spec.cluster_selector != earlier.cluster_selector
    kept = (*_FIXED, *_CLEANUP) if is_for_another_cluster else _FIXED
    return spec.model_copy(update=_fields(earlier, kept))


def _harmless_part(invalid: RayJobSpec | None) -> RayJobSpec | None:
    """For a status that lacks the field, as after an upgrade. Nothing is deleted on the word of an invalid spec."""
    if not invalid or invalid.submission_mode not in tuple(Mode):
        return None
    deadlines = {name: seconds for name, seconds in _fields(invalid, _DEADLINES).items() if (seconds or 0) > 0}
    return RayJobSpec(**_fields(invalid, _FIXED), **deadlines)


def _fields(spec: RayJobSpec, names: tuple[str, ...]) -> Json:
    return {name: getattr(spec, name) for name in names}
