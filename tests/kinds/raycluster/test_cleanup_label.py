import pytest

from metaray.install import controllers
from metaray.kube import labels
from metaray.kube.kinds import POD, RAY_CLUSTER
from metaray.reconcile.lifecycle import OUR_FINALIZER
from tests.manifests import cluster, group, names

FINALIZER = OUR_FINALIZER + controllers.name_of(RAY_CLUSTER)
REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}
IDLE = {
    "enableInTreeAutoscaling": True,
    "autoscalerOptions": {"version": "v2"},
    "idleTerminationOptions": {"timeoutSeconds": 60, "policy": "Delete"},
}


def finalizers(handle):
    return handle.object["metadata"].get("finalizers", [])


def test_a_cluster_with_nothing_to_clean_up_is_deleted_without_the_operator(world):
    demo = world.apply(cluster(group(1)))
    world.store.delete(demo.object)
    assert demo.object is None


@pytest.mark.parametrize("fields", [REDIS, IDLE])
def test_a_cluster_with_something_to_clean_up_has_its_finalizer_before_its_first_pod(world, fields):
    world.loop.stalled = ["/raycluster/label"]
    demo = world.apply(cluster(group(1), **fields))
    world.run(5)
    assert world.all(POD) == []

    world.loop.stalled = ()
    world.run(5)
    verbs = [(verb, kind) for verb, kind, _ in world.store.writes]
    assert verbs.index(("finalizer", RAY_CLUSTER.key)) < verbs.index(("create", POD.key))
    assert (finalizers(demo), demo.status["state"]) == ([FINALIZER], "ready")


def test_the_finalizer_follows_an_edit_and_stays_while_the_spec_cannot_be_read(world):
    demo = world.apply(cluster(group(1)))
    demo.patch(**REDIS)
    assert finalizers(demo) == [FINALIZER]
    demo.patch(rayVersion=["no", "text"])
    assert finalizers(demo) == [FINALIZER]
    demo.patch(gcsFaultToleranceOptions=None, rayVersion="2.61.0")
    assert (finalizers(demo), labels.NEEDS_CLEANUP in demo.object["metadata"]["labels"]) == ([], False)


@pytest.mark.parametrize(("fields", "kept"), [({}, []), (REDIS, [FINALIZER])])
def test_a_stored_finalizer_is_released_only_where_it_is_not_needed(world, fields, kept):
    demo = world.apply(cluster(group(1), **fields))
    pods, world.loop.stalled = names(world.all(POD)), ["/raycluster/label"]
    demo.change(lambda obj: obj["metadata"].update(finalizers=[FINALIZER], labels={}))
    world.run(10)
    assert (finalizers(demo), names(world.all(POD))) == (kept, pods)


def test_a_deleted_cluster_with_a_stored_finalizer_goes(world):
    demo = world.apply(cluster(group(1)))
    world.store.edit(demo.object, lambda obj: obj["metadata"].update(finalizers=[FINALIZER]))
    demo.delete()
    assert demo.object is None
