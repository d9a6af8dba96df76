"""Which replicas of one cluster are read, and what each has printed since the last look."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field

from metaray.clients.errors import Unreadable
from metaray.view.output.serve.replica_log import News, ReplicaLog
from metaray.view.output.serve.state_api import Replica, StateApi

ENDED_SHOWN = 3
"""Of each deployment's replicas that had ended before the first look. Serve gives up after three that fail to start."""
_AT_ONCE = 8


@dataclass
class Look:
    news: list[tuple[Replica, News]] = field(default_factory=list)
    left_out: int = 0
    """How many replicas had ended too early to be read."""
    cost: int = 0
    """How many lines and entries Ray has sent."""


class ClusterLog:
    def __init__(self, tail: int | None) -> None:
        """`tail` is for the replicas of the first look. Later ones are read from their start."""
        self._tail = tail
        self._open: dict[str, ReplicaLog] = {}
        self._closed: set[str] = set()
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self.replicas: list[Replica] = []
        """All that are or were read."""
        self.has_been_read = False

    async def look(self, ray: StateApi, *, is_last: bool) -> Look:
        """Raises `Unreadable` if Ray does not say which replicas there are."""
        present = await asyncio.to_thread(ray.replicas)
        nodes = await asyncio.to_thread(ray.live_nodes)
        look = Look(cost=len(present))
        if not self.has_been_read:
            present, earlier = await asyncio.to_thread(_split_off_earlier, ray, present)
            self._closed = {replica.actor_id for replica in earlier}
            look.left_out = len(earlier)
        for replica in present:
            self._track(replica)
        self.has_been_read = True
        listed, logs = {replica.actor_id for replica in present}, list(self._open.values())
        readings = [self._read(ray, log, listed, nodes, is_last=is_last) for log in logs]
        look.news = list(zip((log.replica for log in logs), await asyncio.gather(*readings), strict=True))
        look.cost += sum(news.cost for _, news in look.news)
        return look

    def _track(self, replica: Replica) -> None:
        if replica.actor_id in self._open:
            self._open[replica.actor_id].replica = replica
        elif replica.actor_id not in self._closed:
            self._open[replica.actor_id] = ReplicaLog(replica, None if self.has_been_read else self._tail)
            self.replicas.append(replica)

    async def _read(self, ray: StateApi, log: ReplicaLog, listed: set[str], nodes: set[str], *, is_last: bool) -> News:
        replica = log.replica
        if replica.actor_id not in listed or replica.node_id not in nodes:
            self._close(replica)
            return News(obstacle=Unreadable("its node is gone, and its log with it", 410))
        async with self._turns:
            news = await asyncio.to_thread(log.read, ray, is_last=is_last or replica.has_ended)
        if replica.has_ended and not news.obstacle:
            self._close(replica)
        return news

    def _close(self, replica: Replica) -> None:
        del self._open[replica.actor_id]
        self._closed.add(replica.actor_id)


def _split_off_earlier(ray: StateApi, replicas: list[Replica]) -> tuple[list[Replica], list[Replica]]:
    """Those to read, with the ones that have ended first and in that order, and the others."""
    ended = [replica for replica in replicas if replica.has_ended]
    if len(ended) > 1:
        times = ray.end_times()
        ended.sort(key=lambda replica: times.get(replica.actor_id, 0))
    by_deployment = defaultdict(list)
    for replica in ended:
        by_deployment[replica.application, replica.deployment].append(replica)
    latest = [replica for group in by_deployment.values() for replica in group[-ENDED_SHOWN:]]
    earlier = [replica for group in by_deployment.values() for replica in group[:-ENDED_SHOWN]]
    return [*latest, *(replica for replica in replicas if not replica.has_ended)], earlier
