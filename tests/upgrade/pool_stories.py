"""What users have done under a release that has pools, records of attempts and `failurePolicy`."""

from metaray.kube import kinds
from tests.manifests import cluster_spec, group, job, pool, pooled_job
from tests.upgrade.stories import apply, at_rest
from tests.world import World
from tests.world.endings import exits, is_evicted, traceback

IGNORING = {"rules": [{"action": "Ignore", "onCauses": ["Disrupted"]}]}


def _spares(world, manifest):
    """One spare has been replaced, so the serials have a gap."""
    apply(world, manifest)
    world.delete(world.all(kinds.RAY_CLUSTER)[0])


def _handed_over(world, manifest):
    apply(world, pool(rayClusterSpec=cluster_spec(group())))
    return apply(world, manifest)


def _retried_in_a_pool(world, manifest):
    exits(_handed_over(world, manifest), 3, traceback("ValueError: first"))


def _queue(world, manifest):
    """The oldest job runs, and the order of the others is not that of their names."""
    apply(world, manifest)
    for name in ("c", "b", "a"):
        apply(world, pooled_job(name))


def _after_two_failures(world, manifest):
    """One was a disruption, which does not count."""
    run = apply(world, manifest)
    is_evicted(world, world.head)
    world.run(30)
    exits(run, 3, traceback("ValueError: second"))


def _failed_for_good(world, manifest):
    run = apply(world, manifest)
    for error in ("ValueError: first", "ValueError: second"):
        exits(run, 3, traceback(error), then=30)


def _between_retries(world):
    """Five attempts have failed, and the sixth is due 40 s after the last."""
    run = apply(world, job(backoffLimit=5, failurePolicy=IGNORING))
    for number in range(1, 6):
        while run.outcome[:2] != ("Running", "RUNNING"):
            world.run(1)
        exits(run, 3, traceback(f"ValueError: {number}"))
    assert run.status["cause"] == "RetryBackOff"


def _mid_hand_over(world):
    """The pool has chosen the job's cluster, and still owns it."""
    apply(world, pool())
    world.loop.stalled = ("/raycluster/hand-over",)
    world.apply(pooled_job())


_AT_REST = {
    "pool/spares": (_spares, pool(spare=2, rayClusterSpec=cluster_spec(group()))),
    "pool/queue": (_queue, pool(spare=0, maxClusters=1)),
    "job/running/pooled": (_handed_over, pooled_job()),
    "job/running/pooled-retried": (_retried_in_a_pool, pooled_job(backoffLimit=1)),
    "job/running/after-two-failures": (_after_two_failures, job(backoffLimit=1, failurePolicy=IGNORING)),
    "job/finished/failed-twice": (_failed_for_good, job(backoffLimit=1)),
}
_UNDER_WAY = {"under-way/between-retries": _between_retries, "under-way/hand-over": _mid_hand_over}


def worlds():
    """Each story's name with its world. Those under `under-way/` have stopped in the middle of a change."""
    yield from at_rest(_AT_REST)
    for name, story in _UNDER_WAY.items():
        world = World()
        story(world)
        yield name, world
