"""The rows of all Ray objects that the user may see. Watches keep them current, so a page costs no request."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from metaray.clients.kubernetes import Kubernetes
from metaray.console.while_used import WhileUsed
from metaray.view.listing import Lister, Listing

_FIRST_LIST_SECONDS = 2
"""A kind that takes longer is left to a later update of the page."""
_IDLE_SECONDS = 600


class Inventory:
    def __init__(self, reader: Kubernetes, only_namespace: str, own_namespace: str) -> None:
        self._only, self._own = only_namespace, own_namespace
        self._listers = WhileUsed(partial(Lister, reader), _IDLE_SECONDS)

    async def listing(self, wanted: str) -> Listing:
        """All namespaces if the user's rights reach that far, and otherwise the wanted one or the user's own."""
        if self._only:
            return await self._of(wanted or self._only)
        everywhere = await self._of("")
        if wanted and any(gap.code == 403 for gap in everywhere.gaps):
            return await self._of(wanted)
        return await self._of(self._own) if everywhere.refusal else everywhere

    async def _of(self, namespace: str) -> Listing:
        lister = self._listers.use(namespace)
        lister.watch()
        with suppress(TimeoutError):
            await asyncio.wait_for(lister.first_answers(), _FIRST_LIST_SECONDS)
        return lister.listing(datetime.now(UTC))

    def close(self) -> None:
        self._listers.close()
