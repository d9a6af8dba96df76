"""The tasks that a job is running."""

from dataclasses import dataclass
from datetime import UTC, datetime

from metaray.kinds.raycluster.dashboard import Dashboard, time_of
from metaray.kinds.rayjob.submission import hiding
from metaray.kube.json import Json

_MOST_READ = 1000
_NAME_CHARACTERS = 100
_LAST = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Task:
    name: str
    start_time: datetime | None


@dataclass(frozen=True)
class RunningTasks:
    oldest_first: list[Task]
    is_whole: bool
    """False if Ray has left some out, which may be older."""


def driver_id(job: Json) -> str:
    """What Ray's state API knows a job by. It has none until its driver connects to Ray."""
    found = job.get("job_id")
    return found if isinstance(found, str) else ""


def running(ray: Dashboard, job: Json) -> RunningTasks | None:
    """`job` is Ray's report, read before. None where Ray does not say."""
    if not driver_id(job):
        return RunningTasks([], is_whole=True)
    listing = ray.listing("tasks", detail=True, limit=_MOST_READ, job_id=driver_id(job), state="RUNNING")
    if not listing:
        return None
    found = [Task(_name(job, task), time_of(task.get("start_time_ms"))) for task in listing.entries]
    return RunningTasks(sorted(found, key=lambda task: (task.start_time or _LAST, task.name)), listing.is_whole)


def _name(job: Json, task: Json) -> str:
    name = str(task.get("name") or task.get("func_or_class_name") or "a task without a name")
    return " ".join(hiding.hidden(job, name).split())[:_NAME_CHARACTERS]
