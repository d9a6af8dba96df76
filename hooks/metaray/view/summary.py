"""The one answer on a Ray object: its state, its cause and what to do. It is cheap enough for thousands.

It follows from the Ray objects alone, since those are all that a list has. So a row and the object's page agree.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from metaray.api.base import ParentStatus
from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import PodFailures, RayClusterStatus
from metaray.api.raycronjob import RayCronJobStatus
from metaray.api.rayjob import RayJobStatus
from metaray.api.rayjob import State as JobState
from metaray.api.rayservice import RayServiceStatus
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.view import explanation, idleness, state, text, timeline
from metaray.view.advice import Step
from metaray.view.explanation import Explanation
from metaray.view.idleness import Idleness
from metaray.view.owner_tree import Resource
from metaray.view.state import Health, State

MOST_URGENT_FIRST = (Health.ATTENTION, Health.BUSY, Health.WELL, Health.AT_REST)
_NEEDED_FIRST = (kinds.RAY_CLUSTER, kinds.RAY_CLUSTER_POOL, kinds.RAY_JOB, kinds.RAY_SERVICE, kinds.RAY_CRON_JOB)
_PATIENCE = timedelta(minutes=10)
_MESSAGE_CHARACTERS = 400


class Reference(NamedTuple):
    kind: Kind
    namespace: str
    name: str


@dataclass(frozen=True)
class Summary:
    kind: Kind
    namespace: str
    name: str
    uid: str
    created: datetime | None
    state: State
    explanation: Explanation
    needs: tuple[Reference, ...] = ()
    """The objects that it uses or waits for at present, whose trouble is its own."""
    pod_failures: PodFailures | None = None
    """For a cluster that is not ready, and whose pods have failed more than once."""
    idleness: Idleness | None = None
    """For a running job that waits for nothing else."""

    @property
    def reference(self) -> Reference:
        return Reference(self.kind, self.namespace, self.name)

    @property
    def health(self) -> Health:
        return self.explanation.health

    @property
    def cause(self) -> str:
        return self.explanation.cause

    @property
    def message(self) -> str:
        return text.shortened(self.explanation.message, _MESSAGE_CHARACTERS)

    @property
    def order(self) -> tuple[int, str, str, float, str]:
        """Within a kind, the newest is first."""
        age = -self.created.timestamp() if self.created else 0
        return MOST_URGENT_FIRST.index(self.health), self.namespace, self.kind.name, age, self.name

    def age(self, now: datetime) -> str:
        return timeline.duration((now - (self.created or now)).total_seconds())


def of(kind: Kind, obj: Json) -> Summary:
    """As far as the object itself says. `together` completes it."""
    resource = Resource.of(kind, obj)
    meta, status = resource.meta, state.status_of(resource)
    explained = explanation.of(resource, status)
    is_active = explained.health is not Health.AT_REST and not meta.is_terminating
    needs = _needs(resource, status) if is_active else []
    return Summary(
        kind=kind,
        namespace=meta.namespace,
        name=meta.name,
        uid=meta.uid,
        created=meta.creation_timestamp,
        state=state.of_ray_object(resource, status),
        explanation=explained,
        needs=tuple(Reference(other, meta.namespace, name) for other, name in needs if name),
        pod_failures=_repeated_failures(status),
        idleness=idleness.of(status) if is_active and not explained.cause else None,
    )


def together(summaries: Iterable[Summary], now: datetime) -> dict[Reference, Summary]:
    """Each with what the others and the time add to it."""
    done: dict[Reference, Summary] = {}
    for summary in sorted(summaries, key=lambda summary: _NEEDED_FIRST.index(summary.kind)):
        graver = _graver(summary, done, now)
        if graver:
            summary = replace(summary, explanation=replace(graver, notes=summary.explanation.notes))
        done[summary.reference] = summary
    return done


def _graver(summary: Summary, others: dict[Reference, Summary], now: datetime) -> Explanation | None:
    """What looks well, or like a start, can be a trouble of what it needs, or can have gone on for too long."""
    if summary.health in (Health.ATTENTION, Health.AT_REST):
        return None
    failures = summary.pod_failures
    if failures and now - failures.retry_time < _PATIENCE:
        wait = Wait(Cause.POD_FAILED, f"Its pods keep failing. {failures.message}")
        return Explanation.of_wait(wait, Health.ATTENTION)
    for other in (others[reference] for reference in summary.needs if reference in others):
        if other.health is Health.ATTENTION:
            message = f"{other.kind.name} {other.name}: {other.explanation.finding}"
            return replace(other.explanation, message=message, in_full="")
    own = summary.explanation
    if own.brief_since and now - own.brief_since > _PATIENCE:
        lasted = timeline.duration((now - own.brief_since).total_seconds())
        remedy = "Check the installation" if own.step is Step.CHECK_THE_INSTALLATION else "Read the Events"
        advice = f"after {lasted} that is unlikely to pass. {remedy}"
        return replace(own, health=Health.ATTENTION, advice=advice, step=own.step or Step.DESCRIBE)
    return summary.idleness.explanation(now) if summary.idleness else None


def _needs(resource: Resource, status: ParentStatus) -> list[tuple[Kind, str]]:
    if isinstance(status, RayCronJobStatus):
        return [(kinds.RAY_JOB, str(job.get("name", ""))) for job in status.active]
    if isinstance(status, RayServiceStatus):
        both = (status.active_service_status, status.pending_service_status)
        return [(kinds.RAY_CLUSTER, serving.ray_cluster_name) for serving in both]
    if not isinstance(status, RayJobStatus):
        return []
    if status.is_finished or status.job_deployment_status == JobState.VALIDATION_FAILED:
        return []
    if status.ray_cluster_name:
        return [(kinds.RAY_CLUSTER, status.ray_cluster_name)]
    selector = dig(resource.json, "spec", "clusterSelector") or {}
    return [
        (kinds.RAY_CLUSTER, selector.get(labels.CLUSTER, "")),
        (kinds.RAY_CLUSTER_POOL, selector.get(labels.POOL, "")),
    ]


def _repeated_failures(status: ParentStatus) -> PodFailures | None:
    if not isinstance(status, RayClusterStatus) or status.is_condition_true("Ready"):
        return None
    repeated = (failures for failures in status.pod_failures.values() if failures.rounds > 1)
    return max(repeated, key=lambda failures: failures.retry_time, default=None)
