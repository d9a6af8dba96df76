"""How an attempt has failed."""

from dataclasses import dataclass

from metaray.api.attempts import FailureCause
from metaray.api.rayjob import Reason


@dataclass(frozen=True)
class Diagnosis:
    """What the attempt's record gets."""

    cause: FailureCause
    message: str
    exit_code: int | None = None
    log_tail: str = ""
    is_settled: bool = True
    """False while the kubelet or Ray may still report what lies behind it."""


@dataclass(frozen=True)
class Failure:
    reason: Reason
    message: str
    """These two are what KubeRay would report."""
    diagnosis: Diagnosis
    is_lost: bool = False
    """Whether the driver is gone, although Ray has reported no end."""

    @classmethod
    def plain(cls, reason: Reason, cause: FailureCause, message: str) -> "Failure":
        return cls(reason, message, Diagnosis(cause, message))

    @property
    def may_be_retried(self) -> bool:
        return self.reason not in (Reason.DEADLINE_EXCEEDED, Reason.STATUS_CHECK_TIMEOUT)
