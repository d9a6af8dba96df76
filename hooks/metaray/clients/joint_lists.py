"""Lists by one label, such as a new cluster's look for its pods. Those that have to wait are made as one.

The API server goes through a whole namespace for each list, so a burst of clusters would cost the square of its size.
A joint list begins after each of its parts was asked for, so it is as fresh as theirs would be.
"""

import asyncio
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field, replace

from metaray.kube.json import Json, dig
from metaray.reconcile.facts import List

_ONE_LABEL = re.compile(r"([\w./-]+)=([A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?)", re.ASCII)
"""A value that the API server would refuse must not fail the others."""
_LONGEST_WAIT_SECONDS = 1

Fetch = Callable[[List], Coroutine[None, None, list[Json]]]


@dataclass
class _Joint:
    read: "asyncio.Task[list[Json]]" = field(init=False)
    values: set[str] = field(default_factory=set)
    has_begun: bool = False


class JointLists:
    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self._latest: dict[List, _Joint] = {}
        """By the query, with the label's key for its selector."""

    async def items(self, query: List) -> list[Json]:
        label = _ONE_LABEL.fullmatch(query.labels)
        if not label or not query.metadata_only:
            return await self._fetch(query)
        key, value = label.groups()
        joint = self._next(replace(query, labels=key))
        joint.values.add(value)
        found = await asyncio.shield(joint.read)  # one caller's deadline must not end the read for the others
        return [item for item in found if dig(item, "metadata", "labels", key) == value]

    def _next(self, family: List) -> _Joint:
        earlier = self._latest.get(family)
        if earlier and not earlier.has_begun:
            return earlier
        joint = self._latest[family] = _Joint()
        joint.read = asyncio.create_task(self._read(family, joint, earlier))
        return joint

    async def _read(self, family: List, joint: _Joint, earlier: _Joint | None) -> list[Json]:
        try:
            if earlier:
                await asyncio.wait([earlier.read], timeout=_LONGEST_WAIT_SECONDS)
            joint.has_begun = True
            return await self._fetch(replace(family, labels=f"{family.labels} in ({','.join(sorted(joint.values))})"))
        finally:
            if self._latest.get(family) is joint:
                del self._latest[family]
