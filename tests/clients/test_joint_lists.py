import asyncio

import pytest

from metaray.clients.errors import Unreadable
from metaray.clients.joint_lists import JointLists
from metaray.kube.kinds import POD
from metaray.reconcile.facts import List


def pods_of(cluster, namespace="team"):
    return List(POD, namespace, f"ray.io/cluster={cluster}", metadata_only=True)


def pod(cluster):
    return {"metadata": {"labels": {"ray.io/cluster": cluster}}}


def test_lists_that_are_asked_for_during_a_read_share_the_next_and_not_that_one():
    asked, stored = [], [pod("a")]

    async def story():
        first_may_end = asyncio.Event()

        async def fetch(query):
            asked.append((query.namespace, query.labels))
            found = list(stored)
            await first_may_end.wait()
            return found

        lists = JointLists(fetch)
        first = asyncio.create_task(lists.items(pods_of("a")))
        while not asked:
            await asyncio.sleep(0)
        stored.extend([pod("a"), pod("b")])
        later = asyncio.gather(*map(lists.items, [pods_of("b"), pods_of("a"), pods_of("c", "other")]))
        await asyncio.sleep(0)
        first_may_end.set()
        return [await first, *await later]

    assert asyncio.run(story()) == [[pod("a")], [pod("b")], [pod("a"), pod("a")], []]
    assert sorted(asked) == [
        ("other", "ray.io/cluster in (c)"),
        ("team", "ray.io/cluster in (a)"),
        ("team", "ray.io/cluster in (a,b)"),
    ]


@pytest.mark.parametrize("odd", ["a" * 64, "a)", "a,b=c", "-a"])
def test_a_selector_that_could_be_refused_or_misread_is_sent_alone(odd):
    async def fetch(query):
        return [{"asked": query.labels}]

    assert asyncio.run(JointLists(fetch).items(pods_of(odd))) == [{"asked": f"ray.io/cluster={odd}"}]


def test_a_failed_read_fails_each_of_its_parts_and_no_later_one():
    failures = [Unreadable("503")]

    async def fetch(query):
        if failures:
            raise failures.pop()
        return [pod("a")]

    async def story():
        lists = JointLists(fetch)
        both = await asyncio.gather(lists.items(pods_of("a")), lists.items(pods_of("b")), return_exceptions=True)
        return [type(outcome) for outcome in both], await lists.items(pods_of("a"))

    assert asyncio.run(story()) == ([Unreadable, Unreadable], [pod("a")])
