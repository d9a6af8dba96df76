"""Step 1: which jobs stand in a pool's queue."""

from metaray.api.rayjob import RayJobSpec, State
from metaray.kinds.rayjob.validation import VALIDATOR
from metaray.kube import labels
from metaray.kube.json import Json
from metaray.protocol.objects import Object
from metaray.reconcile.sync import Sync


def waiting_spec(sync: Sync, job: Object) -> RayJobSpec | None:
    """That of a job whose stored status says that it needs a pool's cluster."""
    if job.status.get("jobDeploymentStatus") != State.INITIALIZING or job.status.get("rayClusterName"):
        return None
    as_parent = sync.about(job)
    if not as_parent.is_ours or job.metadata.is_terminating:
        return None
    spec = VALIDATOR.validate(as_parent).valid_spec
    return spec if spec and spec.pool and not spec.suspend else None


def metadata_for(sync: Sync) -> tuple[Json, Json]:
    """The labels and annotations that a job needs. A pool reads only those, since its queue may be long."""
    spec = waiting_spec(sync, sync.parent)
    label_set: Json = {}
    annotations: Json = {}
    if spec or labels.QUEUED_FOR in sync.meta.labels:
        label_set[labels.QUEUED_FOR] = spec.pool if spec else None
    if spec and spec.priority:
        annotations[labels.QUEUE_PRIORITY] = str(spec.priority)
    elif labels.QUEUE_PRIORITY in sync.meta.annotations:
        annotations[labels.QUEUE_PRIORITY] = None
    return label_set, annotations
