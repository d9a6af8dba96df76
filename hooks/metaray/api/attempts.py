"""A RayJob's attempts: what is recorded of each, and the rules on which failures are tried again."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from metaray.api.base import Crd, Int32, Model, Time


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
