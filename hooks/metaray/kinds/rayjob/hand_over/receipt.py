"""Step 4: the job takes the cluster that it has adopted. It stores the name first, so it can never use a second."""

from metaray.api.rayjob import State
from metaray.kinds.rayjob.attempt import records
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import kinds, labels
from metaray.protocol.objects import Meta


def take_cluster(rayjob: RayJob) -> None:
    """For an attempt that has none yet. It does nothing until one has arrived."""
    arrived = [c.name for c in _clusters(rayjob) if rayjob.is_of_this_attempt(c) and not c.is_terminating]
    if not arrived:
        return
    name = min(arrived)
    rayjob.use_cluster(name)
    records.ensure_current(rayjob.status).cluster_ready_time = rayjob.sync.stamp
    rayjob.draft.event("TookRayCluster", f"Attempt {rayjob.status.attempt} has RayCluster {name}, from its pool")


def is_stored(rayjob: RayJob) -> bool:
    name = rayjob.status.ray_cluster_name
    return bool(name) and rayjob.stored.ray_cluster_name == name


def drop_unneeded(rayjob: RayJob) -> None:
    """A cluster can arrive just after its attempt has ended, and is never kept for another."""
    stored = rayjob.stored
    has_no_need = stored.ray_cluster_name or stored.is_finished or stored.job_deployment_status == State.SUSPENDED
    for cluster in _clusters(rayjob):
        is_in_use = cluster.name in (stored.ray_cluster_name, rayjob.status.ray_cluster_name)
        if labels.POOL not in cluster.labels or is_in_use:
            continue
        is_for_an_earlier_attempt = (cluster.number(labels.ATTEMPT) or 0) < stored.attempt
        if has_no_need or is_for_an_earlier_attempt:
            rayjob.draft.drop(kinds.RAY_CLUSTER, cluster, "the attempt that it was meant for does not need it")


def _clusters(rayjob: RayJob) -> list[Meta]:
    return [cluster.metadata for cluster in rayjob.sync.children.of(kinds.RAY_CLUSTER).values()]
