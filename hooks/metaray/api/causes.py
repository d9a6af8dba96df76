"""Why an object waits. The cause is the `reason` of its condition `Waiting`, so programs may rely on these words."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

WAITING = "Waiting"
RECONCILING, STALLED = "Reconciling", "Stalled"


class Cause(StrEnum):
    CREATING = "Creating"
    STARTING = "Starting"
    UPDATING = "Updating"
    TERMINATING = "Terminating"
    SUBMITTING = "Submitting"
    DEPLOYING = "Deploying"
    EARLIER_JOB_ACTIVE = "EarlierJobActive"
    RETRY_BACK_OFF = "RetryBackOff"
    QUEUED = "Queued"
    POOL_FULL = "PoolFull"
    AWAITING_ADMISSION = "AwaitingAdmission"
    NO_LOCAL_QUEUE = "NoLocalQueue"
    SUSPENDED = "Suspended"
    IDLE_SUSPENDED = "IdleSuspended"
    AWAITING_SUBMISSION = "AwaitingSubmission"
    AWAITING_DOWNLOAD = "AwaitingDownload"
    DOWNLOADING = "Downloading"
    INVALID_SPEC = "InvalidSpec"
    INVALID_SERVE_CONFIG = "InvalidServeConfig"
    NOT_FOUND = "NotFound"
    WORKING_DIR_NOT_FOUND = "WorkingDirNotFound"
    RUNTIME_ENV_FAILED = "RuntimeEnvFailed"
    PORT_MISSING = "PortMissing"
    UNCLAIMED_CHILD = "UnclaimedChild"
    QUOTA_EXCEEDED = "QuotaExceeded"
    CHILD_INVALID = "ChildInvalid"
    CHILD_FORBIDDEN = "ChildForbidden"
    CHILD_TOO_LARGE = "ChildTooLarge"
    ROLE_TOO_BROAD = "RoleTooBroad"
    POD_FAILED = "PodFailed"
    UNSCHEDULABLE = "Unschedulable"
    IMAGE_PULL_FAILED = "ImagePullFailed"
    CONTAINER_CONFIG_ERROR = "ContainerConfigError"
    CRASH_LOOP = "CrashLoopBackOff"
    CONTAINER_FAILED = "ContainerFailed"
    CONTAINER_NOT_STARTED = "ContainerNotStarted"
    CERTIFICATE_NOT_ISSUED = "CertificateNotIssued"
    POD_NOT_READY = "PodNotReady"
    SEVERAL_HEADS = "SeveralHeads"
    HEAD_RESTART_DISABLED = "HeadRestartDisabled"
    RAY_UNREACHABLE = "RayUnreachable"
    APPLICATION_FAILED = "ApplicationFailed"
    PROGRESS_DEADLINE_EXCEEDED = "ProgressDeadlineExceeded"
    INFEASIBLE_DEMAND = "InfeasibleDemand"
    UNKNOWN = "Unknown"

    @property
    def needs_a_person(self) -> bool:
        return self not in _PASSING and self not in _ASKED_FOR

    def continues(self, earlier: "Cause") -> bool:
        """Whether this is still the earlier trouble. A container that keeps crashing shows two causes in turn."""
        crashing = (Cause.CRASH_LOOP, Cause.CONTAINER_FAILED)
        return self is earlier or (self in crashing and earlier in crashing)

    @classmethod
    def _missing_(cls, value: object) -> "Cause":
        """A later release may have written a cause that this one lacks."""
        return cls.UNKNOWN


_PASSING = {
    Cause.CREATING,
    Cause.STARTING,
    Cause.UPDATING,
    Cause.TERMINATING,
    Cause.SUBMITTING,
    Cause.DEPLOYING,
    Cause.EARLIER_JOB_ACTIVE,
    Cause.RETRY_BACK_OFF,
    Cause.QUEUED,
    Cause.POOL_FULL,
    Cause.AWAITING_ADMISSION,
    Cause.AWAITING_DOWNLOAD,
    Cause.DOWNLOADING,
}
"""These end by themselves."""
_ASKED_FOR = {Cause.SUSPENDED, Cause.IDLE_SUSPENDED, Cause.AWAITING_SUBMISSION}


@dataclass(frozen=True)
class Wait:
    """What an object waits for: a cause for programs, and a sentence for people."""

    cause: Cause
    message: str

    def because(self, deeper: "Wait | None") -> "Wait":
        """This wait with what lies behind it, whose cause is the one to act on."""
        return Wait(deeper.cause, f"{self.message}. {deeper.message}") if deeper else self


def most_pressing(waits: Iterable[Wait | None]) -> Wait | None:
    """The first that needs a person, or else the first."""
    present = [wait for wait in waits if wait]
    for wait in present:
        if wait.cause.needs_a_person:
            return wait
    return present[0] if present else None
