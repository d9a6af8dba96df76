"""RayCronJob: RayJobs on a schedule."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict

from metaray.api.base import Abridged, Added, Crd, Int32, Kube, Model, ParentStatus, Time
from metaray.api.rayjob import RayJobSpec
from metaray.kube.json import Json

Count = Annotated[Int32 | None, Crd(minimum=0), Added]


class RayJobTemplate(RayJobSpec):
    """Either `metadata` and `spec`, as in KubeRay 1.8, or the fields of the spec themselves, as before it."""

    model_config = ConfigDict(from_attributes=True)  # so that a RayJobSpec passes for one

    metadata: Annotated[dict[str, Any], Crd(x_preserve_unknown_fields=True)] = {}
    """Beside `spec`, each RayJob's `labels` and `annotations`. Without it, the strings that Ray keeps with the job."""
    spec: Annotated[RayJobSpec | None, Abridged] = None
    """The spec of each RayJob. Its fields may also stand directly under `jobTemplate`, but not in both places."""

    @property
    def job_spec(self) -> RayJobSpec:
        return self.spec or self


class RayCronJobSpec(Model):
    schedule: str
    """Five cron fields, a descriptor such as `@daily`, or an interval such as `@every 90m`."""
    job_template: RayJobTemplate
    """The RayJob to create at each tick."""
    time_zone: str | None = None
    """The schedule's zone, by its IANA name. The default is the operator's."""
    suspend: bool = False
    """Starts no more jobs. Those that exist run on."""
    concurrency_policy: Annotated[Literal["Allow", "Forbid", "Replace"] | None, Added] = None
    """Whether a job starts beside one that still runs, waits for it, or replaces it. The default is `Allow`."""
    starting_deadline_seconds: Count = None
    """How late a job may start. A tick that is later than this is skipped."""
    successful_jobs_history_limit: Count = None
    """How many complete jobs are kept. Unset, all are."""
    failed_jobs_history_limit: Count = None
    """How many failed jobs are kept. Unset, all are."""


class JobOutcome(Model):
    job_name: str
    """The RayJob."""
    state: str
    """`Complete`, `Failed` or `ValidationFailed`."""
    cause: str = ""
    """Why it did not succeed, as one word."""
    message: str = ""
    """That cause as a sentence."""
    schedule_time: Time
    """Its tick."""


class RayCronJobStatus(ParentStatus):
    last_schedule_time: Time | None = None
    """The latest tick that got its job."""
    next_schedule_time: Time | None = None
    """The next tick."""
    observed_schedule: str = ""
    """The schedule and its zone, as they were last seen."""
    schedule_change_time: Time | None = None
    """When they were last edited. No tick from before gets a job."""
    last_outcome: JobOutcome | None = None
    """How the latest job that has ended did so. It stays when that job is deleted."""
    last_successful_time: Time | None = None
    """When a job last succeeded."""
    active: Annotated[list[Json], Kube("List[V1ObjectReference]")] = []
    """The jobs that have not finished, or whose driver is still being stopped."""
