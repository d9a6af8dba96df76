import asyncio

from metaray.clients import recent_lists
from metaray.clients.recent_lists import RecentLists
from metaray.kube.kinds import RESOURCE_QUOTA
from metaray.reconcile.facts import List


def test_a_burst_shares_one_read_for_each_namespace_and_a_later_sync_reads_again(monkeypatch):
    monkeypatch.setattr(recent_lists, "KEPT_SECONDS", 0)
    reads = []

    async def fetch(query):
        reads.append(query.namespace)
        return [{"in": query.namespace}]

    async def ask():
        lists = RecentLists(fetch)
        burst = await asyncio.gather(*(lists.items(List(RESOURCE_QUOTA, namespace)) for namespace in "aab"))
        await asyncio.sleep(0.001)
        return [*burst, await lists.items(List(RESOURCE_QUOTA, "a"))]

    assert asyncio.run(ask()) == [[{"in": namespace}] for namespace in "aaba"]
    assert reads == ["a", "b", "a"]
