"""Step 1: which jobs stand in a pool's queue."""

from metaray.api.rayjob import State
from metaray.kinds.rayjob.validation import VALIDATOR
from metaray.protocol.objects import Object
from metaray.reconcile.sync import Sync


def awaited_pool(sync: Sync, job: Object) -> str | None:
    """The pool from which a job's stored status says that it needs a cluster."""
    if job.status.get("jobDeploymentStatus") != State.INITIALIZING or job.status.get("rayClusterName"):
        return None
    as_parent = sync.about(job)
    if not as_parent.is_ours or job.metadata.is_terminating:
        return None
    spec = VALIDATOR.validate(as_parent).valid_spec
    if not spec or spec.suspend:
        return None
    return spec.pool or None
