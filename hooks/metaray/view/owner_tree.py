"""The Ray objects of a cluster with their children, whichever operator made those."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from metaray.clients.blocking import Api
from metaray.clients.errors import Unreadable
from metaray.install import controllers
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.protocol.pod import Pod
from metaray.reconcile.lifecycle import OUR_FINALIZER

KUBERAY_FINALIZERS = ("ray.io/rayjob-finalizer", "ray.io/rayservice-finalizer", "ray.io/gcs-ft-redis-cleanup-finalizer")

_WITH_STATE = (kinds.POD, kinds.JOB, kinds.SERVICE, kinds.VOLUME_CLAIM, *kinds.RAY)
_THAT_RUN = (kinds.RAY_JOB, kinds.RAY_CLUSTER, kinds.JOB, kinds.POD)
_MOST_EXPANDED = 5
_MARKS_OF_A_CLUSTER = (labels.CLUSTER, "ray.io/headless-worker-svc")


@dataclass
class Resource:
    kind: Kind
    json: Json
    meta: Meta
    children: list["Resource"] = field(default_factory=list)
    is_borrowed: bool = False
    """Whether it only stands among a job's children, as its shared cluster or its pool does."""
    forbidden: list[Kind] = field(default_factory=list)
    """The kinds that the user may not list, so that children may be missing."""

    @property
    def title(self) -> str:
        return f"{self.kind.name}/{self.meta.name}"

    @property
    def unclaimed(self) -> list["Resource"]:
        """The children that Metacontroller does not show to the hooks."""
        if self.kind not in kinds.CHILDREN:
            return []
        return [
            c
            for c in self.children
            if c.meta.labels.get(labels.CONTROLLER_UID) != self.meta.uid and not c.meta.is_terminating
            if not c.is_borrowed
            if self.kind is not kinds.RAY_CLUSTER_POOL or labels.HOLDER not in c.meta.labels  # on its way to a job
        ]

    def stale_finalizers(self, installation: str | None) -> list[str]:
        """Those that nobody will remove: KubeRay's, and those of another installation than the one that serves it."""
        own = OUR_FINALIZER + controllers.name_of(self.kind, installation or "")
        others = () if installation is None else (OUR_FINALIZER + controllers.name_of(self.kind),)
        return [
            name for name in self.meta.finalizers if name != own and name.startswith((*KUBERAY_FINALIZERS, *others))
        ]

    def borrow(self, other: "Resource") -> None:
        self.children.append(replace(other, is_borrowed=True))

    def descendants(self) -> Iterator["Resource"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def forbidden_below(self) -> list[Kind]:
        return list(dict.fromkeys(kind for resource in (self, *self.descendants()) for kind in resource.forbidden))

    def pods(self) -> list[Pod]:
        return [Pod.model_validate(resource.json) for resource in self.descendants() if resource.kind is kinds.POD]


def parents(api: Api, namespace: str, *, with_state: bool = False) -> list[Resource]:
    """Every Ray object of a namespace, or of all. No Secret's data is ever read."""
    resources, forbidden = [], []
    for kind in dict.fromkeys((*kinds.RAY, *kinds.BY_KEY.values())):
        is_whole = kind in kinds.RAY or (with_state and kind in _WITH_STATE)
        try:
            found = api.list(kind, namespace, metadata_only=not is_whole)
        except Unreadable as error:
            if error.code != 403 or not with_state:  # a user who asks why need not see every kind
                raise
            forbidden.append(kind)
            continue
        resources += [Resource(kind, obj, Meta.model_validate(obj["metadata"])) for obj in found]
    owners = {(m.meta.namespace, m.kind.name, m.meta.name): m for m in resources if m.kind in (*kinds.RAY, kinds.JOB)}
    for possible_owner in owners.values():
        possible_owner.forbidden = [k for k in kinds.CHILDREN.get(possible_owner.kind, (kinds.POD,)) if k in forbidden]
    for resource in resources:
        owner = owners.get((resource.meta.namespace, *_owner_of(resource)))
        controller = resource.meta.controller
        can_be_child = owner and resource.kind in kinds.CHILDREN.get(owner.kind, (kinds.POD,))
        if owner and can_be_child and (not controller or controller.uid == owner.meta.uid):
            owner.children.append(resource)
    return [resource for resource in resources if resource.kind in kinds.RAY]


def below(api: Api, kind: Kind, obj: Json, depth: int = 3) -> Resource:
    """One object with the clusters, Jobs and pods that it has claimed. It reads little, however full the namespace."""
    root = Resource(kind, obj, Meta.model_validate(obj["metadata"]))
    key = labels.JOB_UID if kind is kinds.JOB else labels.CONTROLLER_UID
    for child_kind in (k for k in kinds.CHILDREN.get(kind, (kinds.POD,)) if k in _THAT_RUN and kind is not kinds.POD):
        try:
            found = api.list(child_kind, root.meta.namespace, f"{key}={root.meta.uid}")
        except Unreadable as error:
            if error.code != 403:
                raise
            root.forbidden.append(child_kind)
            continue
        found.sort(key=lambda child: (child["metadata"].get("creationTimestamp", ""), child["metadata"]["name"]))
        for place, child in enumerate(found):
            is_recent = depth > 1 and place >= len(found) - _MOST_EXPANDED
            leaf = Resource(child_kind, child, Meta.model_validate(child["metadata"]))
            root.children.append(below(api, child_kind, child, depth - 1) if is_recent else leaf)
    return root


def _owner_of(resource: Resource) -> tuple[str, str]:
    """Its owner's kind and name. Metacontroller removes the reference from what it cannot claim, so marks count."""
    label_set = resource.meta.labels
    if controller := resource.meta.controller:
        return controller.kind, controller.name
    if resource.kind is kinds.VOLUME_CLAIM:  # one that is retained has no owner on purpose
        return "", ""
    for reference in resource.meta.owner_references:
        if reference.kind.startswith("Ray"):
            return reference.kind, reference.name
    if labels.HOLDER in label_set and resource.kind is kinds.RAY_CLUSTER:
        return kinds.RAY_JOB.name, label_set[labels.HOLDER]
    cluster = next((label_set[key] for key in _MARKS_OF_A_CLUSTER if key in label_set), "")
    is_generated = (
        labels.CREATED_BY in label_set or labels.CLUSTER not in label_set or resource.meta.name == cluster[-50:]
    )
    if cluster and is_generated and resource.kind is not kinds.RAY_CLUSTER:
        return kinds.RAY_CLUSTER.name, cluster
    if labels.CRON_JOB in label_set and resource.kind is kinds.RAY_JOB:
        return kinds.RAY_CRON_JOB.name, label_set[labels.CRON_JOB]
    return label_set.get(labels.ORIGIN_KIND, ""), label_set.get(labels.ORIGIN_NAME, "")
