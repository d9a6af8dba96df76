"""Saving an attempt's output before its cluster and its submitter go.

The copy is no child kind. Metacontroller creates it, as it does an Event, and neither caches it nor sends it to us.
"""

from functools import partial

from metaray.api.rayjob import SAVING_OUTPUT
from metaray.kinds.rayjob.attempt import job_id, records
from metaray.kinds.rayjob.diagnosis import ray_text
from metaray.kinds.rayjob.output import excerpt, from_ray, revision, submitter_log
from metaray.kinds.rayjob.output.excerpt import Excerpt
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submission import hiding
from metaray.kube import kinds, names
from metaray.reconcile.facts import Get, ReadLog

_SUCCESS_BYTES, _FAILURE_BYTES = 32 * 1024, 180 * 1024
"""Compressed. Successes are many, and fill etcd. The larger limit is what fits into a child."""
_SUCCESS_LINES, _FAILURE_LINES = 20_000, 200_000
_FEWER_LINES = (10_000, 500)
"""For when an answer would be over the limit of what we read."""
_MOST_PODS = 3
_LIMIT_SECONDS = 10
_RETRY_SECONDS = 1


def save(rayjob: RayJob) -> None:
    """Clears the condition once the copy exists, or none can be made."""
    status, name = rayjob.status, _name(rayjob)
    if not status.condition(SAVING_OUTPUT):
        return
    if not _exists(rayjob, name):
        is_sent = _send(rayjob, name)
        may_come = is_sent or _is_ray_failing(rayjob)
        if may_come and not rayjob.draft.run_timer(SAVING_OUTPUT, _LIMIT_SECONDS).has_run_out:
            rayjob.draft.requeue_after(_retry_seconds(rayjob))
            return
        if is_sent:
            message = f"ControllerRevision {name} was not created, so attempt {status.attempt} keeps no output"
            rayjob.draft.event("OutputNotSaved", message, is_warning=True)
        name = _use_early_copy(rayjob)
    records.ensure_current(status).output_name = name
    status.clear_condition(SAVING_OUTPUT)


def send_if_complete(rayjob: RayJob) -> None:
    """With the answer that ends the attempt, which saves its cleanup a sync."""
    if rayjob.status.condition(SAVING_OUTPUT) and not rayjob.status.is_stopping:
        _send(rayjob, _name(rayjob))


def send_if_endangered(rayjob: RayJob) -> None:
    """A node that is drained takes the head and the submitter together. Ray answers for some seconds more."""
    head = rayjob.cluster.status.condition("HeadPodReady") if rayjob.cluster else None
    is_draining = head and head.reason == "HeadPodTerminating" and rayjob.status.job_status == "RUNNING"
    if is_draining and rayjob.sync.settings.record_log_tail and not _exists(rayjob, _early_name(rayjob)):
        _send(rayjob, _early_name(rayjob))


def _name(rayjob: RayJob) -> str:
    return f"{rayjob.name}-output-{names.suffix(f'{rayjob.sync.meta.uid}/output', rayjob.status.attempt)}"


def _early_name(rayjob: RayJob) -> str:
    return f"{_name(rayjob)}-early"


def _exists(rayjob: RayJob, name: str) -> bool:
    query = Get(kinds.CONTROLLER_REVISION, rayjob.sync.meta.namespace, name, metadata_only=True)
    return bool(rayjob.sync.facts.ask(query))


def _retry_seconds(rayjob: RayJob) -> float:
    """The first look follows as soon as the answer is applied."""
    return _RETRY_SECONDS if SAVING_OUTPUT in rayjob.stored.timers else 0


def _is_ray_failing(rayjob: RayJob) -> bool:
    """Whether a head that is ready, and has the output, did not answer just now."""
    cluster, status = rayjob.cluster, rayjob.status
    if not cluster or not cluster.head_is_ready or not status.ray_job_info.end_time:
        return False
    return rayjob.ray.job(status.job_id).code not in (200, 404)


def _send(rayjob: RayJob, name: str) -> bool:
    """Returns whether there was anything to send."""
    status, has_succeeded = rayjob.status, rayjob.status.job_status == "SUCCEEDED"
    counts = (_SUCCESS_LINES if has_succeeded else _FAILURE_LINES, *_FEWER_LINES)
    output = _from_ray(rayjob, counts) or _from_submitter(rayjob, counts)
    if not output:
        return False
    most_bytes = _SUCCESS_BYTES if has_succeeded else _FAILURE_BYTES
    rayjob.draft.send(revision.manifest(name, rayjob.name, status.attempt, output, most_bytes))
    _record_tail(rayjob, output)
    return True


def _use_early_copy(rayjob: RayJob) -> str:
    """Returns its name, if there is one."""
    output = revision.output_in(rayjob.sync.get(kinds.CONTROLLER_REVISION, _early_name(rayjob)) or {})
    if not output:
        return ""
    _record_tail(rayjob, output)
    return _early_name(rayjob)


def _record_tail(rayjob: RayJob, output: Excerpt) -> None:
    record = records.ensure_current(rayjob.status)
    if record.cause and not record.log_tail:
        record.log_tail = records.tail(ray_text.plain("\n".join(output.lines[-ray_text.SEARCHED_LINES :])))


def _from_ray(rayjob: RayJob, counts: tuple[int, ...]) -> Excerpt | None:
    status = rayjob.status
    job = rayjob.ray.job(status.job_id).body
    if job_id.is_anothers(rayjob, job):
        return None
    tries = (from_ray.read(rayjob.ray, job, status.job_id, count) for count in counts)
    output = next(filter(None, tries), None)
    return output.edited(partial(hiding.hidden, job)) if output else None


def _from_submitter(rayjob: RayJob, counts: tuple[int, ...]) -> Excerpt | None:
    """A pod that came after the head was lost has nothing, so the longest log is taken."""
    found = []
    for pod, container in rayjob.submitter.printing_containers()[-_MOST_PODS:]:
        logs = (rayjob.sync.facts.ask(ReadLog(rayjob.sync.meta.namespace, pod, container, count)) for count in counts)
        if log := next((log for log in logs if log is not None), None):
            found.append(submitter_log.excerpt_of(excerpt.split(log)))
    best = max(found, key=lambda output: (output.reaches_the_end, len(output.lines)), default=None)
    if not best or not (best.lines or best.reaches_the_end):
        return None
    return best.edited(partial(hiding.hidden_without_ray, rayjob.sync, rayjob.validated.spec or rayjob.spec))
