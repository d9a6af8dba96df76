"""The kubectl commands that change one Ray object or its children."""

import json

from metaray.kinds.raycluster.template.hashes import OPERATOR_VERSION, OUR_VERSION
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.migrate.steps import Command
from metaray.reconcile.lifecycle import OUR_FINALIZER
from metaray.view.owner_tree import Resource

_KUBERAYS_JOB_FINALIZER = "ray.io/rayjob-finalizer"


def claim_children(parent: Resource) -> list[Command]:
    label = "--overwrite", f"{labels.CONTROLLER_UID}={parent.meta.uid}"
    unclaimed, commands = parent.unclaimed, []
    for kind in _kinds_of(unclaimed):
        if kind is kinds.POD:  # by selector, since pods come and go until KubeRay has stopped
            which = ["-l", f"{labels.CLUSTER}={parent.meta.name},{labels.NODE_TYPE} in (head,worker)"]
        else:
            which = [child.meta.name for child in unclaimed if child.kind is kind]
        commands.append(_command("label", kind, parent, *which, *label))
    return [*commands, *(_give_owner(child, parent) for child in unclaimed if _is_not_cached(child))]


def _is_not_cached(child: Resource) -> bool:
    """Metacontroller adopts only what it has in its cache."""
    return child.kind is kinds.CONTROLLER_REVISION or labels.ARCHIVED in child.meta.labels


def _give_owner(child: Resource, parent: Resource) -> Command:
    owner = {"apiVersion": parent.kind.api_version, "kind": parent.kind.name, "name": parent.meta.name}
    change = {"metadata": {"ownerReferences": [owner | {"uid": parent.meta.uid, "controller": True}]}}
    return _command("patch", child.kind, parent, child.meta.name, "--type=merge", "-p", json.dumps(change))


def release_children(parent: Resource) -> list[Command]:
    selector = f"{labels.CONTROLLER_UID}={parent.meta.uid}"
    return [
        _command("label", kind, parent, "-l", selector, f"{labels.CONTROLLER_UID}-")
        for kind in _kinds_of(parent.children)
    ]


def delete_with_children(parent: Resource) -> list[Command]:
    return [_command("delete", parent.kind, parent, parent.meta.name, "--cascade=foreground")]


def edit_with(parent: Resource, operations: list[Json]) -> list[Command]:
    if not operations:
        return []
    return [_command("patch", parent.kind, parent, parent.meta.name, "--type=json", "-p", json.dumps(operations))]


def remove_finalizers(parent: Resource, names: list[str], replacement: str | None = None) -> list[Command]:
    """The patch fails, instead of removing another's finalizer, if the list has changed since it was printed."""
    operations: list[Json] = []
    for index, name in reversed(list(enumerate(parent.meta.finalizers))):
        if name not in names:
            continue
        path = f"/metadata/finalizers/{index}"
        operations.append({"op": "test", "path": path, "value": name})
        if replacement:
            operations.append({"op": "replace", "path": path, "value": replacement})
        else:
            operations.append({"op": "remove", "path": path})
    return edit_with(parent, operations)


def remove_our_finalizers(parent: Resource, replacement: str | None = None) -> list[Command]:
    ours = [name for name in parent.meta.finalizers if name.startswith(f"{OUR_FINALIZER}metaray-")]
    return remove_finalizers(parent, ours, replacement)


def hand_back_finalizers(parent: Resource) -> list[Command]:
    """KubeRay adds its other finalizers whenever they are missing, but a job's only at its start."""
    lacks_theirs = parent.kind is kinds.RAY_JOB and _KUBERAYS_JOB_FINALIZER not in parent.meta.finalizers
    if lacks_theirs and not parent.meta.is_terminating:
        return remove_our_finalizers(parent, _KUBERAYS_JOB_FINALIZER)
    return remove_our_finalizers(parent)


def outdate_hash(parent: Resource) -> list[Command]:
    """A head that KubeRay made has the hash of the spec as it was then. KubeRay trusts only its own version's."""
    return [
        _command("annotate", kinds.POD, parent, child.meta.name, "--overwrite", f"{OPERATOR_VERSION}=outdated")
        for child in parent.children
        if child.kind is kinds.POD and child.meta.annotations.get(OPERATOR_VERSION, OUR_VERSION) != OUR_VERSION
    ]


def _kinds_of(resources: list[Resource]) -> list[Kind]:
    return list(dict.fromkeys(resource.kind for resource in resources))


def _command(verb: str, kind: Kind, beside: Resource, *arguments: str) -> Command:
    resource = f"{kind.plural}.{kind.group}" if kind.group else kind.plural
    return [verb, "-n", beside.meta.namespace, resource, *arguments]
