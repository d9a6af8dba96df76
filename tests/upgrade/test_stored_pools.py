"""A release's pools keep their spares, their queue and the clusters that they have handed over."""

from metaray.kube import labels
from metaray.kube.kinds import RAY_CLUSTER, RAY_CLUSTER_POOL, RAY_JOB
from tests.manifests import cluster_spec, group, names, pooled_job
from tests.upgrade import stored
from tests.upgrade.worlds import WORLDS, only, stories, uids, upgraded
from tests.world import Handle
from tests.world.store import controller_of


def counts(world):
    status = only(world, RAY_CLUSTER_POOL).status
    return status["ready"], status["inUse"], status["queued"]


@stories("pool/spares")
def test_a_new_job_takes_an_old_spare_and_its_successor_has_a_new_serial(story):
    world = upgraded(story)
    spares = world.all(RAY_CLUSTER)
    run = world.apply(pooled_job())
    world.run(30)
    assert (run.outcome[1], run.status["rayClusterName"] in names(spares), counts(world)) == (
        "RUNNING",
        True,
        (2, 1, 0),
    )
    (new,) = [cluster for cluster in world.all(RAY_CLUSTER) if cluster["metadata"]["uid"] not in uids(spares)]
    serials = [int(cluster["metadata"]["labels"][labels.SERIAL]) for cluster in (*spares, new)]
    assert serials[-1] > max(serials[:-1])


@stories("pool/spares")
def test_a_real_change_still_replaces_the_spares(story):
    world = upgraded(story)
    spares = uids(world.all(RAY_CLUSTER))
    only(world, RAY_CLUSTER_POOL).patch(rayClusterSpec=cluster_spec(group(2)))
    world.run(60)
    assert (uids(world.all(RAY_CLUSTER)) & spares, counts(world), len(world.workers)) == (set(), (2, 0, 0), 4)


@stories("job/running/pooled")
def test_a_cluster_that_was_handed_over_goes_with_its_attempt(story):
    world = upgraded(story)
    run = only(world, RAY_JOB)
    (spare,) = set(names(world.all(RAY_CLUSTER))) - {run.status["rayClusterName"]}
    assert counts(world) == (1, 1, 0)
    run.end_in_ray(then=30)
    assert (names(world.all(RAY_CLUSTER)), counts(world)) == ([spare], (1, 0, 0))


@stories("pool/queue")
def test_the_queue_keeps_its_order_and_its_limit(story):
    world = upgraded(story)
    runs = [Handle(world, (RAY_JOB.key, name)) for name in ("c", "b", "a")]
    assert [entry["name"] for entry in only(world, RAY_CLUSTER_POOL).status["queue"]] == ["b", "a"]
    sizes = set()
    world.after_each_step = lambda: sizes.add(len(world.all(RAY_CLUSTER)))
    for run in runs:
        assert [other.key for other in runs if other.outcome[1] == "RUNNING"] == [run.key]
        run.end_in_ray(then=10)
    assert ([run.outcome[0] for run in runs], max(sizes)) == (["Complete"] * 3, 1)
    assert list(world.node.submissions.values()) == [1, 1]


@stories("under-way/hand-over")
def test_a_hand_over_that_had_begun_ends_with_the_same_cluster(story):
    world = stored.load(WORLDS[story])
    (chosen,) = world.store.all(RAY_CLUSTER, {labels.HOLDER: None})
    assert controller_of(chosen)["kind"] == RAY_CLUSTER_POOL.name
    world.run(30)
    run, cluster = only(world, RAY_JOB), world.store.get(RAY_CLUSTER, chosen["metadata"]["name"])
    assert (run.outcome[1], run.status["rayClusterName"]) == ("RUNNING", chosen["metadata"]["name"])
    assert (uids([cluster]), controller_of(cluster)["kind"]) == (uids([chosen]), RAY_JOB.name)
    assert (counts(world), list(world.node.submissions.values())) == ((1, 1, 0), [1])
