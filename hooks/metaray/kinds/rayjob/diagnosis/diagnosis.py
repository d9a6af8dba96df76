"""The cause of each way in which an attempt can end."""

from collections import Counter
from dataclasses import replace

from metaray.api.attempts import FailureCause
from metaray.api.causes import Cause
from metaray.api.raycluster import PodLoss
from metaray.kinds.rayjob.activity import tasks
from metaray.kinds.rayjob.activity.tasks import RunningTasks
from metaray.kinds.rayjob.attempt.failure import Diagnosis
from metaray.kinds.rayjob.diagnosis import ray_text, signals
from metaray.kinds.rayjob.diagnosis.pods import Pods
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submission import hiding
from metaray.kube.json import Json
from metaray.kube.wording import first_few

_LINE_CHARACTERS = 400
_SIGNALLED = 128
_SUPERVISOR_DIED = ("Job supervisor actor died", "Unexpected error occurred")
_SUPERVISOR_NOT_STARTED = ("Job supervisor actor failed to start", "Failed to start supervisor actor")
_NEVER_STARTED = ("START_TIMEOUT", "START_FAILURE", "UNSCHEDULABLE", "START_ERROR")
_OF_A_LOST_WORKER = (
    "OUT_OF_MEMORY",
    "NODE_DIED",
    "WORKER_DIED",
    "ACTOR_DIED",
    "LOCAL_RAYLET_DIED",
    "ACTOR_UNAVAILABLE",
)


def of_deadline(rayjob: RayJob, message: str) -> Diagnosis:
    """With what the job was waiting for, and how far its driver had come."""
    waiting = rayjob.status.wait
    job = _in_ray(rayjob) if rayjob.status.job_status else {}
    message += f". It was waiting: {waiting.message}" if waiting else ""
    return Diagnosis(FailureCause.DEADLINE_EXCEEDED, message, log_tail=_log(rayjob, job))


def of_silence(rayjob: RayJob, job: Json, message: str) -> Diagnosis:
    """With the tasks that were running, and what the job was waiting for."""
    sentences, waiting = [message, _tasks_in_words(tasks.running(rayjob.ray, job))], rayjob.status.wait
    if waiting and waiting.cause is not Cause.RAY_UNREACHABLE:
        sentences.append(f"It was waiting: {waiting.message}")
    return Diagnosis(FailureCause.HUNG, ". ".join(sentences), log_tail=_log(rayjob, job))


def _tasks_in_words(running: RunningTasks | None) -> str:
    if not running or not (running.oldest_first or running.is_whole):
        return "Ray did not say which tasks were running"
    if not running.oldest_first:
        return "No task was running"
    counts = Counter(task.name for task in running.oldest_first)
    names = first_few([name if count == 1 else f"{name} ({count} times)" for name, count in counts.items()])
    return f"{'Running tasks' if running.is_whole else 'Some of the running tasks'}, oldest first: {names}"


def of_stop(rayjob: RayJob) -> Diagnosis:
    return Diagnosis(FailureCause.STOPPED, "The job was stopped in Ray", log_tail=_log(rayjob, _in_ray(rayjob)))


def of_loss(rayjob: RayJob, message: str, otherwise: FailureCause = FailureCause.UNKNOWN) -> Diagnosis:
    """For a job whose end Ray has not reported. Its head says why, or the worker that its driver was on."""
    pods = Pods(rayjob)
    loss = pods.loss_at(pods.address_of(_in_ray(rayjob).get("driver_node_id"))) or pods.head_loss()
    return _of_pod(loss) if loss else Diagnosis(otherwise, message)


def of_report(rayjob: RayJob, from_submitter: Json) -> Diagnosis:
    """For a job that Ray calls `FAILED`. Where Ray no longer answers, the submitter's last word has to do."""
    job, message = _in_ray(rayjob) or from_submitter, ray_text.plain(rayjob.status.message)
    kind, code = str(job.get("error_type") or ""), _exit_code(job, message)
    if kind == "RUNTIME_ENV_SETUP_FAILURE" or message.startswith("runtime_env setup failed"):
        error = ray_text.end_of_setup_error(message) if rayjob.sync.settings.record_log_tail else ""
        why = f"Ray could not build the runtime environment: {error}".rstrip(": ")
        return Diagnosis(FailureCause.RUNTIME_ENV_FAILED, why, log_tail=message)
    if kind.endswith(_NEVER_STARTED) or message.startswith(_SUPERVISOR_NOT_STARTED):
        return Diagnosis(FailureCause.SUBMISSION_FAILED, f"Ray could not start the driver. {message}")
    has_exited = code is not None or ray_text.is_drivers_exit(message)
    log = _log(rayjob, job) or (ray_text.log_in(message) if has_exited else "")
    if has_exited and (code or 0) - _SIGNALLED not in (signals.KILL, signals.TERM):
        found = _of_exit(rayjob, job, code, log)
    else:
        found = _of_kill(rayjob, job, code, message)
    return replace(found, exit_code=code, log_tail=log)


