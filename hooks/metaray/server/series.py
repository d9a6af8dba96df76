"""The series that describe a Ray object: KubeRay's under their names, and ours."""

from collections.abc import Iterator
from datetime import datetime

from metaray.api.base import OWN_MANAGER, ParentStatus
from metaray.api.causes import STALLED, WAITING
from metaray.api.raycluster import PROVISIONED, RayClusterStatus
from metaray.api.rayclusterpool import RayClusterPoolStatus
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus, State
from metaray.api.rayservice import RayServiceStatus
from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Object

Sample = tuple[str, dict[str, str], float]

HELP = {
    "kuberay_cluster_info": "A RayCluster, and the kind of its owner",
    "kuberay_cluster_condition_provisioned": "Whether all pods of a RayCluster have been ready",
    "kuberay_cluster_provisioned_duration_seconds": "From a RayCluster's creation until all its pods were ready",
    "kuberay_job_info": "A RayJob",
    "kuberay_job_deployment_status": "The state of a RayJob",
    "kuberay_job_execution_duration_seconds": "From the start of a RayJob's last attempt to its end",
    "kuberay_service_info": "A RayService",
    "kuberay_service_condition_ready": "Whether a RayService has pods that answer",
    "kuberay_service_condition_upgrade_in_progress": "Whether a RayService is moving to a new cluster",
    "metaray_serve_application_status": "The state of a Serve application, on the active or the pending cluster",
    "metaray_cronjob_suspended": "Whether a RayCronJob is suspended",
    "metaray_cronjob_active_jobs": "How many jobs of a RayCronJob have not finished",
    "metaray_cronjob_last_schedule_timestamp_seconds": "The latest tick of a RayCronJob that got its job",
    "metaray_cronjob_last_success_timestamp_seconds": "When a job of a RayCronJob last succeeded",
    "metaray_pool_clusters": "The clusters of a RayClusterPool that are starting, ready or in use",
    "metaray_pool_queued_jobs": "How many jobs wait for a cluster of a RayClusterPool",
    "metaray_job_cluster_wait_seconds": "How long a RayJob's latest attempt has waited for a pool's cluster",
    "metaray_object_waiting_seconds": "How long an object has been waiting for the present cause",
    "metaray_object_stalled": "An object that will not go on until somebody acts, with the reason",
    "metaray_object_unhandled": "An object whose latest spec has no status yet",
}
_STATUS_MODELS: dict[Kind, type[ParentStatus]] = {
    kinds.RAY_CLUSTER: RayClusterStatus,
    kinds.RAY_JOB: RayJobStatus,
    kinds.RAY_SERVICE: RayServiceStatus,
    kinds.RAY_CRON_JOB: RayCronJobStatus,
    kinds.RAY_CLUSTER_POOL: RayClusterPoolStatus,
}


def of(kind: Kind, obj: Object, now: datetime) -> Iterator[Sample]:
    status = _STATUS_MODELS[kind].from_stored(obj.status)
    match status:
        case RayClusterStatus():
            yield from _of_cluster(obj, status)
        case RayJobStatus():
            yield from _of_job(status)
            yield from _wait_for_a_pool(obj, status, now)
        case RayServiceStatus():
            yield from _of_service(status)
        case RayCronJobStatus():
            yield from _of_cron_job(obj, status)
        case RayClusterPoolStatus():
            yield from _of_pool(status)
    yield from _of_any_kind(kind, obj, status, now)


def _of_cluster(cluster: Object, status: RayClusterStatus) -> Iterator[Sample]:
    yield "kuberay_cluster_info", {"owner_kind": cluster.metadata.labels.get(labels.ORIGIN_KIND, "None")}, 1
    yield "kuberay_cluster_condition_provisioned", _condition_label(status, PROVISIONED), 1
    provisioned, created = status.condition(PROVISIONED), cluster.metadata.creation_timestamp
    if provisioned and provisioned.status == "True" and created:
        seconds = (provisioned.last_transition_time - created).total_seconds()
        yield "kuberay_cluster_provisioned_duration_seconds", {}, seconds


def _of_job(status: RayJobStatus) -> Iterator[Sample]:
    state = status.job_deployment_status
    yield "kuberay_job_info", {}, 1
    yield "kuberay_job_deployment_status", {"deployment_status": state}, 1
    if status.start_time and status.end_time:
        retries = status.failed - 1 if state == State.FAILED else status.failed
        label_set = {"job_deployment_status": state, "retry_count": str(max(retries, 0))}
        yield "kuberay_job_execution_duration_seconds", label_set, (status.end_time - status.start_time).total_seconds()


def _wait_for_a_pool(job: Object, status: RayJobStatus, now: datetime) -> Iterator[Sample]:
    pool = dig(job.spec, "clusterSelector", labels.POOL)
    if not pool or not status.attempts:
        return
    attempt = status.attempts[-1]
    began, ended = attempt.creation_time or now, attempt.cluster_ready_time or attempt.end_time or now
    yield "metaray_job_cluster_wait_seconds", {"pool": str(pool)}, max((ended - began).total_seconds(), 0)


def _of_service(status: RayServiceStatus) -> Iterator[Sample]:
    yield "kuberay_service_info", {}, 1
    yield "kuberay_service_condition_ready", _condition_label(status, "Ready"), 1
    yield "kuberay_service_condition_upgrade_in_progress", _condition_label(status, "UpgradeInProgress"), 1
    for role, serving in (("active", status.active_service_status), ("pending", status.pending_service_status)):
        for name, application in serving.application_statuses.items():
            label_set = {"application": name, "role": role, "status": application.status}
            yield "metaray_serve_application_status", label_set, 1


def _of_cron_job(cron_job: Object, status: RayCronJobStatus) -> Iterator[Sample]:
    yield "metaray_cronjob_suspended", {}, 1 if cron_job.spec.get("suspend") else 0
    yield "metaray_cronjob_active_jobs", {}, len(status.active)
    if status.last_schedule_time:
        yield "metaray_cronjob_last_schedule_timestamp_seconds", {}, status.last_schedule_time.timestamp()
    if status.last_successful_time:
        yield "metaray_cronjob_last_success_timestamp_seconds", {}, status.last_successful_time.timestamp()


def _of_pool(status: RayClusterPoolStatus) -> Iterator[Sample]:
    yield "metaray_pool_clusters", {"state": "starting"}, status.spare - status.ready
    yield "metaray_pool_clusters", {"state": "ready"}, status.ready
    yield "metaray_pool_clusters", {"state": "in_use"}, status.in_use
    yield "metaray_pool_queued_jobs", {}, status.queued


def _of_any_kind(kind: Kind, obj: Object, status: ParentStatus, now: datetime) -> Iterator[Sample]:
    label_set = {"kind": kind.name}
    if waiting := status.condition(WAITING):
        seconds = max((now - waiting.last_transition_time).total_seconds(), 0)
        yield "metaray_object_waiting_seconds", label_set | {"cause": waiting.reason}, seconds
    if stalled := status.condition(STALLED):
        yield "metaray_object_stalled", label_set | {"reason": stalled.reason}, 1
    is_ours = (obj.spec.get("managedBy") or OWN_MANAGER) == OWN_MANAGER and not obj.metadata.is_terminating
    if is_ours and status.observed_generation != obj.metadata.generation:
        yield "metaray_object_unhandled", label_set, 1


def _condition_label(status: ParentStatus, type: str) -> dict[str, str]:
    return {"condition": "true" if status.is_condition_true(type) else "false"}
