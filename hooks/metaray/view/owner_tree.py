"""The Ray objects of a cluster with their children, whichever operator made those."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from metaray.clients.blocking import Api
from metaray.install import controllers
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.protocol.pod import Pod
from metaray.reconcile.lifecycle import OUR_FINALIZER
from metaray.reconcile.sync import selector_text

KUBERAY_FINALIZERS = ("ray.io/rayjob-finalizer", "ray.io/rayservice-finalizer", "ray.io/gcs-ft-redis-cleanup-finalizer")

_CLUSTER_LABELS = (labels.CLUSTER, "ray.io/headless-worker-svc")


@dataclass
class Resource:
    kind: Kind
    json: Json
    meta: Meta
    children: list["Resource"] = field(default_factory=list)
    is_borrowed: bool = False
    """Whether it only stands among a job's children, as its shared cluster or its pool does."""
    lacks_children: bool = False
    """Whether some may be missing, because they could not be read or were not asked for."""

    @classmethod
    def of(cls, kind: Kind, obj: Json) -> "Resource":
        return cls(kind, obj, Meta.model_validate(obj["metadata"]))

    @property
    def title(self) -> str:
        return f"{self.kind.name}/{self.meta.name}"

    @property
    def unclaimed(self) -> list["Resource"]:
        """The children that Metacontroller does not show to the hooks."""
        if self.kind not in kinds.CHILDREN:
            return []
        return [child for child in self.children if self._has_not_claimed(child)]

    def _has_not_claimed(self, child: "Resource") -> bool:
        if child.is_borrowed or child.meta.is_terminating:
            return False
        if self.kind is kinds.RAY_CLUSTER_POOL and labels.HOLDER in child.meta.labels:  # on its way to a job
            return False
        is_input = child.kind is kinds.SECRET and child.meta.owner_references and not child.meta.controller
        if self.kind is kinds.RAY_SERVICE and is_input:  # as from `metaray deploy`, owned only to be deleted
            return False
        return child.meta.labels.get(labels.CONTROLLER_UID) != self.meta.uid

    def stale_finalizers(self, installation: str | None) -> list[str]:
        """Those that nobody will remove: KubeRay's, and those of another installation than the one that serves it."""
        own = OUR_FINALIZER + controllers.name_of(self.kind, installation or "")
        others = () if installation is None else (OUR_FINALIZER + controllers.name_of(self.kind),)
        return [
            name for name in self.meta.finalizers if name != own and name.startswith((*KUBERAY_FINALIZERS, *others))
        ]

    def with_descendants(self) -> list["Resource"]:
        return [self, *self.descendants()]

    def descendants(self) -> Iterator["Resource"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def pods(self) -> list[Pod]:
        return [Pod.model_validate(resource.json) for resource in self.descendants() if resource.kind is kinds.POD]


def child_kinds(kind: Kind) -> tuple[Kind, ...]:
    return (kinds.POD,) if kind is kinds.JOB else kinds.CHILDREN.get(kind, ())


def parents(api: Api, namespace: str) -> list[Resource]:
    """Every Ray object of a namespace, or of all. Of their other children, only the metadata is read."""
    resources = [
        Resource.of(kind, obj)
        for kind in dict.fromkeys((*kinds.RAY, *kinds.BY_KEY.values()))
        for obj in api.list(kind, namespace, metadata_only=kind not in kinds.RAY)
    ]
    attach(resources, resources)
    for job in (resource for resource in resources if resource.kind is kinds.RAY_JOB):
        job.children += _restored_revisions(api, job)
    return [resource for resource in resources if resource.kind in kinds.RAY]


def _restored_revisions(api: Api, job: Resource) -> list[Resource]:
    """The outcome and the output of a job that has come back from a backup without its status."""
    if dig(job.json, "status", "jobDeploymentStatus"):
        return []
    selector = selector_text(labels.origin(kinds.RAY_JOB.name, job.meta.name))
    found = api.list(kinds.CONTROLLER_REVISION, job.meta.namespace, selector, metadata_only=True)
    revisions = (Resource.of(kinds.CONTROLLER_REVISION, obj) for obj in found)
    return [revision for revision in revisions if not revision.meta.controller]


def attach(owners: Iterable[Resource], candidates: Iterable[Resource]) -> None:
    """Makes each candidate a child of its owner, if that is among these."""
    by_uid, by_name = {}, {}
    for each in owners:
        by_uid[each.meta.uid] = by_name[each.meta.namespace, each.kind.name, each.meta.name] = each
    for candidate in candidates:
        if controller := candidate.meta.controller:
            owner = by_uid.get(controller.uid)
        else:
            owner = by_name.get((candidate.meta.namespace, *_former_owner(candidate)))
        if owner and candidate.kind in child_kinds(owner.kind):
            owner.children.append(candidate)


def _former_owner(resource: Resource) -> tuple[str, str]:
    """A kind and a name. Metacontroller removes the reference from what it cannot claim, so labels count."""
    label_set = resource.meta.labels
    if resource.kind is kinds.VOLUME_CLAIM:  # one that is retained has no owner on purpose
        return "", ""
    for reference in resource.meta.owner_references:
        if reference.kind.startswith("Ray"):
            return reference.kind, reference.name
    if labels.HOLDER in label_set and resource.kind is kinds.RAY_CLUSTER:
        return kinds.RAY_JOB.name, label_set[labels.HOLDER]
    cluster = next((label_set[key] for key in _CLUSTER_LABELS if key in label_set), "")
    is_generated = (
        labels.CREATED_BY in label_set or labels.CLUSTER not in label_set or resource.meta.name == cluster[-50:]
    )
    if cluster and is_generated and resource.kind is not kinds.RAY_CLUSTER:
        return kinds.RAY_CLUSTER.name, cluster
    if labels.CRON_JOB in label_set and resource.kind is kinds.RAY_JOB:
        return kinds.RAY_CRON_JOB.name, label_set[labels.CRON_JOB]
    return label_set.get(labels.ORIGIN_KIND, ""), label_set.get(labels.ORIGIN_NAME, "")
