import pytest

from metaray.kube import labels
from metaray.kube.kinds import JOB, POD
from tests.manifests import cluster, env_of, group
from tests.world import World

REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379", "redisPassword": {"value": "two words"}}}


def test_a_cluster_with_nothing_to_clean_goes_at_once(world):
    demo = world.apply(cluster(group()))
    world.node.ends_pods = False
    demo.delete()
    assert (demo.object, world.workers) == (None, [])


def test_a_fault_tolerant_head_gets_redis_and_workers_wait_longer_for_it(world):
    demo = world.apply(cluster(group(), **REDIS))
    ray = world.head["spec"]["containers"][0]
    assert '--redis-password="$REDIS_PASSWORD"' in ray["args"][0]
    assert env_of(ray)["RAY_external_storage_namespace"] == demo.object["metadata"]["uid"]
    assert env_of(world.workers[0]["spec"]["containers"][0])["RAY_gcs_rpc_server_reconnect_timeout_s"] == "600"


@pytest.mark.parametrize("end", ["Complete", "Failed"])
def test_redis_is_cleaned_after_the_head_is_gone(world, end):
    demo = world.apply(cluster(group(), **REDIS))
    world.node.ends_pods = False
    demo.delete()
    assert (world.all(JOB), "Waiting for the head" in demo.status["reason"]) == ([], True)
    world.node.ends_pods = True
    world.run()
    pod = world.one(JOB)["spec"]["template"]
    assert env_of(pod["spec"]["containers"][0])["REDIS_PASSWORD"] == "two words"
    assert (labels.CLUSTER in pod["metadata"]["labels"], bool(demo.object)) == (False, True)
    world.node.end_helper(world.one(JOB), end)
    world.run()
    assert demo.object is None


@pytest.mark.parametrize(("annotations", "seconds"), [({}, 300), ({"ray.io/gcs-ft-deletion-timeout": "40"}, 40)])
def test_a_cleanup_that_hangs_is_given_up(world, annotations, seconds):
    demo = world.apply(cluster(metadata={"annotations": annotations}, **REDIS))
    demo.delete()
    world.run(seconds - 2)
    assert demo.object
    world.run(2)
    assert demo.object is None


def test_redis_is_left_alone_under_an_orphaned_head_and_when_the_setting_says_so(world):
    off = World(enableGcsFtRedisCleanup=False)
    off.apply(cluster(**REDIS)).delete()
    demo = world.apply(cluster(**REDIS))
    world.store.delete(demo.object)
    world.store.edit(world.head, lambda pod: pod["metadata"].pop("ownerReferences"))
    world.run()
    assert (demo.object, len(world.all(POD))) == (None, 1)
    assert world.written("create", JOB) == off.written("create", JOB) == []
