"""A copy of the attempt and its outcome on a Service, so that a job whose status is lost never runs again.

Once the job has wound down, the copy moves to its `final_record`.
"""

from metaray.api.rayjob import RayJobStatus, State
from metaray.kinds.raycluster import services
from metaray.kinds.rayjob import child_names
from metaray.kinds.rayjob.attempt import final_record
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import kinds, labels
from metaray.kube.json import Json, compact, json_object, pick, present
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.protocol.response import NotNow
from metaray.reconcile import sync_errors

_OF_ATTEMPT = ("attempt", "failed", "ignoredFailures", "jobId", "rayClusterName", "startTime", "attemptSpec")
_OF_OUTCOME = ("jobDeploymentStatus", "jobStatus", "reason", "succeeded", "endTime", "rayJobInfo")
_MESSAGE_CHARACTERS = 1000


def keep(rayjob: RayJob) -> None:
    """Asks for the Service with the present record, until the final one exists."""
    is_final = final_record.is_due(rayjob)
    if is_final and final_record.exists(rayjob):
        for child in rayjob.sync.children.of(kinds.SERVICE).values():
            rayjob.draft.drop(kinds.SERVICE, child.metadata, "the job has wound down", is_bookkeeping=True)
        return
    if is_final:
        final_record.send(rayjob, _record(rayjob.status))
    service = rayjob.source.backup_service()
    if not service:
        return
    observed = rayjob.sync.children.get(kinds.SERVICE, rayjob.source.backup_name())
    if observed and rayjob.status.is_finished and _read(observed.metadata).is_finished:
        return
    service["metadata"].setdefault("annotations", {})[labels.RECORD] = compact(_record(rayjob.status))
    services.want_service(rayjob.sync, rayjob.draft, service, "it records the job's progress", unless_taken=True)


def restore(rayjob: RayJob) -> None:
    """Brings back what the status has lost, or what a failed write never put there."""
    if rayjob.state == State.NEW:
        _confirm_the_service(rayjob)
    on_service, status = _stored(rayjob), rayjob.status
    # It is read after the Service, which goes only once this exists.
    final = final_record.read(rayjob) if _may_have_lost_its_outcome(rayjob) else None
    record = final or on_service
    clusters, jobs = _live_children(rayjob, kinds.RAY_CLUSTER), _live_children(rayjob, kinds.JOB)
    newest = max((child.number(labels.ATTEMPT) or 0 for child in (*clusters, *jobs)), default=0)
    if _has_lost_its_attempt(status) and _is_same_attempt(status, record):
        status.attempt = max(record.attempt, newest)
    if _is_ahead(record, status):
        _take_over(rayjob, record, has_wound_down=bool(final))
    _restore_attempts(rayjob.status, record)
    if rayjob.state == State.NEW and (clusters or jobs):
        rayjob.begin(newest)
        if own := next(filter(rayjob.is_of_this_attempt, clusters), None):
            rayjob.use_cluster(own.name)
    elif newest > rayjob.status.attempt and not rayjob.status.is_finished:
        rayjob.begin(newest)


def predecessor(rayjob: RayJob) -> tuple[Kind, Meta] | None:
    """A record of a new job's name that is not its own, as after a restore. The job may not start beside one."""
    sync, origin = rayjob.sync, labels.origin("RayJob", rayjob.name)
    places = {kinds.SERVICE: rayjob.source.backup_name(), kinds.CONTROLLER_REVISION: child_names.outcome(rayjob.name)}
    for kind, name in places.items():
        live = sync.get_object(kind, name)
        if live and origin.items() <= live.metadata.labels.items() and not sync.claims(live.metadata):
            return kind, live.metadata
    return None


def wait_for(rayjob: RayJob, kind: Kind, predecessor: Meta) -> None:
    rayjob.waiting = sync_errors.unclaimed(rayjob.sync, kind.name, predecessor)
    rayjob.draft.requeue_after(sync_errors.recheck_seconds(rayjob.sync, predecessor))


def _may_have_lost_its_outcome(rayjob: RayJob) -> bool:
    """Or a part of it."""
    return rayjob.state == State.NEW or (rayjob.status.is_finished and not rayjob.status.attempts)


def _confirm_the_service(rayjob: RayJob) -> None:
    """Goes on only if the request has the Service with the record, where there is one."""
    live = rayjob.sync.get_object(kinds.SERVICE, rayjob.source.backup_name())
    if live and rayjob.sync.claims(live.metadata) and not rayjob.sync.children.has(kinds.SERVICE, live.name):
        raise NotNow("the request's services are stale")


def _stored(rayjob: RayJob) -> RayJobStatus:
    """A job without a status has nothing else to go by, so it gets the live record."""
    records = []
    for service in rayjob.sync.children.of(kinds.SERVICE).values():  # an edit may have changed which one is in use
        live = rayjob.sync.get_object(kinds.SERVICE, service.name) if rayjob.state == State.NEW else None
        records.append(_read(live.metadata if live and rayjob.sync.claims(live.metadata) else service.metadata))
    return max(records, key=lambda record: record.attempt, default=RayJobStatus())


def _live_children(rayjob: RayJob, kind: Kind) -> list[Meta]:
    return [child.metadata for child in rayjob.sync.children.of(kind).values() if not child.metadata.is_terminating]


def _has_lost_its_attempt(status: RayJobStatus) -> bool:
    """A typed client of KubeRay's drops the field."""
    state = status.job_deployment_status
    has_begun = state != State.NEW and (state != State.SUSPENDED or status.start_time)
    return bool(has_begun and not status.attempt)


def _is_ahead(record: RayJobStatus, status: RayJobStatus) -> bool:
    if not record.start_time or status.is_finished:
        return False
    knows_the_end = record.attempt == status.attempt and record.is_finished
    return status.job_deployment_status == State.NEW or record.attempt > status.attempt or knows_the_end


def _take_over(rayjob: RayJob, record: RayJobStatus, *, has_wound_down: bool) -> None:
    rayjob.forget_attempt()
    known = {attempt.number: attempt for attempt in rayjob.status.attempts if attempt.end_time}  # these have their logs
    for field in record.model_fields_set:
        setattr(rayjob.status, field, getattr(record, field))
    rayjob.status.attempts = [known.get(attempt.number, attempt) for attempt in record.attempts]
    rayjob.refresh_spec()
    if not record.job_deployment_status:
        rayjob.enter(State.INITIALIZING)
    elif record.job_id and not has_wound_down:
        rayjob.begin_winding_down()


def _restore_attempts(status: RayJobStatus, record: RayJobStatus) -> None:
    if not status.attempts and record.attempts and record.attempt <= status.attempt:
        status.attempts, status.ignored_failures = record.attempts, record.ignored_failures


def _is_same_attempt(status: RayJobStatus, record: RayJobStatus) -> bool:
    """Whether a status without its attempt number has merely lost it, and is not simply older than the record."""
    return not record.start_time or not status.start_time or record.start_time <= status.start_time


def _record(status: RayJobStatus) -> Json:
    fields = status.as_json()
    ended = [_without_log(attempt) for attempt in fields.get("attempts", []) if "endTime" in attempt]
    record = pick(fields, *_OF_ATTEMPT) | present(attempts=ended)
    if status.attempt_is_over:
        record |= pick(fields, *_OF_OUTCOME) | {"message": status.message[-_MESSAGE_CHARACTERS:]}
    return record


def _without_log(attempt: Json) -> Json:
    return {key: value for key, value in attempt.items() if key != "logTail"}


def _read(service: Meta) -> RayJobStatus:
    return RayJobStatus.from_stored(json_object(service.annotations.get(labels.RECORD, "")))
