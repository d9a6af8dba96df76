"""`rayClusterSpec`: the cluster that each attempt gets, and the gang that it is scheduled in."""

from metaray.api.rayjob import Mode
from metaray.cluster import schedulers
from metaray.cluster.view import Cluster
from metaray.decision import refusals
from metaray.job import submitter
from metaray.job.run import Run
from metaray.kube import kinds, labels
from metaray.kube.json import without_nulls
from metaray.protocol.objects import Meta


def planned(run: Run) -> Cluster | None:
    """The attempt's cluster as it is made from the present spec."""
    if run.spec.cluster_selector or not run.spec.ray_cluster_spec or not run.status.ray_cluster_name:
        return None
    parent = run.sync.meta
    marks = labels.inheritable(parent.labels) | run.child_labels | {labels.SUBMISSION_MODE: run.mode.value}
    annotations = labels.inheritable(parent.annotations)
    if run.mode == Mode.SIDECAR:
        annotations[labels.NO_HEAD_RESTART] = "true"
    meta = Meta(name=run.status.ray_cluster_name, namespace=parent.namespace, labels=marks, annotations=annotations)
    return Cluster(meta, run.spec.ray_cluster_spec, run.sync.settings)


def ensure(run: Run) -> None:
    """Asks for the attempt's cluster if it is missing. One that exists is never edited: it may be autoscaled."""
    plan = planned(run)
    if not plan:
        return
    if not _provide_gang(run, run.cluster.cluster if run.cluster else plan):
        run.waiting = "Waiting for the scheduler's PodGroup"
    elif not run.sync.children.has(kinds.RAY_CLUSTER, plan.name):
        _create(run, plan)


def release_gang(run: Run) -> None:
    """Shrinks the reservation to what a finished job still has."""
    if run.cluster and not run.spec.cluster_selector and not run.draft.drops(kinds.RAY_CLUSTER, run.cluster.name):
        for group in schedulers.of(run.cluster.cluster).job_gang(run.cluster.cluster, None):
            run.draft.want(group, "the job has ended")
    run.draft.drop_unwanted(kinds.VOLCANO_POD_GROUP, "the job has no cluster")


def _provide_gang(run: Run, cluster: Cluster) -> bool:
    groups = schedulers.of(cluster).job_gang(cluster, submitter.pod_spec(run, cluster))
    managed = [group for group in groups if run.sync.controller.manages(kinds.kind_of(group))]
    exist = [run.draft.provide(group, "the scheduler places the pods as a gang") for group in managed]
    return all(exist)


def _create(run: Run, plan: Cluster) -> None:
    was_asked_before = run.sync.parent.status.get("rayClusterName") == plan.name
    if was_asked_before and (live := run.sync.get_object(kinds.RAY_CLUSTER, plan.name)):
        if not run.sync.claims(live.metadata):
            run.waiting = refusals.unclaimed(run.sync, "RayCluster", live.metadata)
        run.draft.wake_in(2)
        return
    spec = without_nulls(run.sync.parent.spec["rayClusterSpec"])
    if run.mode == Mode.SIDECAR:
        submitter.add_sidecar(run, plan, spec["headGroupSpec"]["template"]["spec"])
    annotations = plan.meta.annotations | schedulers.of(plan).job_annotations(plan, submitter.pod_spec(run, plan))
    child = kinds.RAY_CLUSTER.new(plan.name, plan.meta.labels, annotations, spec=spec)
    run.draft.want(child, f"attempt {run.status.attempt} needs a cluster")
