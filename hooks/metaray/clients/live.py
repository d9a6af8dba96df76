"""Answers to the questions of decisions."""

from metaray.clients.joint_lists import JointLists
from metaray.clients.kubernetes import Connection, Kubernetes
from metaray.clients.ray import Ray
from metaray.clients.recent_lists import RecentLists
from metaray.kube.json import Json
from metaray.reconcile.facts import AskProxy, Get, HasGroup, List, Query, RayReply, ReadLog
from metaray.settings import Settings


class Live:
    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.kubernetes = Kubernetes(connection, is_nearby=True)
        self._ray = Ray(settings, self.kubernetes)
        self._joint_lists = JointLists(self.kubernetes.list)
        self._recent_lists = RecentLists(self.kubernetes.list)

    async def answer(self, query: Query) -> Json | list[Json] | RayReply | str | bool | None:
        if isinstance(query, Get):
            return await self.kubernetes.get(query)
        if isinstance(query, List) and query.may_be_old:
            return await self._recent_lists.items(query)
        if isinstance(query, List):
            return await self._joint_lists.items(query)
        if isinstance(query, HasGroup):
            return bool(await self.kubernetes.read(f"/apis/{query.name}"))
        if isinstance(query, ReadLog):
            return await self.kubernetes.log(query)
        if isinstance(query, AskProxy):
            return await self._ray.ask_proxy(query)
        return await self._ray.ask(query)

    async def close(self) -> None:
        await self._ray.close()
        await self.kubernetes.close()
