"""Keeps a version's files in Ray, for the replicas that start later.

Ray deletes an uploaded package once no actor uses it and its pin has expired. That is the case after an application
has scaled to zero. So a new head gets a long expiry, and a Job renews the pin after half of it.
"""

from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import ServingStatus
from metaray.kinds.raycluster.helpers import helper_pods
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice import sender_job
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.release import Release
from metaray.kinds.rayservice.versions import sources
from metaray.kube import containers, kinds
from metaray.kube.json import Json, digest
from metaray.protocol.objects import whole_number

_EXPIRY = "RAY_RUNTIME_ENV_TEMPORARY_REFERENCE_EXPIRATION_S"
_RAYS_EXPIRY_SECONDS = 600
_OUR_EXPIRY_SECONDS = 20 * 24 * 3600
"""Ray counts it in milliseconds, with 32 bits."""
_SHORTEST_PERIOD_SECONDS = _RETRY_SECONDS = 60


def lengthen(cluster_spec: Json) -> None:
    """Edits the spec of a cluster that is yet to be created."""
    ray = cluster_spec["headGroupSpec"]["template"]["spec"]["containers"][0]
    containers.append_absent(ray, "env", containers.variable(_EXPIRY, _OUR_EXPIRY_SECONDS))


def keep(
    rayservice: RayService, serving: ServingStatus, cluster: ObservedCluster, release: Release, *, is_fresh: bool
) -> None:
    """For a cluster that has the version. `is_fresh` says that it has only just been sent."""
    if not release.version.working_dir_from:
        serving.code_pin = ""
        return
    due = _pin(rayservice, cluster, release)
    name = sender_job.name_for(cluster, due)
    job = rayservice.sync.children.get(kinds.JOB, name)
    has_ended = bool(job and sender_job.has_ended(rayservice, job))
    if is_fresh or (job and has_ended and not sender_job.has_failed(rayservice, job)):
        serving.code_pin = due
    if serving.code_pin == due:
        if job and not _is_recorded(rayservice, due):
            rayservice.draft.hold(kinds.JOB, name)
        return
    trouble = sources.first_missing(rayservice, release.version)
    if job and has_ended:
        trouble = Wait(Cause.CONTAINER_FAILED, f"Job {name} has failed, and will try again")
        if rayservice.sync.seconds_since(job.metadata.creation_timestamp or rayservice.sync.now) < _RETRY_SECONDS:
            rayservice.draft.hold(kinds.JOB, name)
    elif not trouble:
        sender_job.want(rayservice, cluster, name, {"config": release.config, "onlyFiles": True}, release.version)
        trouble = helper_pods.why_not_running(rayservice.sync, job) if job else None
    if trouble and trouble.cause.needs_a_person:
        risk = Wait(
            trouble.cause, f"RayCluster {cluster.name} may forget the files of version {release.version.number}"
        )
        rayservice.active_trouble = risk.because(trouble)


def _is_recorded(rayservice: RayService, pin: str) -> bool:
    stored = rayservice.stored
    return pin in (stored.active_service_status.code_pin, stored.pending_service_status.code_pin)


def _pin(rayservice: RayService, cluster: ObservedCluster, release: Release) -> str:
    """Changes when the pin has to be renewed. A head that restarts has forgotten it, even with fault tolerance."""
    written = containers.value_of(cluster.cluster.head.ray_container.get("env", []), _EXPIRY)
    period = max((whole_number(written) or _RAYS_EXPIRY_SECONDS) // 2, _SHORTEST_PERIOD_SECONDS)
    ready = cluster.status.condition("HeadPodReady")
    head = [cluster.status.head.pod_name, ready.last_transition_time.timestamp() if ready else 0]
    return digest([release.version.hash, head, rayservice.sync.now.timestamp() // period])
