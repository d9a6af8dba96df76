import asyncio

from metaray.clients import cached_lists
from metaray.clients.cached_lists import CachedLists
from metaray.kube.kinds import POD
from metaray.reconcile.facts import List

QUERY = List(POD, "team", "ray.io/cluster=demo")


def list_twice(*, cache_catches_up):
    asked = []

    async def fetch(query, options):
        asked.append(options or query.fields or "etcd")
        if options and not cache_catches_up:
            await asyncio.Event().wait()
        pod = POD.new(str(len(asked)), {"ray.io/cluster": "demo"})
        return {"metadata": {"resourceVersion": str(len(asked))}, "items": [pod]}

    async def twice():
        lists = CachedLists(fetch)
        return [[int(pod["metadata"]["name"]) for pod in await lists.items(QUERY)] for _ in range(2)]

    return asyncio.run(twice()), asked


def test_a_quick_list_is_always_read_from_etcd(monkeypatch):
    monkeypatch.setattr(cached_lists, "SLOW_SECONDS", 3600)
    assert list_twice(cache_catches_up=True) == ([[1], [2]], ["etcd", "etcd"])


def test_after_a_slow_list_the_cache_is_asked_to_be_as_fresh_as_the_present_revision(monkeypatch):
    monkeypatch.setattr(cached_lists, "SLOW_SECONDS", -1)
    fresh = {"resourceVersion": "2", "resourceVersionMatch": "NotOlderThan"}
    assert list_twice(cache_catches_up=True) == ([[1], [3]], ["etcd", "metadata.name=-", fresh])


def test_a_cache_that_does_not_catch_up_is_not_believed(monkeypatch):
    monkeypatch.setattr(cached_lists, "SLOW_SECONDS", -1)
    items, asked = list_twice(cache_catches_up=False)
    assert (items, asked[-1]) == ([[1], [4]], "etcd")
