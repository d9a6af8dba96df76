"""A RayJob's attempts: what is recorded of each, and the rules on which failures are tried again."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from metaray.api.base import Crd, Int32, Int64, Model, Time, Timer

LONG_SILENCE_SECONDS = 600
"""A driver that has printed nothing for this long is worth a look."""


class FailureCause(StrEnum):
    APP_ERROR = "AppError"
    RUNTIME_ENV_FAILED = "RuntimeEnvFailed"
    OUT_OF_MEMORY = "OutOfMemory"
    DISRUPTED = "Disrupted"
    HEAD_FAILED = "HeadFailed"
    SUBMISSION_FAILED = "SubmissionFailed"
    DEADLINE_EXCEEDED = "DeadlineExceeded"
    HUNG = "Hung"
    STOPPED = "Stopped"
    UNKNOWN = "Unknown"

    @classmethod
    def _missing_(cls, value: object) -> "FailureCause":
        """A later release may have written a cause that this one lacks."""
        return cls.UNKNOWN


class FailureRule(Model):
    action: Literal["Ignore", "Count", "FailJob"]
    """`Ignore` tries again without counting, `Count` counts against `backoffLimit`, and `FailJob` ends the job."""
    on_causes: Annotated[list[str], Crd(items={"type": "string", "enum": [cause.value for cause in FailureCause]})] = []
    """Matches an attempt that failed for one of these causes."""
    on_exit_codes: list[Int32] = []
    """Matches an attempt whose driver exited with one of these codes. With `onCauses`, both must match."""


class FailurePolicy(Model):
    in_order: list[FailureRule] = Field([], alias="rules")
    """The first rule that matches decides. A failure that none matches counts against `backoffLimit`."""
    ignore_limit: Annotated[Int32, Crd(minimum=0)] = 10
    """How many failures `Ignore` forgives. Later ones count. The default is 10."""


class Silence(Model):
    last_output_time: Time | None = None
    """The driver has printed nothing since then. It is absent if the log is empty."""
    log_bytes: Int64 = 0
    """A size that the log has had since. Only Ray's own lines have followed."""
    timer: Timer | None = None
    """How much of the silence counts towards `noOutputTimeoutSeconds`."""


class IdleGpus(Model):
    count: Int32
    """How many were idle at every look."""
    since: Time
    """The first of those looks."""


class Attempt(Model):
    number: Int32
    """Its number, from 1."""
    ray_cluster_name: str = ""
    """The cluster that it ran on."""
    job_id: str = ""
    """Its submission id in Ray."""
    creation_time: Time | None = None
    """When it began."""
    pods_scheduled_time: Time | None = None
    """When every pod of its cluster had a node."""
    cluster_ready_time: Time | None = None
    """When it had a ready cluster."""
    submission_time: Time | None = None
    """When Ray received it."""
    driver_start_time: Time | None = None
    """When metaray first saw its driver run."""
    end_time: Time | None = None
    """When it ended."""
    away_seconds: Int32 = 0
    """How long it could not start because the operator was away. Its deadlines are that much later."""
    cause: str = ""
    """Why it did not succeed: `AppError`, `RuntimeEnvFailed`, `OutOfMemory`, `Disrupted`, `HeadFailed`,
    `SubmissionFailed`, `DeadlineExceeded`, `Hung`, `Stopped` or `Unknown`."""
    message: str = ""
    """That cause as a sentence."""
    exit_code: Int32 | None = None
    """The driver's exit code. For a signal it is 128 and the signal's number, as in a shell."""
    log_tail: str = ""
    """The last lines of the driver's output."""
    output_name: str = ""
    """The ControllerRevision that keeps the driver's output for `metaray logs`."""
    ignored: bool = False
    """Whether `failurePolicy` kept its failure from counting."""
    silence: Silence | None = None
    """A pause in the driver's output, as last seen while it ran. Most short ones are not noted."""
    idle_gpus: IdleGpus | None = None
    """The GPUs that it held and did not use, as last seen while it ran."""

    @property
    def silent_since(self) -> datetime | None:
        """When the noted silence began. The time before the driver's start is no part of it."""
        if not self.silence:
            return None
        start = self.driver_start_time or self.submission_time
        return max(filter(None, [self.silence.last_output_time, start]), default=None)
