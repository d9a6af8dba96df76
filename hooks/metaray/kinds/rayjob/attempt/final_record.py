"""A finished job's outcome in a ControllerRevision. It takes the place of the Service, which a quota would count.

Its data cannot be changed, so it is written only when the stored status is final. Like the saved output it is no child
kind: Metacontroller does not cache it, and the garbage collector removes it with the RayJob.
"""

from metaray.api.rayjob import SAVING_OUTPUT, STOPPING, RayJobStatus
from metaray.kinds.rayjob import child_names
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.protocol.objects import Meta
from metaray.reconcile import backoff
from metaray.reconcile.draft import AT_ONCE

_TIMER = "FinalRecord"
_RETRY_SECONDS = 1


def is_due(rayjob: RayJob) -> bool:
    """Whether the job has wound down, and needs its Service for nothing else."""
    status = rayjob.status
    if not rayjob.stored.is_finished or status.is_stopping or status.condition(STOPPING):
        return False
    clusters = rayjob.sync.children.of(kinds.RAY_CLUSTER)
    return not status.condition(SAVING_OUTPUT) and all(rayjob.draft.drops(kinds.RAY_CLUSTER, name) for name in clusters)


def exists(rayjob: RayJob) -> bool:
    """One that was restored from a backup together with the status counts too."""
    live = _live(rayjob)
    if not live:
        return False
    return rayjob.sync.claims(_meta(live)) or _data(live).end_time == rayjob.status.end_time


def send(rayjob: RayJob, record: Json) -> None:
    if _live(rayjob):  # somebody else's is in the way, so the Service stays
        return
    name, own_labels = child_names.outcome(rayjob.name), labels.origin(kinds.RAY_JOB.name, rayjob.name)
    rayjob.draft.send(kinds.CONTROLLER_REVISION.new(name, own_labels, revision=rayjob.status.attempt, data=record))
    first_try = rayjob.draft.run_timer(_TIMER, 0).stored.start_time
    if _TIMER in rayjob.stored.timers:
        rayjob.draft.requeue_at(backoff.retry_time(first_try, rayjob.sync.now, _RETRY_SECONDS))
    else:
        rayjob.draft.requeue_after(AT_ONCE)


def read(rayjob: RayJob) -> RayJobStatus | None:
    live = _live(rayjob)
    return _data(live) if live and rayjob.sync.claims(_meta(live)) else None


def _live(rayjob: RayJob) -> Json | None:
    return rayjob.sync.get(kinds.CONTROLLER_REVISION, child_names.outcome(rayjob.name))


def _meta(revision: Json) -> Meta:
    return Meta.model_validate(revision["metadata"])


def _data(revision: Json) -> RayJobStatus:
    data = revision.get("data")
    return RayJobStatus.from_stored(data if isinstance(data, dict) else {})
