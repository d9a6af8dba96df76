"""The series that describe a Ray object: KubeRay's under their names, and ours."""

from collections.abc import Iterator
from datetime import datetime

from metaray.api.base import OWN_MANAGER, ParentStatus
from metaray.api.causes import STALLED, WAITING
from metaray.api.raycluster import PROVISIONED, RayClusterStatus
from metaray.api.rayclusterpool import RayClusterPoolStatus
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus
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


def _of_cluster(cluster: Object) -> Iterator[Sample]:
    status, created = RayClusterStatus.from_stored(cluster.status), cluster.metadata.creation_timestamp
    provisioned = status.condition(PROVISIONED)
    holds = status.is_condition_true(PROVISIONED)
    yield "kuberay_cluster_info", {"owner_kind": cluster.metadata.labels.get(labels.ORIGIN_KIND, "None")}, 1
    yield "kuberay_cluster_condition_provisioned", {"condition": str(holds).lower()}, 1
    if provisioned and holds and created:
        seconds = (provisioned.last_transition_time - created).total_seconds()
        yield "kuberay_cluster_provisioned_duration_seconds", {}, seconds


def _of_job(job: Object) -> Iterator[Sample]:
    status = RayJobStatus.from_stored(job.status)
    state = status.job_deployment_status
    yield "kuberay_job_info", {}, 1
    yield "kuberay_job_deployment_status", {"deployment_status": state}, 1
    if status.start_time and status.end_time:
        retries = max(status.failed - (state == "Failed"), 0)
        seconds = (status.end_time - status.start_time).total_seconds()
        yield (
            "kuberay_job_execution_duration_seconds",
            {"job_deployment_status": state, "retry_count": str(retries)},
            seconds,
        )


def _of_service(service: Object) -> Iterator[Sample]:
    yield "kuberay_service_info", {}, 1
    for name, type in (("ready", "Ready"), ("upgrade_in_progress", "UpgradeInProgress")):
        yield f"kuberay_service_condition_{name}", {"condition": str(bool(service.true_condition(type))).lower()}, 1
    status = RayServiceStatus.from_stored(service.status)
    for role, serving in (("active", status.active_service_status), ("pending", status.pending_service_status)):
        for name, application in serving.application_statuses.items():
            yield (
                "metaray_serve_application_status",
                {"application": name, "role": role, "status": application.status},
                1,
            )


def _of_cron_job(cron_job: Object) -> Iterator[Sample]:
    status = RayCronJobStatus.from_stored(cron_job.status)
    yield "metaray_cronjob_suspended", {}, bool(cron_job.spec.get("suspend"))
    yield "metaray_cronjob_active_jobs", {}, len(status.active)
    for name, moment in (("schedule", status.last_schedule_time), ("success", status.last_successful_time)):
        if moment:
            yield f"metaray_cronjob_last_{name}_timestamp_seconds", {}, moment.timestamp()


def _of_pool(pool: Object) -> Iterator[Sample]:
    status = RayClusterPoolStatus.from_stored(pool.status)
    for state, count in (("starting", status.spare - status.ready), ("ready", status.ready), ("in_use", status.in_use)):
        yield "metaray_pool_clusters", {"state": state}, count
    yield "metaray_pool_queued_jobs", {}, status.queued


def _wait_for_a_pool(job: Object, now: datetime) -> Iterator[Sample]:
    pool = dig(job.spec, "clusterSelector", labels.POOL)
    for attempt in RayJobStatus.from_stored(job.status).attempts[-1:] if pool else ():
        waited = (attempt.cluster_ready_time or attempt.end_time or now) - (attempt.creation_time or now)
        yield "metaray_job_cluster_wait_seconds", {"pool": str(pool)}, max(waited.total_seconds(), 0)


_SAMPLERS = {
    kinds.RAY_CLUSTER: _of_cluster,
    kinds.RAY_JOB: _of_job,
    kinds.RAY_SERVICE: _of_service,
    kinds.RAY_CRON_JOB: _of_cron_job,
    kinds.RAY_CLUSTER_POOL: _of_pool,
}


def of(kind: Kind, obj: Object, now: datetime) -> Iterator[Sample]:
    yield from _SAMPLERS[kind](obj)
    yield from _wait_for_a_pool(obj, now) if kind is kinds.RAY_JOB else ()
    status, label_set = ParentStatus.from_stored(obj.status), {"kind": kind.name}
    if waiting := status.condition(WAITING):
        seconds = max((now - waiting.last_transition_time).total_seconds(), 0)
        yield "metaray_object_waiting_seconds", label_set | {"cause": waiting.reason}, seconds
    if stalled := status.condition(STALLED):
        yield "metaray_object_stalled", label_set | {"reason": stalled.reason}, 1
    is_ours = (obj.spec.get("managedBy") or OWN_MANAGER) == OWN_MANAGER and not obj.metadata.is_terminating
    if is_ours and status.observed_generation != obj.metadata.generation:
        yield "metaray_object_unhandled", label_set, 1
