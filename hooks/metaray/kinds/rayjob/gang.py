"""The PodGroup that a job holds for its own cluster."""

from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import kinds


def drop_if_unused(rayjob: RayJob) -> None:
    """Volcano reserves room in the queue even for a PodGroup that has no pods."""
    if not rayjob.sync.children.of(kinds.VOLCANO_POD_GROUP) or not rayjob.cluster:
        return
    if rayjob.cluster.cluster.spec.is_suspended and rayjob.cluster.status.state == "suspended":
        rayjob.draft.drop_unwanted(kinds.VOLCANO_POD_GROUP, "the cluster is suspended")
