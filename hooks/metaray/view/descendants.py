"""Reads the tree below one object. It asks once for each kind, however many owners there are."""

import asyncio

from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.kube.kinds import Kind
from metaray.reconcile.facts import Get, List
from metaray.view.owner_tree import Resource, attach, child_kinds
from metaray.view.parts import PartReader

_OWNERS_FIRST = (kinds.RAY_JOB, kinds.RAY_CLUSTER, kinds.JOB, kinds.POD)
_WITH_STATE = (*_OWNERS_FIRST, kinds.SERVICE, kinds.VOLUME_CLAIM)


async def read(reader: Kubernetes, parts: PartReader, root: Resource) -> None:
    """Fills in the children of `root`, and theirs."""
    await _borrow(reader, parts, root)
    for kind in _OWNERS_FIRST:
        await _add(reader, parts, root, kind)
    leaves = (kind for kind in kinds.BY_KEY.values() if kind not in _OWNERS_FIRST)
    await asyncio.gather(*(_add(reader, parts, root, kind) for kind in leaves))
    for resource in root.with_descendants():
        order = child_kinds(resource.kind)
        resource.children.sort(key=lambda child: len(order) if child.is_borrowed else order.index(child.kind))


async def _add(reader: Kubernetes, parts: PartReader, root: Resource, kind: Kind) -> None:
    owners = [resource for resource in root.with_descendants() if kind in child_kinds(resource.kind)]
    if not owners:
        return
    query = List(kind, root.meta.namespace, metadata_only=kind not in _WITH_STATE)
    found = await parts.read(kind.key, lambda: reader.list(query))
    for owner in owners if found.error else ():
        owner.forbidden.append(kind)
    attach(owners, (Resource.of(kind, obj) for obj in found.value or ()))


async def _borrow(reader: Kubernetes, parts: PartReader, root: Resource) -> None:
    shared = dig(root.json, "spec", "clusterSelector", labels.CLUSTER)
    pool = root.meta.labels.get(labels.QUEUED_FOR)
    kind, name = (kinds.RAY_CLUSTER, shared) if shared else (kinds.RAY_CLUSTER_POOL, pool)
    if name:
        found = await parts.read(kind.name, lambda: reader.get(Get(kind, root.meta.namespace, name)))
        if found.value:
            root.borrow(Resource.of(kind, found.value))
