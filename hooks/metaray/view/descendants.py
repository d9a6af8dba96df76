"""Reads the tree below one object. It asks once for each kind, however many owners there are."""

import asyncio
from datetime import UTC, datetime

from metaray.api.causes import Cause
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.kube.kinds import Kind
from metaray.reconcile.facts import Get, List
from metaray.view import explanation, state, summary
from metaray.view.gaps import Gap
from metaray.view.owner_tree import Resource, attach, child_kinds
from metaray.view.parts import PartReader
from metaray.view.summary import Reference

LATEST_RUNS = 20
"""Of a cron job's runs that have ended, only these have their children read."""

_SHOWN = (kinds.RAY_JOB, kinds.RAY_CLUSTER, kinds.POD, kinds.JOB, kinds.SERVICE)
_MOST_IN_A_SELECTOR = 50
_MOST_GETS = 20
_LONGEST_LABEL = 63


async def read(reader: Kubernetes, parts: PartReader, root: Resource) -> list[Gap]:
    """Fills in the children of `root`, and theirs. Returns what could not be read."""
    tree = _Tree(reader, parts, root)
    await tree.add_children(kinds.RAY_JOB)
    await tree.add_needed(kinds.RAY_JOB)
    await tree.add_needed(kinds.RAY_CLUSTER_POOL)
    await tree.add_children(kinds.RAY_CLUSTER)
    await tree.add_needed(kinds.RAY_CLUSTER)
    await asyncio.gather(tree.add_pods_of_clusters(), tree.add_children(kinds.JOB), tree.add_children(kinds.SERVICE))
    await tree.add_pods_of_jobs()
    for resource in root.with_descendants():
        resource.children.sort(key=_place)
    return sorted(tree.gaps, key=lambda gap: gap.subject)


def earlier_runs(cron_job: Resource) -> list[Resource]:
    """Those that have ended, and are not among the latest."""
    runs = sorted((child for child in cron_job.children if child.kind is kinds.RAY_JOB), key=_place)
    return [run for run in runs[:-LATEST_RUNS] if dig(run.json, "status", "endTime")]


class _Tree:
    def __init__(self, reader: Kubernetes, parts: PartReader, root: Resource) -> None:
        self._reader, self._parts, self._root = reader, parts, root
        self._leaves: set[int] = set()
        """The IDs of the resources whose children are not wanted."""
        self.gaps: list[Gap] = []

    async def add_children(self, kind: Kind) -> None:
        owners = [owner for owner in self._expanded() if kind in child_kinds(owner.kind)]
        selector = _one_of(labels.CONTROLLER_UID, [owner.meta.uid for owner in owners])
        await self._list("children", kind, owners, selector if all(map(_has_claimed_its_children, owners)) else "")
        if kind is kinds.RAY_JOB:
            for run in earlier_runs(self._root):
                self._leave_as_a_leaf(run)

    async def add_pods_of_clusters(self) -> None:
        """By a label that KubeRay's have too."""
        clusters = [owner for owner in self._expanded() if owner.kind is kinds.RAY_CLUSTER]
        names = [cluster.meta.name for cluster in clusters if len(cluster.meta.name) <= _LONGEST_LABEL]
        await self._list("clusters", kinds.POD, clusters, _one_of(labels.CLUSTER, names))

    async def add_pods_of_jobs(self) -> None:
        jobs = [owner for owner in self._expanded() if owner.kind is kinds.JOB]
        await self._list("jobs", kinds.POD, jobs, _one_of(labels.JOB_UID, [job.meta.uid for job in jobs]))

    async def add_needed(self, kind: Kind) -> None:
        """What a status names and no list has brought: a shared cluster, a pool, or a child that is not claimed."""
        users: dict[Reference, list[Resource]] = {}
        for owner in self._expanded():
            present = {(child.kind, child.meta.name) for child in owner.children}
            for reference in self._named_by(owner):
                if reference.kind is kind and (kind, reference.name) not in present:
                    users.setdefault(reference, []).append(owner)
        wanted = list(users.items())[:_MOST_GETS]
        await asyncio.gather(*(self._get(reference, owners) for reference, owners in wanted))

    def _expanded(self) -> list[Resource]:
        return [resource for resource in self._root.with_descendants() if id(resource) not in self._leaves]

    def _leave_as_a_leaf(self, resource: Resource) -> None:
        resource.lacks_children = True
        self._leaves.add(id(resource))

    def _named_by(self, owner: Resource) -> set[Reference]:
        if owner.kind not in kinds.RAY:
            return set()
        named = set(summary.of(owner.kind, owner.json).needs)
        last_cluster = dig(owner.json, "status", "rayClusterName")
        if owner is self._root and last_cluster:
            named.add(Reference(kinds.RAY_CLUSTER, owner.meta.namespace, last_cluster))
        return named

    async def _list(self, purpose: str, kind: Kind, owners: list[Resource], selector: str) -> None:
        if not owners:
            return
        query = List(kind, self._root.meta.namespace, selector)
        found = await self._parts.read(
            f"{self._root.meta.uid}/{purpose}/{kind.plural}", lambda: self._reader.list(query)
        )
        self.gaps += found.gaps(kind.plural)
        attach(owners, (Resource.of(kind, obj) for obj in found.value or ()))
        if found.value is None:
            for owner in owners:
                owner.lacks_children = True

    async def _get(self, reference: Reference, owners: list[Resource]) -> None:
        kind, name = reference.kind, reference.name
        found = await self._parts.read(f"{kind.plural}/{name}", lambda: self._reader.get(Get(*reference)))
        if all(gap.subject != kind.plural for gap in self.gaps):
            self.gaps += found.gaps(kind.plural, "get")
        if not found.value:
            return
        for owner in owners:
            other, known = Resource.of(kind, found.value), len(owner.children)
            attach([owner], [other])
            if len(owner.children) == known:
                self._borrow(owner, other, reference)

    def _borrow(self, owner: Resource, other: Resource, reference: Reference) -> None:
        """What happens in it concerns only a job that is using it."""
        other.is_borrowed = True
        owner.children.append(other)
        if owner is not self._root or reference not in summary.of(owner.kind, owner.json).needs:
            self._leave_as_a_leaf(other)


def _has_claimed_its_children(owner: Resource) -> bool:
    """If not, they lack the label to select them by."""
    status = state.status_of(owner)
    return explanation.is_handled(status) and status.cause != Cause.UNCLAIMED_CHILD


def _one_of(label: str, values: list[str]) -> str:
    """Too many would not fit into a URL. Then any value will do, and `attach` sorts them out."""
    return f"{label} in ({','.join(values)})" if 0 < len(values) <= _MOST_IN_A_SELECTOR else label


def _place(child: Resource) -> tuple[bool, int, bool, datetime, str]:
    """By kind, with a head before its workers, and then the oldest first."""
    rank = _SHOWN.index(child.kind) if child.kind in _SHOWN else len(_SHOWN)
    is_worker = child.meta.labels.get(labels.NODE_TYPE) == "worker"
    created = child.meta.creation_timestamp or datetime.min.replace(tzinfo=UTC)
    return child.is_borrowed, rank, is_worker, created, child.meta.name
