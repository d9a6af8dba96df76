"""Asks the operator to stop jobs, and waits until their drivers have gone."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from metaray.api.base import OWN_MANAGER
from metaray.api.rayjob import SAVING_OUTPUT
from metaray.client import results
from metaray.client.errors import NotStopped
from metaray.client.job import Job
from metaray.client.objects import RayObject
from metaray.clients.kubectl import KubectlError
from metaray.kinds.rayjob.stop_request import ACKNOWLEDGED
from metaray.kube import kinds, labels
from metaray.kube.json import dig

UNHANDLED_SECONDS = 30
_AT_ONCE = 8


def request(job: Job) -> str | None:
    """Returns why the request could not be made, if so. It starts no thread, since Python may be ending."""
    manager = dig(job._json, "spec", "managedBy") or OWN_MANAGER
    if manager != OWN_MANAGER:
        return f"{job} is managed by {manager}, so metaray cannot stop it"
    kubectl = job._session.kubectl(job.namespace)
    try:
        kubectl.annotate(kinds.RAY_JOB, job.name, {labels.STOP: job.uid})
    except KubectlError as error:
        return None if kubectl.lacks(kinds.RAY_JOB, job.name) else f"{job} was not stopped: {error}"
    return None


def stop(jobs: Sequence[Job], timeout: float | None) -> None:
    """A job that cannot be stopped holds up none of the others."""
    from metaray.client import watching

    active = [job for job in jobs if not job._is_over()]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        refusals = {job: refusal for job, refusal in zip(active, pool.map(request, active), strict=True) if refusal}
    progress = _Progress()
    watching.until([job for job in jobs if job not in refusals], progress.obstacle, timeout)
    complaints = [*refusals.values(), *map(_unhandled, progress.unhandled)]
    if complaints:
        raise NotStopped("\n".join(complaints))


class _Progress:
    def __init__(self) -> None:
        self.unhandled: list[Job] = []
        self._last_end_seconds = 0.0
        """An operator that is still stopping other jobs is only busy."""

    def obstacle(self, job: RayObject, seconds: float) -> str | None:
        assert isinstance(job, Job)
        status = job._status
        is_winding_down = status.is_stopping or status.is_condition_true(SAVING_OUTPUT)
        if job._is_deleted or (results.has_ended(status) and not is_winding_down):
            self._last_end_seconds = seconds
            return None
        if results.has_ended(status) or status.is_condition_true(ACKNOWLEDGED) or job._is_going:
            return status.wait.message if status.wait else "Waiting for the attempt to end"
        if seconds - self._last_end_seconds < UNHANDLED_SECONDS:
            return "Waiting for metaray to take up the request"
        self.unhandled.append(job)
        return None


def _unhandled(job: Job) -> str:
    doctor = job._session.context.command("metaray", "doctor", namespace=job.namespace)
    return (
        f"{job} is not stopped: the operator is away, or too old to know the request. The request stays.\n"
        f"  To check the installation: {doctor}\n"
        f"  To end the job and lose its output: {job.command('kubectl', 'delete')}"
    )
