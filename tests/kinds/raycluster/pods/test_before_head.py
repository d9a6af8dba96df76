import pytest

from metaray.kinds.raycluster.pods.before_head import MOST_WORKERS
from metaray.kube import labels
from metaray.kube.kinds import POD, RAY_CLUSTER, RESOURCE_QUOTA
from tests.manifests import cluster, group, names
from tests.world import Handle, World
from tests.world.store import key_of

SCHEDULED = [{"type": "PodScheduled", "status": "True"}]
NO_NODE = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient cpu"}]


def first_answer(world, manifest):
    world.node.starts_pods = False
    handle = Handle(world, key_of(world.store.create(manifest)))
    world.loop.step()
    return handle


def test_a_small_cluster_costs_two_status_writes(world):
    demo = world.apply(cluster(group(3)))
    assert (demo.status["state"], len(world.written("status", RAY_CLUSTER))) == ("ready", 2)
    assert world.written("finalizer", RAY_CLUSTER) == []


@pytest.mark.parametrize("reason", ["a quota", "many workers", "a gang"])
def test_workers_wait_for_the_head_where_they_could_take_its_room(reason):
    world = World(batchScheduler="yunikorn") if reason == "a gang" else World()
    if reason == "a quota":
        world.store.create(RESOURCE_QUOTA.new("limits"))
    first_answer(world, cluster(group(MOST_WORKERS + 1 if reason == "many workers" else 2)))
    assert world.workers == []
    world.run()
    assert world.workers


def test_six_clusters_with_room_for_six_pods_all_get_heads(world):
    world.store.create(RESOURCE_QUOTA.new("limits"))
    world.store.pod_quota = 6
    for name in "abcdef":
        world.store.create(cluster(group(3), name=name))
    world.run(30)
    assert (len(world.pods("head")), world.workers) == (6, [])


def test_workers_that_took_the_heads_node_give_way_once(world):
    first_answer(world, cluster(group(2)))
    early, world.node.ends_pods = names(world.workers), False
    world.node.set_status(world.head, conditions=NO_NODE)
    world.node.set_status(world.workers[0], conditions=SCHEDULED)
    world.run(5)
    assert (len(early), world.workers) == (2, [])

    world.node.ends_pods = True
    world.run(5)
    later = names(world.workers)
    for worker in world.workers:
        world.node.set_status(worker, conditions=SCHEDULED)
    world.run(60)
    assert (len(later), names(world.workers), set(early) & set(later)) == (2, later, set())
    assert world.store.all(POD, {labels.BEFORE_HEAD: None}) == []


def test_workers_that_wait_for_a_node_as_the_head_does_stay(world):
    first_answer(world, cluster(group(2)))
    for pod in world.all(POD):
        world.node.set_status(pod, conditions=NO_NODE)
    world.run(60)
    assert (len(world.workers), world.written("delete", POD)) == (2, [])


def test_workers_stay_when_a_later_head_finds_no_node(world):
    world.apply(cluster(group(2)))
    before, world.node.starts_pods = names(world.workers), False
    world.delete(world.head)
    world.node.set_status(world.head, conditions=NO_NODE)
    world.run(60)
    assert names(world.workers) == before
