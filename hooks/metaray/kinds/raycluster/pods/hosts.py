"""`numOfHosts`: a replica is one pod, or several that live and die together."""

from dataclasses import dataclass

from metaray.kube import labels
from metaray.protocol.pod import Pod


@dataclass(frozen=True)
class Replica:
    pods: list[Pod]

    @property
    def serial(self) -> int | None:
        return self.pods[0].metadata.number(labels.SERIAL)

    @property
    def index(self) -> int | None:
        return self.pods[0].metadata.number(labels.REPLICA_INDEX)

    @property
    def is_ready(self) -> bool:
        return all(pod.is_ready for pod in self.pods)

    @property
    def removal_order(self) -> tuple[bool, bool, float, int, str]:
        """Sorts first the replicas to remove first: the pending, then the unready, then the newest."""
        first = self.pods[0].metadata
        born = first.creation_timestamp.timestamp() if first.creation_timestamp else 0
        is_running = all(pod.is_running for pod in self.pods)
        return is_running, self.is_ready, -born, -(self.serial or 0), first.name


def replicas_of(pods: list[Pod], hosts: int) -> list[Replica]:
    if hosts == 1:
        return [Replica([pod]) for pod in pods]
    by_name: dict[str, list[Pod]] = {}
    for pod in pods:
        by_name.setdefault(pod.metadata.labels.get(labels.REPLICA_NAME, pod.name), []).append(pod)
    return [Replica(members) for members in by_name.values()]


def pods_of(cluster: str, group: str, suffix: str, hosts: int) -> dict[str, dict[str, str]]:
    """The names of a replica's pods, each with the labels that place it in the replica."""
    prefix = f"{cluster}-{group}".lower().replace("_", "-").replace(".", "-")
    if hosts == 1:
        return {f"{prefix[:50]}-worker-{suffix}": {}}
    replica = f"{group[:57]}-{suffix}"
    prefix = prefix[: 50 - len(str(hosts - 1))]  # the host's index needs room too
    return {
        f"{prefix}-worker-{suffix}{host}": {labels.REPLICA_NAME: replica, labels.HOST_INDEX: str(host)}
        for host in range(hosts)
    }
