"""Why an attempt has failed, and what follows from that."""

from dataclasses import dataclass

from metaray.api.rayjob import Reason

DEADLINES = (Reason.DEADLINE_EXCEEDED, Reason.PRE_RUNNING_DEADLINE_EXCEEDED)


@dataclass(frozen=True)
class Failure:
    reason: Reason
    message: str

    @property
    def may_be_retried(self) -> bool:
        return self.reason not in (Reason.DEADLINE_EXCEEDED, Reason.STATUS_CHECK_TIMEOUT)
