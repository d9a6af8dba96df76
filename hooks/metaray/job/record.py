"""A copy of the attempt and its outcome on a Service, so that a job whose status is lost never runs again."""

from metaray.api.rayjob import RayJobStatus, State
from metaray.cluster import services
from metaray.decision import refusals
from metaray.job import ray_cluster_spec
from metaray.job.run import Run
from metaray.kube import kinds, labels
from metaray.kube.json import Json, compact, json_object, pick
from metaray.protocol.objects import Meta
from metaray.protocol.response import NotNow

_OF_ATTEMPT = ("attempt", "failed", "jobId", "rayClusterName", "startTime")
_OF_OUTCOME = ("jobDeploymentStatus", "jobStatus", "reason", "succeeded", "endTime", "rayJobInfo")
_MESSAGE_CHARACTERS = 1000


def keep(run: Run) -> None:
    """Asks for the Service with the present record: the head's, or a bare one if the cluster is not ours."""
    cluster = run.cluster.cluster if run.cluster else ray_cluster_spec.planned(run)
    if run.spec.cluster_selector and run.status.is_finished:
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
    service = run.sync.children.get(kinds.SERVICE, _service_name(run))
    record, status = _read(service.metadata) if service else RayJobStatus(), run.status
    clusters = [c.metadata for c in run.sync.children.of(kinds.RAY_CLUSTER).values() if not c.metadata.is_terminating]
    jobs = [job.metadata for job in run.sync.children.of(kinds.JOB).values() if not job.metadata.is_terminating]
    newest = max((child.number(labels.ATTEMPT) or 0 for child in (*clusters, *jobs)), default=0)
    if run.state != State.NEW and not status.attempt and (status.start_time or run.state != State.SUSPENDED):
        status.attempt = max(record.attempt, newest) if _is_same_attempt(status, record) else 0
    is_ahead = record.attempt > status.attempt or (record.attempt == status.attempt and record.is_finished)
    if record.start_time and not status.is_finished and (is_ahead or run.state == State.NEW):
        run.forget_attempt()
        run.status = status.model_copy(update={field: getattr(record, field) for field in record.model_fields_set})
        if not record.is_finished:
            run.enter(State.INITIALIZING)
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


def _is_same_attempt(status: RayJobStatus, record: RayJobStatus) -> bool:
    """Whether a status without its attempt number has merely lost it, and is not simply older than the record."""
    return not record.start_time or not status.start_time or record.start_time <= status.start_time


def _service_name(run: Run) -> str:
    return f"{run.name}-outcome" if run.spec.cluster_selector else f"{run.name}-head-svc"


def _record(status: RayJobStatus) -> Json:
    fields = status.as_json()
    outcome = {**pick(fields, *_OF_OUTCOME), "message": status.message[-_MESSAGE_CHARACTERS:]}
    return pick(fields, *_OF_ATTEMPT) | (outcome if status.is_finished else {})


def _read(service: Meta) -> RayJobStatus:
    return RayJobStatus.salvage(json_object(service.annotations.get(labels.RECORD, "")))
