"""Tells the operator how far a download has come, by an annotation on the RayJob."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from metaray.api.download import HEARTBEAT_SECONDS, Report, Stage
from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.protocol.objects import Meta
from metaray.results.process import Stream

_BEATS_IN_A_WAIT = 4
_MESSAGE_CHARACTERS = 1000


def report(kubectl: Kubectl, job: Meta, stage: Stage, message: str = "") -> None:
    now = datetime.now(UTC).isoformat()
    told = Report(uid=job.uid, stage=stage.value, time=now, message=message[:_MESSAGE_CHARACTERS])
    target = f"rayjobs.ray.io/{job.name}"
    kubectl.run("annotate", target, told.as_annotation(), "--overwrite", "--request-timeout=20s")


def prolong(kubectl: Kubectl, job: Meta) -> None:
    """For a download that waits for its turn. What an earlier one has concluded stays."""
    if Report.of(job.uid, job.annotations).stage not in (Stage.DOWNLOADED, Stage.INCOMPLETE):
        with suppress(KubectlError):
            report(kubectl, job, Stage.AWAITED)


def period(wait_seconds: int) -> float:
    return min(HEARTBEAT_SECONDS, wait_seconds / _BEATS_IN_A_WAIT)


class Heartbeat:
    """Reports for as long as messages arrive."""

    def __init__(self, kubectl: Kubectl, job: Meta, seconds: float) -> None:
        self._kubectl, self._job, self._seconds = kubectl, job, seconds
        self._stream: Stream | None = None
        self._is_over = threading.Event()

    @contextmanager
    def beating(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._is_over.set()
            thread.join()  # a late beat would overwrite the last report

    def watch(self, stream: Stream) -> None:
        self._stream = stream

    def _run(self) -> None:
        self._beat()
        seen = None
        while not self._is_over.wait(self._seconds):
            stream = self._stream
            position = (stream, stream.messages if stream else 0)
            if position != seen:
                seen = position
                self._beat()

    def _beat(self) -> None:
        with suppress(KubectlError):  # the next may get through, and the last report is checked
            report(self._kubectl, self._job, Stage.UNDER_WAY)
