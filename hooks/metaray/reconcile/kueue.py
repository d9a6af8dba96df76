"""What Kueue holds back. It suspends an object as that is created, and resumes it once its quota has room."""

from metaray.api.causes import Cause, Wait
from metaray.kube import labels
from metaray.protocol.objects import Meta
from metaray.reconcile.facts import HasGroup
from metaray.reconcile.sync import Sync

GROUP = "kueue.x-k8s.io"
DOCS = "docs/schedulers.md#kueue"


def is_installed(sync: Sync) -> bool:
    return sync.facts.ask(HasGroup(GROUP))


def queue_of(meta: Meta) -> str:
    return meta.labels.get(labels.KUEUE_QUEUE, "")


def admission(sync: Sync, kind: str, suspended: Meta) -> Wait | None:
    """The wait for a suspended object or a gated pod, if that is in one of Kueue's queues."""
    queue = queue_of(suspended)
    if not queue or not is_installed(sync):
        return None
    command = f"kubectl describe workloads -n {sync.meta.namespace} -l {GROUP}/job-uid={suspended.uid}"
    waits = f"{kind} {suspended.name} waits for Kueue to admit it from LocalQueue {queue}"
    return Wait(Cause.AWAITING_ADMISSION, f"{waits}. `{command}` says why")


def admission_or_lack_of_a_queue(sync: Sync, kind: str, suspended: Meta) -> Wait | None:
    """The same for a pool's child, which no owner's queue stands for, and which we never suspend."""
    if queue_of(suspended) or not is_installed(sync):
        return admission(sync, kind, suspended)
    return Wait(
        Cause.NO_LOCAL_QUEUE,
        f"{kind} {suspended.name} is suspended, and is in none of Kueue's queues. "
        f"With manageJobsWithoutQueueName, Kueue does that, and lets no job run on a pool. See {DOCS}",
    )
