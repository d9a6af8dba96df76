"""A copy of the attempt and its outcome on a Service, so that a job whose status is lost never runs again."""

from metaray.api.rayjob import ENDING, RayJobStatus, State
from metaray.cluster import services
from metaray.decision import refusals
from metaray.job import ray_cluster_spec
from metaray.job.run import Run
from metaray.kube import kinds, labels
from metaray.kube.json import Json, compact, json_object, pick
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.protocol.response import NotNow

_OF_ATTEMPT = ("attempt", "failed", "jobId", "rayClusterName", "startTime")
_OF_OUTCOME = ("jobDeploymentStatus", "jobStatus", "reason", "succeeded", "endTime", "rayJobInfo")
_MESSAGE_CHARACTERS = 1000


def keep(run: Run) -> None:
    """Asks for the Service with the present record: the head's, or a bare one if the cluster is not ours."""
    cluster = run.cluster.cluster if run.cluster else ray_cluster_spec.planned(run)
    if run.spec.cluster_selector and (_is_over(run.status) or run.status.attempt > 1):
        service = kinds.SERVICE.new(_service_name(run), labels.origin("RayJob", run.name), spec={"clusterIP": "None"})
    elif cluster and not run.spec.cluster_selector:
        service = services.owners_head_service(cluster, "RayJob", run.name)
    else:
        return
    observed = run.sync.children.get(kinds.SERVICE, _service_name(run))
    if observed and run.status.is_finished and _read(observed.metadata).is_finished:
        return
    service["metadata"]["annotations"] = {labels.RECORD: compact(_record(run.status))}
    services.want_service(run.sync, run.draft, service, "it records the job's progress", unless_taken=True)


def restore(run: Run) -> None:
    """Brings back what the status has lost, or what a failed write never put there."""
    record, status = _stored(run), run.status
    clusters, jobs = _live_children(run, kinds.RAY_CLUSTER), _live_children(run, kinds.JOB)
    newest = max((child.number(labels.ATTEMPT) or 0 for child in (*clusters, *jobs)), default=0)
    if _has_lost_its_attempt(status) and _is_same_attempt(status, record):
        status.attempt = max(record.attempt, newest)
    if _is_ahead(record, status):
        _take_over(run, record)
    if run.state == State.NEW and (clusters or jobs):
        run.begin(newest)
        run.status.ray_cluster_name = clusters[0].name if clusters else run.status.ray_cluster_name
    elif newest > run.status.attempt and not run.status.is_finished:
        run.begin(newest)


def predecessor(run: Run) -> str | None:
    """Why a new job may not start: a record of its name that Metacontroller does not show us, as after a restore."""
    live = run.sync.get_object(kinds.SERVICE, _service_name(run))
    if not live or not labels.origin("RayJob", run.name).items() <= live.metadata.labels.items():
        return None
    if not run.sync.claims(live.metadata):
        run.draft.wake_in(0.5 if live.metadata.controller else 10)
        return refusals.unclaimed(run.sync, "Service", live.metadata)
    if not run.sync.children.has(kinds.SERVICE, live.name):
        raise NotNow("the request's services are stale")
    return None


def _stored(run: Run) -> RayJobStatus:
    """A job without a status has nothing else to go by, so it gets the live record."""
    service = run.sync.children.get(kinds.SERVICE, _service_name(run))
    if service and run.state == State.NEW:
        live = run.sync.get_object(kinds.SERVICE, service.name)
        service = live if live and run.sync.claims(live.metadata) else service
    return _read(service.metadata) if service else RayJobStatus()


def _live_children(run: Run, kind: Kind) -> list[Meta]:
    return [child.metadata for child in run.sync.children.of(kind).values() if not child.metadata.is_terminating]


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


def _take_over(run: Run, record: RayJobStatus) -> None:
    run.forget_attempt()
    run.status = run.status.model_copy(update={field: getattr(record, field) for field in record.model_fields_set})
    if not record.job_deployment_status:
        run.enter(State.INITIALIZING)


def _is_same_attempt(status: RayJobStatus, record: RayJobStatus) -> bool:
    """Whether a status without its attempt number has merely lost it, and is not simply older than the record."""
    return not record.start_time or not status.start_time or record.start_time <= status.start_time


def _service_name(run: Run) -> str:
    return f"{run.name}-outcome" if run.spec.cluster_selector else f"{run.name}-head-svc"


def _is_over(status: RayJobStatus) -> bool:
    return status.is_finished or status.job_deployment_status in ENDING


def _record(status: RayJobStatus) -> Json:
    fields = status.as_json()
    outcome = {**pick(fields, *_OF_OUTCOME), "message": status.message[-_MESSAGE_CHARACTERS:]}
    return pick(fields, *_OF_ATTEMPT) | (outcome if _is_over(status) else {})


def _read(service: Meta) -> RayJobStatus:
    return RayJobStatus.salvage(json_object(service.annotations.get(labels.RECORD, "")))
