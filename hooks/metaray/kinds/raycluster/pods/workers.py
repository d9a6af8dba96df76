"""`workerGroupSpecs`: each group's count of replicas, with `workersToDelete` and the replacement of dead pods."""

from collections.abc import Container
from itertools import islice

from metaray.api.raycluster import WorkerGroupSpec
from metaray.kinds.raycluster.pods import rolling_update, upgrade_strategy
from metaray.kinds.raycluster.pods.hosts import Replica, pods_of, replicas_of
from metaray.kinds.raycluster.pods.owned import HEAD, NewPod, OwnedPods, series_of
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import labels
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

BATCH = 500
"""How many pods a group asks for at once. Metacontroller creates them in turn, and writes the status after.

A large group asks for half as many as it has, since each sync costs as much as creating a tenth of them.
"""


def scale_all(
    sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, *, may_create: bool, backing_off: Container[str]
) -> None:
    """`backing_off` names the series that must not get new pods yet."""
    in_spec = {HEAD, *map(series_of, cluster.spec.worker_group_specs)}
    for series in owned.pods.keys() - in_spec:
        owned.drop(owned.pods[series], "its group is no longer in the spec")
    for group in cluster.spec.worker_group_specs:
        if group.suspend or not group.hosts:
            reason = "its group is suspended" if group.suspend else "its group's numOfHosts is 0"
            owned.drop(owned.pods.get(series_of(group), []), reason)
        else:
            scaler = _Scaler(sync, draft, cluster, owned, group)
            scaler.scale(may_create=may_create and series_of(group) not in backing_off)


class _Scaler:
    def __init__(self, sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, group: WorkerGroupSpec) -> None:
        self.sync, self.draft, self.cluster, self.owned, self.group = sync, draft, cluster, owned, group
        self.series = series_of(group)
        self.ranges = owned.serial_ranges(self.series)
        self.is_indexed = cluster.settings.gate("RayMultiHostIndexing")
        self.hosts = group.hosts if self.is_indexed else 1
        self.desired = group.desired_replicas * group.hosts // self.hosts
        self.named = set(group.scale_strategy.workers_to_delete)

    def scale(self, *, may_create: bool) -> None:
        replicas = replicas_of(self.owned.pods.get(self.series, []), self.hosts)
        serials = (replica.serial for replica in replicas if len(replica.pods) >= self.hosts)
        self.ranges.see(serial for serial in serials if serial is not None)
        live, leaving = [], []
        for replica in replicas:
            if reason := self._why_it_ends(replica):
                self.owned.drop(replica.pods, reason)
                leaving.append(replica)
            else:
                live.append(replica)
        step = rolling_update.step(self.cluster, self.group, live, self.desired)
        if not step:
            live = self._without_surplus(live)
        elif may_create:
            for replica in step.retired:
                self.owned.drop(replica.pods, "a rolling update replaces it")
            leaving += step.retired
            live = [replica for replica in live if self.owned.stays(replica.pods[0])]
        awaited = self._wait_for_room(leaving)
        if may_create:
            room = step.room if step else self.desired
            missing = room - len(live)
            self._create(missing - len(awaited), live, awaited)
            if missing > 0:
                self.owned.awaited += (pod for replica in awaited for pod in replica.pods)

    def _why_it_ends(self, replica: Replica) -> str | None:
        if any(pod.name in self.named for pod in replica.pods):
            return "workersToDelete names it" if self.hosts == 1 else "workersToDelete names a host of its replica"
        if not all(pod.is_alive for pod in replica.pods):
            return replica.pods[0].how_it_ended if self.hosts == 1 else "a host of its replica has ended"
        if len(replica.pods) != self.hosts and not self._is_being_created(replica):
            return f"its replica has {len(replica.pods)} of {self.hosts} hosts"
        return None

    def _is_being_created(self, replica: Replica) -> bool:
        serial = replica.serial
        if serial is None or self.ranges.has_seen(serial):
            return False
        return all(pod.name in self._pods_of(serial) for pod in replica.pods)

    def _wait_for_room(self, leaving: list[Replica]) -> list[Replica]:
        """Returns the replicas that have to go before they are replaced, and asks for a sync when they are overdue."""
        awaited = []
        for replica in filter(self._keeps_its_place, leaving):
            for pod in replica.pods:
                self.draft.requeue_at(pod.metadata.overdue_at)
            if not all(pod.metadata.is_overdue(self.sync.now) for pod in replica.pods):
                awaited.append(replica)
        return awaited

    def _keeps_its_place(self, replica: Replica) -> bool:
        """A replica of several hosts, or one that `Recreate` ended, is replaced only when its room is free again."""
        return self.hosts > 1 or upgrade_strategy.is_being_recreated(self.cluster, self.owned, replica.pods[0])

    def _without_surplus(self, live: list[Replica]) -> list[Replica]:
        surplus = len(live) - self.desired
        autoscaler_chooses = (
            self.cluster.spec.enable_in_tree_autoscaling and not self.cluster.settings.enable_random_pod_delete
        )
        if surplus <= 0 or autoscaler_chooses:
            return live
        live = sorted(live, key=lambda replica: replica.removal_order)
        for replica in live[:surplus]:
            self.owned.drop(replica.pods, f"group {self.group.name} is scaled to {self.group.desired_replicas}")
        return live[surplus:]

    def _create(self, missing: int, live: list[Replica], awaited: list[Replica]) -> None:
        begun = {r.serial: r.index or 0 for r in live if len(r.pods) < self.hosts and r.serial is not None}
        self.ranges.asked |= begun
        free = (s for s in self.ranges.unseen() if s not in begun and self.named.isdisjoint(self._pods_of(s)))
        batch = max(BATCH // self.hosts, len(live) // 2, 1)
        count = min(max(missing, 0), batch)
        serials = [*begun, *islice(free, count)]
        if self.ranges.asked.keys() - serials:  # they are no longer wanted; forget them once we know they have no pod
            self.owned.confirm(self.series)
            self.ranges.asked = {serial: index for serial, index in self.ranges.asked.items() if serial in serials}
        if not serials:
            return
        indexes = (replica.index for replica in (*live, *awaited))
        taken = {index for index in indexes if index is not None}
        reason = f"group {self.group.name} has {len(live)} of {self.desired} replicas"
        for serial, index in self.ranges.ask(serials, taken).items():
            label_set = {labels.SERIAL: str(serial)}
            if not self.owned.heads and self.sync.facts.writes_can_fail:
                label_set[labels.BEFORE_HEAD] = "true"
            if self.is_indexed:
                label_set[labels.REPLICA_INDEX] = str(index)
            for name, place in self._pods_of(serial).items():
                self.owned.create(NewPod(self.group, name, label_set | place, reason))

    def _pods_of(self, serial: int) -> dict[str, dict[str, str]]:
        return pods_of(self.cluster.name, self.group.name, self.owned.suffix(self.series, serial), self.hosts)
