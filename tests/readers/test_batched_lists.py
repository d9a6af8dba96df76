import asyncio

from metaray.decision.facts import List
from metaray.kube.kinds import POD
from metaray.readers.batched_lists import BatchedLists
from tests.manifests import names


class Etcd:
    """Answers a list with the pods of the moment when it began, once `gate` opens."""

    def __init__(self):
        self.pods, self.asked, self.gate = [], [], asyncio.Event()
        self.sharing = BatchedLists(self.fetch)

    async def fetch(self, query):
        self.asked.append(query.labels)
        pods = list(self.pods)
        await self.gate.wait()
        if "broken" in query.labels:
            raise OSError
        return pods

    async def ask(self, labels):
        task = asyncio.create_task(self.sharing.items(List(POD, "team", labels)))
        for _ in range(3):
            await asyncio.sleep(0)
        return task


def test_questions_behind_a_running_list_share_the_next_and_never_get_the_older_answer():
    async def story():
        etcd = Etcd()
        first = await etcd.ask("cluster=a,type=head")
        etcd.pods += [POD.new(c + t, {"cluster": c, "type": t}) for c in "ab" for t in ("head", "worker")]
        later = [await etcd.ask(labels) for labels in ("cluster=a,type=head", "cluster=b,type=worker")]
        etcd.gate.set()
        assert [names(await task) for task in (first, *later)] == [[], ["ahead"], ["bworker"]]
        assert etcd.asked == ["cluster=a,type=head", "cluster in (a,b),type in (head,worker)"]

    asyncio.run(story())


def test_a_failed_list_an_abandoned_question_and_a_bad_value_harm_no_other():
    async def story():
        etcd = Etcd()
        etcd.pods.append(POD.new("head", {"cluster": "a"}))
        tasks = [await etcd.ask(f"cluster={name}") for name in ("broken", "gone", "a", "broken)")]
        tasks[1].cancel()
        etcd.gate.set()
        ends = await asyncio.gather(*tasks, return_exceptions=True)
        assert [type(end) for end in ends] == [OSError, asyncio.CancelledError, list, OSError]
        assert (names(ends[2]), etcd.asked[1:]) == (["head"], ["cluster=broken)", "cluster in (a,gone)"])

    asyncio.run(story())
