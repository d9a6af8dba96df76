"""A RayJob, as a client hands it out."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from metaray.api.rayjob import RayJobStatus
from metaray.client import results
from metaray.client.errors import NotStopped
from metaray.client.logs import Logs, check_tail
from metaray.client.objects import RayObject
from metaray.client.results import JobResult
from metaray.client.session import Session
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.protocol.objects import Object
from metaray.run import creation
from metaray.run.preparation import Prepared

if TYPE_CHECKING:
    from metaray.view.summary import Summary


class Job(RayObject):
    def __init__(self, session: Session, obj: Json, summary: "Summary | None" = None) -> None:
        super().__init__(session, kinds.RAY_JOB, obj, summary)
        self._is_unfollowed = False
        """Whether we have created it, and none of its output has been asked for."""
        self._folder: Path | None = None
        """Where its results go, if we have created it."""
        self._is_of_a_batch = False
        self._downloaded: tuple[list[Path], list[str]] | None = None

    @property
    def outcome(self) -> JobResult | None:
        """How it had ended when it was last read, or None if it had not."""
        if "spec" not in self._json and not self._is_deleted:  # `list` keeps only the metadata
            self.refresh()
        return results.of_status(self._status) if self._is_over() else None

    def wait(self, timeout: float | None = None) -> JobResult:
        """Waits until the job has ended, through its retries. A failure is a result, and raises nothing.

        It then downloads what the job's `download` names. After `timeout` seconds it raises `Timeout`, and the job
        goes on.
        """
        return wait_for([self], timeout)[0]

    def logs(self, *, follow: bool = False, attempt: int | None = None, tail: int | None = None) -> Logs:
        """The driver's output so far, of the latest attempt or of the one with that number.

        With `follow` it goes on through retries until the job ends. For a job that this client has just started, it
        begins with the first attempt. `tail` leaves out all but the last of the lines so far.
        """
        from metaray.client import job_output

        check_tail(tail)
        is_from_the_start = follow and self._is_unfollowed and attempt is None and tail is None
        self._is_unfollowed = False
        if not is_from_the_start:
            self.refresh()
        job, status = Object.model_validate(self._json), self._status
        if attempt is not None:
            job_output.check_attempt(status, attempt)
        if follow and job_output.has_more(status, attempt):
            part = job_output.Part(attempt, tail, is_from_the_start)
            return Logs(self._session, lambda reader, screen: job_output.follow(reader, job, screen, part, self._keep))
        return Logs(self._session, lambda reader, screen: job_output.read(reader, job, screen, attempt, tail))

    def stop(self, timeout: float | None = None) -> JobResult:
        """Ends the driver, and returns once that has stopped. The RayJob stays with its output, and no retry follows.

        The result has the cause `Stopped`, unless the job had ended already. It raises `NotStopped` if no operator
        takes the request up, and `Timeout` after `timeout` seconds. The request stays in both cases.
        """
        from metaray.client import stopping

        stopping.stop([self], timeout)
        return results.of_status(self._status)

    def request_stop(self) -> None:
        """As `stop`, but it returns once the request is stored. It does not know whether an operator takes that up."""
        from metaray.client import stopping

        if not self._is_over() and (refusal := stopping.mark(self)):
            raise NotStopped(refusal)

    def rerun(self, *, name: str | None = None) -> "Job":
        """Starts a new job with this one's spec and labels, and its own copy of the code and the variables."""
        from metaray.run import rerun

        return create(self._session, rerun.prepare(self._session.api, self.refresh()._json, name), [])

    @property
    def _status(self) -> RayJobStatus:
        return RayJobStatus.from_stored(self._json.get("status") or {})

    def _is_over(self) -> bool:
        return self._is_going or results.has_ended(self._status)

    def _result(self) -> JobResult:
        """Every wait for a job ends here, that of `metaray run` too."""
        return results.of_status(self._status)


def create(session: Session, prepared: Prepared, register: list[Job]) -> Job:
    """The job is added to `register` before an interrupt could leave it running."""
    created: list[Job] = []

    def keep(obj: Json) -> None:
        created.append(Job(session, obj))
        created[0]._is_unfollowed, created[0]._folder = True, Path.cwd()
        register.append(created[0])

    namespace = prepared.manifest["metadata"].get("namespace") or session.namespace
    creation.create(session.kubectl(namespace), session.creator, prepared, keep)
    return created[0]


def wait_for(jobs: Sequence[Job], timeout: float | None, *, is_selected: bool = False) -> list[JobResult]:
    from metaray.client import watching
    from metaray.client.downloads import Downloads

    deadline = None if timeout is None else time.monotonic() + timeout
    downloads = Downloads(is_by_name=is_selected or len(jobs) > 1)

    def obstacle(job: RayObject, seconds: float) -> str | None:
        assert isinstance(job, Job)
        if not job._is_over():
            return job._wait_in_words()
        downloads.begin(job)
        return None

    try:
        unfinished = [job for job in jobs if not job._is_over()]
        for job in set(jobs).difference(unfinished):
            downloads.begin(job)
        watching.until(unfinished, obstacle, timeout)
        downloads.finish(deadline)
    finally:
        downloads.close()
    return [downloads.result(job, job._result()) for job in jobs]
