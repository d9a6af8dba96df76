"""The objects that a selector of labels means, for a caller who is about to act on them."""

from metaray.api.attempts import FailureCause
from metaray.api.rayjob import State
from metaray.client import results
from metaray.client.errors import NotFound
from metaray.client.job import Job
from metaray.client.session import Session
from metaray.clients.errors import Unreadable
from metaray.kube import kinds
from metaray.run import rerun
from metaray.run.errors import BadOption


def jobs(session: Session, selector: str) -> list[Job]:
    """The oldest first. A mistake in a script must mean neither all jobs, nor that all is well."""
    if not selector.strip():
        raise BadOption("--selector", "cannot be empty")
    api = session.api
    try:
        found = api.list(kinds.RAY_JOB, api.namespace, selector)
    except Unreadable as error:
        if error.code == 400:
            raise BadOption("--selector", error.reason.removeprefix("400 ")) from error
        raise
    if not found:
        raise NotFound(f"no RayJob in the namespace {api.namespace} matches {selector}")
    found.sort(key=lambda obj: (obj["metadata"].get("creationTimestamp", ""), obj["metadata"]["name"]))
    return [Job(session, obj) for obj in found]


def replaced(session: Session, among: list[Job]) -> list[Job]:
    """Those that have a rerun, which may have other labels by now."""
    uids: set[str] = set()
    for namespace in {job.namespace for job in among}:
        uids |= rerun.replaced(session.api.list(kinds.RAY_JOB, namespace, metadata_only=True))
    return [job for job in among if job.uid in uids]


def has_failed(job: Job) -> bool:
    """Whoever has stopped a job does not want it back unasked."""
    status = job._status
    return status.job_deployment_status == State.FAILED and results.of_status(status).cause != FailureCause.STOPPED
