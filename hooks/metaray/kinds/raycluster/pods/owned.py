"""A cluster's pods, sorted into groups once, and the only way to create or drop one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from metaray.api.raycluster import GroupSpec, RayClusterSpec, RayClusterStatus, Serials
from metaray.kinds.raycluster.features import auth_options
from metaray.kinds.raycluster.pods.serials import SerialRanges
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template import hashes
from metaray.kinds.raycluster.template.pod import group_pod, named_pod
from metaray.kube import kinds, labels, names
from metaray.protocol.objects import Meta
from metaray.protocol.pod import Pod
from metaray.reconcile.draft import AT_ONCE, Draft
from metaray.reconcile.sync import Sync

HEAD = "head"


def series_of(group: GroupSpec) -> str:
    """The key of a group's serials. A worker group may be called anything, `headgroup` too."""
    return HEAD if group.is_head else f"worker/{group.name}"


def is_head(pod: Meta) -> bool:
    return pod.labels.get(labels.NODE_TYPE) == "head"


@dataclass(frozen=True)
class NewPod:
    """A pod to create."""

    group: GroupSpec
    name: str
    labels: dict[str, str]
    reason: str


class OwnedPods:
    def __init__(self, sync: Sync, draft: Draft, status: RayClusterStatus) -> None:
        self._sync, self._draft = sync, draft
        self._recorded = {series: SerialRanges(stored) for series, stored in status.pod_serials.items()}
        self._ranges = {series: SerialRanges(stored) for series, stored in status.pod_serials.items()}
        self._to_confirm: set[str] = set()
        self._new_pods: list[NewPod] = []
        self._leaving: set[str] = set()
        self.pods: dict[str, list[Pod]] = {}
        """The Ray pods by series."""
        self.quarantined: list[Pod] = []
        """Pods whose label `ray.io/cluster` was taken off. They count as gone, and are left alone."""
        self.awaited: list[Pod] = []
        """Workers that have to go before their successors are created."""
        for pod in sync.children.pods.values():
            if pod.metadata.labels.get(labels.CLUSTER) != sync.meta.name:
                self.quarantined.append(pod)
            elif series := _series(pod):
                self.pods.setdefault(series, []).append(pod)
        self._name_ray_containers()
        self._see_serials()
        self.heads = self.pods.get(HEAD, [])
        self.workers = [pod for series, pods in self.pods.items() if series != HEAD for pod in pods]

    @property
    def head(self) -> Pod | None:
        """The head that is alive, or else the one that is on its way out."""
        return min(self.heads, key=lambda pod: (not pod.is_alive, pod.name), default=None)

    @property
    def all(self) -> list[Pod]:
        return [*self.heads, *self.workers]

    def stays(self, pod: Pod) -> bool:
        return pod.is_alive and pod.name not in self._leaving

    def serial_ranges(self, series: str) -> SerialRanges:
        return self._ranges.setdefault(series, SerialRanges(Serials()))

    def suffix(self, series: str, serial: int) -> str:
        return names.suffix(f"{self._sync.meta.uid}/{series}", serial)

    def create(self, new_pod: NewPod) -> None:
        self._new_pods.append(new_pod)

    def drop(self, pods: Iterable[Pod], reason: str) -> None:
        for pod in pods:
            series, serial = _series(pod), pod.metadata.number(labels.SERIAL)
            if serial is not None and not self.serial_ranges(series).has_seen(serial):
                self.serial_ranges(series).see([serial])
            if pod.is_alive:
                self._to_confirm.add(series)
            self._leaving.add(pod.name)
            if self._is_recorded(series, serial):
                self._draft.drop(kinds.POD, pod.metadata, reason)
            else:  # if the pod went and the status write failed, its name would be free again
                self._draft.requeue_after(AT_ONCE)

    def confirm(self, series: str) -> None:
        """Goes on only if the request's pods of a series are those that are live."""
        node_type, _, group = series.partition("/")
        selector = {labels.CLUSTER: self._sync.meta.name, labels.NODE_TYPE: node_type}
        if group:
            selector[labels.GROUP] = group
        self._sync.confirm(kinds.POD, (pod.metadata for pod in self.pods.get(series, [])), selector)

    def commit(self, cluster: Cluster | None, status: RayClusterStatus) -> None:
        """Checks what is dropped against the live pods, builds the new ones, and records the serials."""
        for series in sorted(self._to_confirm):
            self.confirm(series)
        if cluster and self._new_pods:
            self._build(cluster)
        stored = ((series, serial_ranges.stored()) for series, serial_ranges in self._ranges.items())
        status.pod_serials = {series: serials for series, serials in stored if serials.seen or serials.asked}

    def _build(self, cluster: Cluster) -> None:
        head = self.head if self.head and self.stays(self.head) else None
        worker = None if head else next(self._current_workers(cluster), None)
        auth = auth_options.for_new_pods(self._sync, cluster, head, worker)
        groups = {series_of(pod.group): pod.group for pod in self._new_pods}
        common = {series: group_pod(self._sync, cluster, group, auth) for series, group in groups.items()}
        for pod in self._new_pods:
            self._draft.want(named_pod(common[series_of(pod.group)], pod.name, pod.labels), pod.reason)

    def _current_workers(self, cluster: Cluster) -> Iterator[Pod]:
        for group in cluster.spec.worker_group_specs:
            if pods := [pod for pod in self.pods.get(series_of(group), []) if self.stays(pod)]:
                current = hashes.current_hashes(cluster.spec, group)
                yield from (pod for pod in pods if not hashes.is_outdated(pod, current))

    def _see_serials(self) -> None:
        for pod in self.quarantined:
            if series := _series(pod):
                self.serial_ranges(series).see(_serials([pod]))
        for series, pods in self.pods.items():  # a replica of several hosts is seen once it is whole or has ended
            settled = [pod for pod in pods if labels.REPLICA_NAME not in pod.metadata.labels or not pod.is_alive]
            self.serial_ranges(series).see(_serials(settled))

    def _name_ray_containers(self) -> None:
        """A pod of ours says itself which container is Ray's. For KubeRay's, the spec has to."""
        spec = self._sync.spec(RayClusterSpec).model
        if not spec:
            return
        for group in spec.groups:
            for pod in self.pods.get(series_of(group), []):
                if labels.LAST_APPLIED not in pod.metadata.annotations:
                    pod.container_in_spec = group.ray_container.get("name", "")

    def _is_recorded(self, series: str, serial: int | None) -> bool:
        if serial is None or not self._sync.facts.writes_can_fail:
            return True
        return series in self._recorded and self._recorded[series].has_seen(serial)


def _series(pod: Pod) -> str:
    node_type = pod.metadata.labels.get(labels.NODE_TYPE)
    if node_type == "head":
        return HEAD
    if node_type == "worker" and pod.group:
        return f"worker/{pod.group}"
    return ""


def _serials(pods: list[Pod]) -> list[int]:
    serials = (pod.metadata.number(labels.SERIAL) for pod in pods)
    return [serial for serial in serials if serial is not None]
