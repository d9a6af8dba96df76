"""The evidence that goes with an explanation: attempts, tracebacks and a container's last lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from metaray.api.attempts import Attempt
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus
from metaray.api.rayservice import ApplicationStatus, DeploymentStatus, RayServiceStatus
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds
from metaray.kube.json import dig
from metaray.protocol.pod import Pod
from metaray.view import timeline
from metaray.view.owner_tree import Resource

_CONTAINER_LINES = 20
_GONE = "unable to retrieve container logs"


@dataclass(frozen=True)
class Detail:
    title: str
    text: str = ""
    """Lines to show as they are."""


def recorded(root: Resource, now: datetime) -> list[Detail]:
    own = {kinds.RAY_JOB: _of_job, kinds.RAY_CRON_JOB: _of_cron_job, kinds.RAY_SERVICE: _of_service}.get(root.kind)
    return list(own(root, now)) if own else []


async def crashed_container(reader: Kubernetes, root: Resource) -> Detail | None:
    """The last lines of the first container that keeps a pod from being ready."""
    for pod in (pod for pod in root.pods() if not pod.is_ready and not pod.metadata.is_terminating):
        for container in (*pod.status.init_container_statuses, *pod.status.container_statuses):
            ended, is_down = container.state.terminated, container.state.waiting
            has_crashed = container.last_state.terminated and (is_down or pod.is_unready_since_a_crash_of(container))
            if (ended and ended.exit_code) or has_crashed:
                log = await _last_lines(reader, pod, container.name, previous=not ended)
                return Detail(f"The last lines of container {container.name} in pod {pod.name}:", log)
    return None


async def _last_lines(reader: Kubernetes, pod: Pod, container: str, *, previous: bool) -> str:
    try:
        log = await reader.last_lines(pod.metadata.namespace, pod.name, container, _CONTAINER_LINES, previous=previous)
    except Unreadable as error:
        return f"(They cannot be read: {error})"
    return "(They are gone)" if log.startswith(_GONE) else log or "(It printed nothing)"


def _of_job(job: Resource, now: datetime) -> Iterator[Detail]:
    status = RayJobStatus.from_stored(job.json.get("status") or {})
    failed = [attempt for attempt in status.attempts if attempt.cause]
    for attempt in status.attempts if failed or status.is_finished else ():
        phases = timeline.phases(attempt, now, has_own_cluster=not dig(job.json, "spec", "clusterSelector"))
        spent = ", ".join(f"{phase.name} {timeline.duration(phase.seconds)}" for phase in phases)
        total = timeline.duration(sum(phase.seconds for phase in phases))
        repeats = any(later.number > attempt.number and later.log_tail == attempt.log_tail for later in failed)
        lines = [attempt.message, "" if repeats else attempt.log_tail]
        yield Detail(
            f"Attempt {attempt.number}: {outcome(attempt)} after {total} ({spent})", "\n".join(filter(None, lines))
        )
    if status.job_deployment_status == "Failed" and not status.attempts and "\n" in status.message:
        yield Detail("Ray's message:", status.message)


def outcome(attempt: Attempt) -> str:
    if attempt.cause:
        return attempt.cause + (", not counted," if attempt.ignored else "")
    return "succeeded" if attempt.end_time else "under way"


def _of_cron_job(cron_job: Resource, now: datetime) -> Iterator[Detail]:
    last = RayCronJobStatus.from_stored(cron_job.json.get("status") or {}).last_outcome
    for job in cron_job.children:
        if last and last.cause and job.meta.name == last.job_name:
            yield from _of_job(job, now)


def _of_service(service: Resource, now: datetime) -> Iterator[Detail]:
    status = RayServiceStatus.from_stored(service.json.get("status") or {})
    for serving in (status.active_service_status, status.pending_service_status):
        for name, application in serving.application_statuses.items():
            parts: list[ApplicationStatus | DeploymentStatus] = [
                application,
                *application.serve_deployment_statuses.values(),
            ]
            messages = [part.message for part in parts if part.message and part.status not in ("RUNNING", "HEALTHY")]
            if any("\n" in message for message in messages):
                yield Detail(
                    f"Application {name} on {serving.ray_cluster_name} is {application.status}:", "\n".join(messages)
                )
