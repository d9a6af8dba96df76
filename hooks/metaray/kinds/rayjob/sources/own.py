"""`rayClusterSpec`: each attempt gets a new cluster as a child, and the gang that it is scheduled in."""

from collections.abc import Iterator
from copy import deepcopy

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import RayJobSpec
from metaray.kinds.raycluster import as_child, child_names, services
from metaray.kinds.raycluster.features import schedulers
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.rayjob.attempt import edits
from metaray.kinds.rayjob.attempt.failure import Failure
from metaray.kinds.rayjob.sources.base import ClusterSource
from metaray.kube import kinds, labels, names
from metaray.kube.json import Json, compact
from metaray.protocol.objects import Meta, Object
from metaray.reconcile import sync_errors

_SUSPENDED = compact({"suspend": True})
_RECHECK_SECONDS = 2


class OwnCluster(ClusterSource):
    makes_cluster = True

    @staticmethod
    def problems(spec: RayJobSpec) -> Iterator[Problem]:
        if not spec.ray_cluster_spec:
            yield Problem(("rayClusterSpec",), "is required unless clusterSelector is set")

    def name_for(self, attempt: int) -> str:
        meta = self.rayjob.sync.meta
        return f"{meta.name}-{names.suffix(f'{meta.uid}/cluster', attempt)}"

    def acquire(self) -> None:
        """Asks for the cluster if it is missing. One that exists is only ever resumed: it may be autoscaled."""
        rayjob, plan = self.rayjob, self._planned()
        if not plan:
            return
        has_gang = self._provide_gang(rayjob.cluster.cluster if rayjob.cluster else plan)
        existing = self.find()
        if not has_gang:
            rayjob.waiting = schedulers.NO_POD_GROUP
        elif not existing:
            self._create(plan)
        elif not plan.spec.suspend:
            self._resume(existing)

    def absence(self) -> Wait:
        return Wait(Cause.CREATING, f"RayCluster {self.rayjob.status.ray_cluster_name} is being created")

    def maintain(self) -> None:
        self.acquire()

    def release(self) -> None:
        """Shrinks the gang to what a finished job still has."""
        rayjob, observed = self.rayjob, self.rayjob.cluster
        if not observed or rayjob.draft.drops(kinds.RAY_CLUSTER, observed.name):
            return
        for group in schedulers.of(observed.cluster, rayjob.sync.controller).job_gang(observed.cluster, None):
            rayjob.draft.want(group, "the job has ended")

    def loss_by_deletion(self) -> Failure | None:
        """The cluster is created again. Until the job has reached it, that loses nothing."""
        return super().loss_by_deletion() if self.rayjob.status.job_status else None

    def backup_name(self) -> str:
        return child_names.head_service(self.rayjob.name)

    def backup_service(self) -> Json | None:
        """The job has a Service for its head anyway."""
        cluster = self.rayjob.cluster.cluster if self.rayjob.cluster else self._planned()
        return services.owners_head_service(cluster, "RayJob", self.rayjob.name) if cluster else None

    def _planned(self) -> Cluster | None:
        """The attempt's cluster as it is made from the present spec."""
        rayjob, name = self.rayjob, self.rayjob.status.ray_cluster_name
        if not rayjob.spec.ray_cluster_spec or not name:
            return None
        parent = rayjob.sync.meta
        label_set, annotations = labels.passed_down(parent.labels, parent.annotations)
        label_set |= rayjob.child_labels | {labels.SUBMISSION_MODE: rayjob.spec.submission_mode}
        if rayjob.submitter.is_in_the_head:
            annotations[labels.NO_HEAD_RESTART] = "true"
        meta = Meta(name=name, namespace=parent.namespace, labels=label_set, annotations=annotations)
        return Cluster(meta, rayjob.spec.ray_cluster_spec, rayjob.sync.settings)

    def _provide_gang(self, cluster: Cluster) -> bool:
        """Asks for the gang's objects, and returns whether all of them exist."""
        rayjob = self.rayjob
        all_exist = True
        for group in schedulers.of(cluster, rayjob.sync.controller).job_gang(cluster, rayjob.submitter.pod_spec()):
            if rayjob.sync.controller.manages(kinds.kind_of(group)):
                all_exist &= rayjob.draft.provide(group, "the scheduler places the pods as a gang")
        return all_exist

    def _create(self, plan: Cluster) -> None:
        rayjob, sync = self.rayjob, self.rayjob.sync
        was_asked_before = rayjob.stored.ray_cluster_name == plan.name
        live = sync.get_object(kinds.RAY_CLUSTER, plan.name) if was_asked_before else None
        if live:
            if not sync.claims(live.metadata):
                rayjob.waiting = sync_errors.unclaimed(sync, "RayCluster", live.metadata)
            rayjob.draft.requeue_after(_RECHECK_SECONDS)
            return
        spec = deepcopy(sync.spec(RayJobSpec).json["rayClusterSpec"])
        rayjob.submitter.add_to_head(plan, spec["headGroupSpec"]["template"]["spec"])
        scheduler = schedulers.of(plan, sync.controller)
        annotations = plan.meta.annotations | scheduler.job_annotations(plan, rayjob.submitter.pod_spec())
        annotations |= edits.stamp(rayjob.spec, cluster=True, job=rayjob.submitter.is_in_the_head)
        if plan.spec.suspend:
            annotations[labels.OWNERS_VALUES] = _SUSPENDED
        child = as_child.manifest(plan.name, plan.meta.labels, annotations, spec)
        rayjob.draft.want(child, f"attempt {rayjob.status.attempt} needs a cluster")

    def _resume(self, cluster: Object) -> None:
        """Lifts the suspension that the cluster was created with. One that somebody else has set stays."""
        applied = cluster.metadata.last_applied
        if not applied or not applied["metadata"].get("annotations", {}).get(labels.OWNERS_VALUES):
            return
        resumed = deepcopy(applied)
        del resumed["metadata"]["annotations"][labels.OWNERS_VALUES]
        resumed["spec"] = cluster.spec | {"suspend": False}
        self.rayjob.draft.want(resumed, "rayClusterSpec.suspend is off")
