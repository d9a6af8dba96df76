"""`rayClusterSpec`: the cluster that each attempt gets, and the gang that it is scheduled in."""

from copy import deepcopy

from metaray.api.rayjob import Mode, RayJobSpec
from metaray.kinds.raycluster import as_child
from metaray.kinds.raycluster.features import schedulers
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.rayjob import edits
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submitter import manifest
from metaray.kube import kinds, labels
from metaray.kube.json import compact
from metaray.protocol.objects import Meta, Object
from metaray.reconcile import sync_errors

_SUSPENDED = compact({"suspend": True})


def planned(rayjob: RayJob) -> Cluster | None:
    """The attempt's cluster as it is made from the present spec."""
    if not rayjob.source.makes_cluster or not rayjob.spec.ray_cluster_spec or not rayjob.status.ray_cluster_name:
        return None
    parent = rayjob.sync.meta
    label_set, annotations = labels.passed_down(parent.labels, parent.annotations)
    label_set |= rayjob.child_labels | {labels.SUBMISSION_MODE: rayjob.mode.value}
    if rayjob.mode == Mode.SIDECAR:
        annotations[labels.NO_HEAD_RESTART] = "true"
    meta = Meta(
        name=rayjob.status.ray_cluster_name, namespace=parent.namespace, labels=label_set, annotations=annotations
    )
    return Cluster(meta, rayjob.spec.ray_cluster_spec, rayjob.sync.settings)


def ensure(rayjob: RayJob) -> None:
    """Asks for the attempt's cluster if it is missing. One that exists is only ever resumed: it may be autoscaled."""
    plan = planned(rayjob)
    if not plan:
        return
    if not _provide_gang(rayjob, rayjob.cluster.cluster if rayjob.cluster else plan):
        rayjob.waiting = schedulers.NO_POD_GROUP
    elif not rayjob.sync.children.has(kinds.RAY_CLUSTER, plan.name):
        _create(rayjob, plan)
    elif not plan.spec.suspend:
        _resume(rayjob, rayjob.sync.children.of(kinds.RAY_CLUSTER)[plan.name])


def release_gang(rayjob: RayJob) -> None:
    """Shrinks the reservation to what a finished job still has."""
    if (
        rayjob.cluster
        and rayjob.source.makes_cluster
        and not rayjob.draft.drops(kinds.RAY_CLUSTER, rayjob.cluster.name)
    ):
        for group in schedulers.of(rayjob.cluster.cluster, rayjob.sync.controller).job_gang(
            rayjob.cluster.cluster, None
        ):
            rayjob.draft.want(group, "the job has ended")
    rayjob.draft.drop_unwanted(kinds.VOLCANO_POD_GROUP, "the job has no cluster")


def _provide_gang(rayjob: RayJob, cluster: Cluster) -> bool:
    groups = schedulers.of(cluster, rayjob.sync.controller).job_gang(cluster, manifest.pod_spec(rayjob, cluster))
    managed = [group for group in groups if rayjob.sync.controller.manages(kinds.kind_of(group))]
    exist = [rayjob.draft.provide(group, "the scheduler places the pods as a gang") for group in managed]
    return all(exist)


def _create(rayjob: RayJob, plan: Cluster) -> None:
    was_asked_before = rayjob.sync.parent.status.get("rayClusterName") == plan.name
    if was_asked_before and (live := rayjob.sync.get_object(kinds.RAY_CLUSTER, plan.name)):
        if not rayjob.sync.claims(live.metadata):
            rayjob.waiting = sync_errors.unclaimed(rayjob.sync, "RayCluster", live.metadata)
        rayjob.draft.requeue_after(2)
        return
    spec = deepcopy(rayjob.sync.spec(RayJobSpec).json["rayClusterSpec"])
    if rayjob.mode == Mode.SIDECAR:
        manifest.add_sidecar(rayjob, plan, spec["headGroupSpec"]["template"]["spec"])
    annotations = plan.meta.annotations | schedulers.of(plan, rayjob.sync.controller).job_annotations(
        plan, manifest.pod_spec(rayjob, plan)
    )
    annotations |= edits.stamp(rayjob.spec, cluster=True, job=rayjob.mode == Mode.SIDECAR)
    if plan.spec.suspend:
        annotations[labels.OWNERS_VALUES] = _SUSPENDED
    child = as_child.manifest(plan.name, plan.meta.labels, annotations, spec)
    rayjob.draft.want(child, f"attempt {rayjob.status.attempt} needs a cluster")


def _resume(rayjob: RayJob, cluster: Object) -> None:
    """Lifts the suspension that the cluster was created with. One that somebody else has set stays."""
    applied = cluster.metadata.last_applied
    if applied and applied["metadata"].get("annotations", {}).pop(labels.OWNERS_VALUES, None):
        rayjob.draft.want({**applied, "spec": cluster.spec | {"suspend": False}}, "rayClusterSpec.suspend is off")
