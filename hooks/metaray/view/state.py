"""The state of an object of any kind, as a word. Every list, tree and page takes it from here."""

from dataclasses import dataclass
from enum import Enum, auto

from metaray.api import default_status
from metaray.api.base import OWN_MANAGER, ParentStatus
from metaray.api.causes import Cause
from metaray.api.raycluster import RayClusterStatus
from metaray.api.rayclusterpool import RayClusterPoolStatus
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus
from metaray.api.rayservice import RayServiceStatus
from metaray.api.serve_versions import Outcome, ServeVersion
from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod
from metaray.view.owner_tree import Resource


class Health(Enum):
    ATTENTION = auto()
    BUSY = auto()
    WELL = auto()
    AT_REST = auto()


@dataclass(frozen=True)
class State:
    word: str
    health: Health
    """What the word says by itself. An object that is `Ready` can still need attention."""
    counts: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.word, self.counts]))


NO_STATE = State("", Health.AT_REST)
IDLE_WORKER = State("Running", Health.WELL, "no Serve replica")

_STATUS_MODELS: dict[kinds.Kind, type[ParentStatus]] = {
    kinds.RAY_CLUSTER: RayClusterStatus,
    kinds.RAY_JOB: RayJobStatus,
    kinds.RAY_SERVICE: RayServiceStatus,
    kinds.RAY_CRON_JOB: RayCronJobStatus,
    kinds.RAY_CLUSTER_POOL: RayClusterPoolStatus,
}
_HEALTH_OF_WORDS = {
    **dict.fromkeys(("Ready", "Running", "Scheduled"), Health.WELL),
    **dict.fromkeys(("Complete", "Succeeded", "Suspended", "Idle", "Managed elsewhere"), Health.AT_REST),
    **dict.fromkeys(("Failed", "ValidationFailed", "Update failed"), Health.ATTENTION),
}


def status_of(resource: Resource) -> ParentStatus:
    """For one of the five kinds."""
    return _STATUS_MODELS[resource.kind].from_stored(resource.json.get("status") or {})


def other_manager(resource: Resource) -> str:
    manager: str = dig(resource.json, "spec", "managedBy") or OWN_MANAGER
    return "" if manager == OWN_MANAGER else manager


def asks_for_suspension(resource: Resource) -> bool:
    return bool(dig(resource.json, "spec", "suspend") or dig(resource.json, "spec", "idleSuspend"))


def is_in_a_kueue_queue(resource: Resource) -> bool:
    """Then `suspend` is Kueue's to set. Kueue admits no job with a `clusterSelector`."""
    return labels.KUEUE_QUEUE in resource.meta.labels and not dig(resource.json, "spec", "clusterSelector")


def is_closed_pool(resource: Resource) -> bool:
    return resource.kind is kinds.RAY_CLUSTER_POOL and dig(resource.json, "spec", "maxClusters") == 0


def failed_version(status: ParentStatus) -> ServeVersion | None:
    """A service's version that its spec asks for, if that has failed."""
    version = status.version(status.spec_version) if isinstance(status, RayServiceStatus) else None
    return version if version and version.outcome == Outcome.FAILED else None


def of_ray_object(resource: Resource, status: ParentStatus) -> State:
    if resource.meta.is_terminating:
        return _named("Terminating")
    if other_manager(resource):
        return _named("Managed elsewhere")
    if not default_status.written(resource.json.get("status")):
        return _named("New")
    if isinstance(status, RayJobStatus):
        return _named(status.job_deployment_status or "New")
    if suspension := _suspension(resource, status):
        return _named(suspension)
    return _named(_readiness(resource, status), counts(status))


def idle_workers(resource: Resource) -> list[str]:
    """The pods of a cluster that are unready only because they hold no Serve replica."""
    status = status_of(resource) if resource.kind is kinds.RAY_CLUSTER else None
    return status.idle_workers if isinstance(status, RayClusterStatus) else []


def of_child(resource: Resource) -> State:
    """For Kubernetes' own kinds."""
    if resource.meta.is_terminating:
        return _named("Terminating")
    if resource.kind is kinds.POD:
        return _of_pod(Pod.model_validate(resource.json))
    if resource.kind is kinds.JOB:
        end = Object.model_validate(resource.json).true_condition("Complete", "Failed")
        return _named(end["type"] if end else "Running")
    return NO_STATE


def _named(word: str, numbers: str = "") -> State:
    return State(word, _HEALTH_OF_WORDS.get(word, Health.BUSY), numbers)


def _suspension(resource: Resource, status: ParentStatus) -> str:
    """By the status, since a spec that is invalid or new has suspended nothing."""
    if not asks_for_suspension(resource):
        return ""
    ready, cause = status.condition("Ready"), status.wait.cause if status.wait else None
    if cause is Cause.TERMINATING:
        return "Suspending"
    if cause in (Cause.SUSPENDED, Cause.IDLE_SUSPENDED) or (ready and ready.reason == "Suspended"):
        return "Suspended"
    return "Suspended" if dig(resource.json, "status", "state") == "suspended" else ""


def _readiness(resource: Resource, status: ParentStatus) -> str:
    """A cluster's `state` stays `ready` when a worker is lost, so it counts only where KubeRay left no condition."""
    ready = status.condition("Ready")
    if failed_version(status) and status.is_condition_true("Ready"):
        return "Update failed"
    if status.is_condition_true("UpgradeInProgress"):
        return "Upgrading"
    if not ready:
        stored = resource.json["status"]
        return "Ready" if stored.get("state") == "ready" or stored.get("serviceStatus") == "Running" else "Not ready"
    if ready.status != "True" or is_closed_pool(resource):
        return "Not ready"
    if resource.kind is kinds.RAY_CRON_JOB:
        return "Scheduled"
    return "Idle" if ready.reason == "Idle" else "Ready"


def counts(status: ParentStatus) -> str:
    if isinstance(status, RayClusterStatus) and (status.working_workers or status.desired_worker_replicas):
        return f"{status.working_workers} of {status.desired_worker_replicas} workers"
    if isinstance(status, RayClusterPoolStatus):
        return f"{status.ready} ready, {status.in_use} in use, {status.queued} queued"
    return ""


def _of_pod(pod: Pod) -> State:
    if pod.is_ready:
        return _named("Ready")
    word = "Not ready" if pod.is_running else (pod.status.phase or "Pending")
    for container in (*pod.status.init_container_statuses, *pod.status.container_statuses):
        if container.stopped and container.stopped.reason not in ("", "Completed"):
            word = container.stopped.reason
            break
    return State(word, Health.ATTENTION) if pod.stuck else _named(word)
