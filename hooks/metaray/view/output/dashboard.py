"""A cluster's dashboard as a user reaches it: through the API server, with that user's own rights."""

import asyncio
from datetime import UTC, datetime

from metaray.clients import ray
from metaray.clients.blocking import in_loop
from metaray.clients.kubernetes import Kubernetes
from metaray.kube.json import Json
from metaray.protocol.objects import Meta
from metaray.protocol.request import Children, Controller, Parent
from metaray.reconcile.facts import AskRay, Facts, Get, Query, RayReply
from metaray.reconcile.sync import Sync
from metaray.settings import Settings


def one_look(reader: Kubernetes, owner: Meta) -> Sync:
    """What a `Dashboard` reads with. It asks each question once, and blocks, so use it in another thread."""

    async def answer(query: Query) -> Json | RayReply | None:
        if isinstance(query, Get):
            return await reader.get(query)
        assert isinstance(query, AskRay)
        return await ray.ask_as_user(reader, query)

    run = in_loop(asyncio.get_running_loop())
    facts = Facts(lambda query: run(answer(query)))
    return Sync(Parent(metadata=owner), Children(), Controller(), Settings(), datetime.now(UTC), bytes, facts)
