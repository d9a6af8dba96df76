"""A cluster's dashboard as a user reaches it: through the API server, with that user's own rights."""

import asyncio

from metaray.clients import ray
from metaray.clients.blocking import in_loop
from metaray.clients.kubernetes import Kubernetes
from metaray.kube.json import Json
from metaray.protocol.objects import Meta
from metaray.reconcile.facts import AskRay, Facts, Get, List, Query, RayReply
from metaray.reconcile.lookup import Lookup
from metaray.settings import Settings


class OneLook(Lookup):
    """What a `Dashboard` reads with. It asks each question once, and blocks, so use it in another thread."""

    def __init__(self, reader: Kubernetes, owner: Meta) -> None:
        self._reader, self._owner = reader, owner
        run = in_loop(asyncio.get_running_loop())
        self.settings, self.facts = Settings(), Facts(lambda query: run(self._answer(query)))

    @property
    def meta(self) -> Meta:
        return self._owner

    async def _answer(self, query: Query) -> Json | list[Json] | RayReply | None:
        if isinstance(query, Get):
            return await self._reader.get(query)
        if isinstance(query, List):
            return await self._reader.list(query)
        assert isinstance(query, AskRay)
        return await ray.ask_as_user(self._reader, query)