def _of_exit(rayjob: RayJob, job: Json, code: int | None, log: str) -> Diagnosis:
    """The driver has ended by itself. Behind that can be a task that it waited for, and whose worker was lost."""
    error, pods = ray_text.last_error(log), Pods(rayjob)
    how = _in_words(code)
    own = Diagnosis(FailureCause.APP_ERROR, f"The driver {how}: {_last_line(rayjob, log)}".rstrip(": "))
    exception = ray_text.lost_worker_error(error)
    if address := ray_text.killed_by_monitor(error):
        return _by_monitor("a task or an actor", pods.with_limit(address))
    if not exception:
        return own
    task = _last_lost_task(rayjob, job)
    address = pods.address_of(task.get("node_id")) or next(reversed(ray_text.addresses(error)), "")
    if exception == "OutOfMemoryError" or task.get("error_type") == "OUT_OF_MEMORY":
        return _by_monitor("a task or an actor", pods.with_limit(address))
    loss = pods.loss_at(address) or pods.head_loss()
    if loss and (loss.node_type == "head" or loss.cause in tuple(FailureCause)):
        return _of_pod(loss, f"The driver {how} after a {exception}. ")
    return replace(own, message=f"{own.message}. {loss.message}" if loss else own.message, is_settled=bool(loss))


def _in_words(code: int | None) -> str:
    if not code:
        return "exited with an error"
    if signal := signals.NAMES.get(code - _SIGNALLED):
        return f"crashed with {signal}"
    return f"exited with code {code}"


def _of_kill(rayjob: RayJob, job: Json, code: int | None, message: str) -> Diagnosis:
    """Something has ended the driver, or the actor that supervises it."""
    pods = Pods(rayjob)
    if address := ray_text.killed_by_monitor(message):
        return _by_monitor("the driver", pods.with_limit(address))
    address = pods.address_of(job.get("driver_node_id"))
    if loss := pods.loss_at(address) or pods.head_loss():
        return _of_pod(loss)
    was_killed = bool(code) or message.startswith(_SUPERVISOR_DIED)
    if code:
        killed = f"The driver was killed by {signals.NAMES[code - _SIGNALLED]} in {pods.with_limit(address)}"
        message = f"{killed}. Neither Ray nor the kubelet has recorded by whom"
    return Diagnosis(FailureCause.UNKNOWN, message or "Ray gives no reason", is_settled=not was_killed)


def _by_monitor(victim: str, pod: str) -> Diagnosis:
    return Diagnosis(FailureCause.OUT_OF_MEMORY, f"Ray's memory monitor killed {victim} in {pod}")


def _of_pod(loss: PodLoss, lead: str = "") -> Diagnosis:
    if loss.cause in tuple(FailureCause):
        return Diagnosis(FailureCause(loss.cause), lead + loss.message)
    return Diagnosis(
        FailureCause.HEAD_FAILED if loss.node_type == "head" else FailureCause.UNKNOWN, lead + loss.message
    )


def _in_ray(rayjob: RayJob) -> Json:
    return rayjob.ray.job(rayjob.status.job_id).body


def _exit_code(job: Json, message: str) -> int | None:
    """Ray has a negative code for a signal, unless a shell stood in between."""
    code = job.get("driver_exit_code")
    if not isinstance(code, int):
        code = ray_text.exit_code(message)
    if not code or abs(code) > 255:
        return None
    return _SIGNALLED - code if code < 0 else code


def _log(rayjob: RayJob, job: Json) -> str:
    """Ray's message has only ten lines, which is less than most tracebacks."""
    node, status = job.get("driver_node_id"), rayjob.status
    if not isinstance(node, str):
        return ""
    log = rayjob.ray.driver_log(status.job_id, node, ray_text.SEARCHED_LINES)
    return hiding.hidden(job, ray_text.drivers_end(ray_text.plain(log or "")))


def _last_line(rayjob: RayJob, log: str) -> str:
    if not rayjob.sync.settings.record_log_tail:
        return ""
    return ray_text.last_line(ray_text.without_notes(log, rayjob.spec.entrypoint))[:_LINE_CHARACTERS]


def _last_lost_task(rayjob: RayJob, job: Json) -> Json:
    driver = job.get("job_id")
    if not isinstance(driver, str):
        return {}
    tasks = rayjob.ray.state("tasks", detail=True, limit=200, job_id=driver, state="FAILED") or []
    lost = [task for task in tasks if task.get("error_type") in _OF_A_LOST_WORKER and task.get("node_id")]
    return max(lost, key=_end_time, default={})


def _end_time(task: Json) -> float:
    milliseconds = task.get("end_time_ms")
    return milliseconds if isinstance(milliseconds, int | float) else 0
