"""The downloads of one wait. Each begins when its job ends, since a cluster does not wait for the other jobs."""

import threading
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from metaray.client.errors import Timeout
from metaray.client.results import DOWNLOAD_FAILED, JobResult
from metaray.errors import MetarayError
from metaray.kube.wording import first_few
from metaray.protocol.objects import Object
from metaray.results import fetching, heartbeat
from metaray.results.fetching import Fetched
from metaray.results.receiving import Arrived
from metaray.run.archive import as_count, as_size

if TYPE_CHECKING:
    from metaray.client.job import Job

_AT_ONCE = 4
_LOOK_SECONDS, _CANCEL_SECONDS = 0.2, 10


class Downloads:
    def __init__(self, *, is_by_name: bool) -> None:
        """`is_by_name` gives each job a folder of its name."""
        self._is_by_name = is_by_name
        self._transfers: dict[Job, _Transfer] = {}
        self._turns, self._is_cancelled = threading.Semaphore(_AT_ONCE), threading.Event()

    def begin(self, job: "Job") -> None:
        """For a job that is over. It returns at once, so any thread may call it."""
        if job in self._transfers or not job._status.is_finished or job._downloaded:
            return
        if fetching.download_of(Object.model_validate(job._json)):
            folder = job._folder or Path.cwd()
            if self._is_by_name or job._is_of_a_batch:
                folder /= job.name
            self._transfers[job] = _Transfer(job, folder, self._turns, self._is_cancelled)
            self._transfers[job].start()

    def finish(self, deadline: float | None) -> None:
        for transfer in self._transfers.values():
            while transfer.is_alive():
                if deadline is not None and time.monotonic() > deadline:
                    raise Timeout(f"Gave up during the download. To try again: {transfer.command}")
                if transfer.position:
                    transfer.job._session.progress.downloading(*transfer.position)
                transfer.join(_LOOK_SECONDS)

    def close(self) -> None:
        """Ends the transfers that are under way, and tells of each."""
        self._is_cancelled.set()
        for transfer in self._transfers.values():
            transfer.join(_CANCEL_SECONDS)
            transfer.tell()

    def result(self, job: "Job", of_the_driver: JobResult) -> JobResult:
        transfer = self._transfers.get(job)
        if transfer and transfer.error:
            raise transfer.error
        outcome = transfer.outcome() if transfer else job._downloaded
        if not outcome:
            return of_the_driver
        paths, problems = outcome
        result = replace(of_the_driver, downloaded=paths, download_problems=problems)
        if problems and result.succeeded:
            message = f"The driver succeeded, but not all of its results have arrived. {'. '.join(problems)}"
            return replace(result, succeeded=False, cause=DOWNLOAD_FAILED, message=message)
        return result


class _Transfer(threading.Thread):
    def __init__(self, job: "Job", folder: Path, turns: threading.Semaphore, is_cancelled: threading.Event) -> None:
        super().__init__(daemon=True)
        self.job, self._folder, self._turns, self._is_cancelled = job, folder, turns, is_cancelled
        self._warnings: list[str] = []
        self._fetched: Fetched | None = None
        self.position: tuple[str, int, int] | None = None
        self.error: Exception | None = None

    @property
    def command(self) -> str:
        return self.job.command("metaray", "wait")

    def run(self) -> None:
        try:
            self._fetched = self._fetch()
        except MetarayError as error:
            self._fetched = Fetched(problems=[f"Nothing was downloaded: {error}"], may_be_retried=True)
        except Exception as error:
            self.error = error

    def _fetch(self) -> Fetched:
        kubectl = replace(self.job._session.kubectl(self.job.namespace), warn=self._warnings.append)
        job = Object.model_validate(self.job._json)
        download = fetching.download_of(job)
        assert download
        while not self._turns.acquire(timeout=heartbeat.period(download.wait_seconds)):
            self._stop_if_cancelled()
            heartbeat.prolong(kubectl, job.metadata)
        try:
            self._stop_if_cancelled()
            return fetching.fetch(kubectl, job, self._folder, self._note_position)
        finally:
            self._turns.release()

    def _note_position(self, path: str, done: int, size: int) -> None:
        self._stop_if_cancelled()
        self.position = (self._shown(path), done, size)

    def _stop_if_cancelled(self) -> None:
        if self._is_cancelled.is_set():
            raise CancelledError

    def outcome(self) -> tuple[list[Path], list[str]]:
        """The paths that have arrived, and the problems. The job keeps them, unless another try could change them."""
        assert self._fetched
        outcome = [self._folder / arrived.path for arrived in self._fetched.arrived], self._fetched.problems
        if not self._fetched.may_be_retried:
            self.job._downloaded = outcome
        return outcome

    def tell(self) -> None:
        progress, fetched = self.job._session.progress, self._fetched
        for warning in dict.fromkeys(self._warnings):
            progress.warning(warning)
        if not fetched:
            progress.note(f"The download is not complete. To try again while the cluster waits: {self.command}")
            return
        for arrived in fetched.arrived:
            self._tell_of(arrived)
        for note in fetched.notes:
            progress.caveat(f"{self.job}: {note}")
        if fetched.may_be_retried:
            progress.note(f"To try the download again while the cluster waits: {self.command}")

    def _tell_of(self, arrived: Arrived) -> None:
        progress = self.job._session.progress
        progress.step(f"Downloaded {self._shown(arrived.path)} ({as_count(arrived.files)}, {as_size(arrived.size)})")
        for lead, paths in (
            ("Replaced what was here", arrived.changes.replaced),
            ("Here from before, and not written by this job", arrived.changes.kept),
            ("Left out, as neither a file nor a plain folder", arrived.left_out),
        ):
            if paths:
                progress.caveat(f"{lead}: {first_few([self._shown(path) for path in paths])}")

    def _shown(self, path: str) -> str:
        with suppress(ValueError):
            return str((self._folder / path).relative_to(Path.cwd()))
        return str(self._folder / path)
