"""The evidence that a status records: attempts, versions and tracebacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from metaray.api.attempts import Attempt
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus
from metaray.api.rayservice import ApplicationStatus, DeploymentStatus, RayServiceStatus
from metaray.kube import kinds
from metaray.kube.json import dig
from metaray.kube.wording import counted
from metaray.view import text, timeline, versions
from metaray.view.owner_tree import Resource


@dataclass(frozen=True)
class Detail:
    title: str
    text: str = ""
    """Lines to show as they are."""


def recorded(root: Resource, now: datetime) -> list[Detail]:
    own = {kinds.RAY_JOB: _of_job, kinds.RAY_CRON_JOB: _of_cron_job, kinds.RAY_SERVICE: _of_service}.get(root.kind)
    return list(own(root, now)) if own else []


def _of_job(job: Resource, now: datetime) -> Iterator[Detail]:
    status = RayJobStatus.from_stored(job.json.get("status") or {})
    failed = [attempt for attempt in status.attempts if attempt.cause]
    if not failed and not status.is_finished:
        return
    if forgotten := forgotten_attempts(status):
        yield Detail(forgotten)
    for attempt in status.attempts:
        phases = timeline.phases(attempt, now, has_own_cluster=not dig(job.json, "spec", "clusterSelector"))
        spent = ", ".join(f"{phase.name} {timeline.duration(phase.seconds)}" for phase in phases)
        total = timeline.duration(sum(phase.seconds for phase in phases))
        repeats = any(later.number > attempt.number and later.log_tail == attempt.log_tail for later in failed)
        lines = "\n".join(filter(None, [attempt.message, "" if repeats else attempt.log_tail]))
        yield Detail(f"Attempt {attempt.number}: {_outcome(attempt)} after {total} ({spent})", text.plain(lines))
    if status.job_deployment_status == "Failed" and not status.attempts and "\n" in status.message:
        yield Detail("Ray's message:", text.plain(status.message))


def forgotten_attempts(status: RayJobStatus) -> str:
    """A sentence, if the status no longer has the first."""
    count = status.attempts[0].number - 1 if status.attempts else 0
    return f"The status no longer has the record of {counted(count, 'earlier attempt')}" if count > 0 else ""


def _outcome(attempt: Attempt) -> str:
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
    if rows := versions.listed(status):
        yield Detail("Versions:", "\n".join(line for row in rows for line in _lines_of_version(row, now)))
    for serving in (status.active_service_status, status.pending_service_status):
        for name, application in serving.application_statuses.items():
            parts: list[ApplicationStatus | DeploymentStatus] = [
                application,
                *application.serve_deployment_statuses.values(),
            ]
            messages = [part.message for part in parts if part.message and part.status not in ("RUNNING", "HEALTHY")]
            if any("\n" in message for message in messages):
                yield Detail(
                    f"Application {name} on {serving.ray_cluster_name} is {application.status}:",
                    text.plain("\n".join(messages)),
                )


def _lines_of_version(row: versions.Row, now: datetime) -> Iterator[str]:
    """Only the spec's version has its whole error."""
    age = f"{timeline.duration((now - row.time).total_seconds())} ago"
    remarks = ", ".join(filter(None, [row.cause, "the present spec" if row.is_the_specs else ""]))
    yield f"{row.number:<3} {row.state.word:<10} {age:<11} {remarks}".rstrip()
    error = row.error if row.is_the_specs else text.one_line(row.error)
    yield from (f"    {line}" for line in error.splitlines())
