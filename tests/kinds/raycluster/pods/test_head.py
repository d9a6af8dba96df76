import pytest

from metaray.api.default_status import NO_GENERATION_OBSERVED
from metaray.kube import labels
from metaray.kube.kinds import POD, SECRET, SERVICE
from tests.manifests import cluster, group, head, names, template
from tests.world import World

REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}


def test_a_lost_head_is_replaced_once_it_is_gone_and_the_workers_stay(world):
    demo = world.apply(cluster(group(2)))
    old, workers = world.head, names(world.workers)
    world.node.ends_pods = False
    world.delete(old)
    assert (world.pods("head"), demo.status.get("state")) == ([], None)
    assert old["metadata"]["name"] in demo.status["reason"]
    world.node.ends_pods = True
    world.run()
    assert (names([world.head]) != names([old]), names(world.workers), demo.status["state"]) == (True, workers, "ready")


@pytest.mark.parametrize(("fields", "heads"), [({}, 1), (REDIS, 0)])
def test_an_overdue_head_is_replaced_unless_it_shares_a_store(world, fields, heads):
    world.apply(cluster(**fields))
    world.node.ends_pods = False
    world.delete(world.head)
    world.run(3600)
    assert len(world.pods("head")) == heads


def test_a_stale_cache_starts_no_second_head_even_when_the_status_is_lost(world):
    demo = world.apply(cluster())
    world.delete(world.head)
    world.loop.frozen[POD.key] = []
    demo.wipe_status()
    world.run(30)
    assert len(world.pods("head")) == 1


def test_pods_of_another_operator_hold_everything_until_they_are_labelled(world):
    marks = {labels.CLUSTER: "demo", labels.GROUP: "headgroup", labels.NODE_TYPE: "head"}
    theirs = world.store.create(POD.new("demo-head-abcde", marks, spec=template()["spec"]))
    demo = world.apply(cluster(upgradeStrategy={"type": "Recreate"}))
    world.run(60)
    assert names(world.all(POD)) == ["demo-head-abcde"]
    assert world.all(SERVICE) == world.all(SECRET) == []
    assert "metaray migrate -n team" in demo.status["reason"]

    uid = demo.object["metadata"]["uid"]
    world.store.edit(theirs, lambda pod: pod["metadata"]["labels"].update({labels.CONTROLLER_UID: uid}))
    world.run(60)
    assert (names(world.all(POD)), demo.status["state"]) == (["demo-head-abcde"], "ready")

    demo.patch(headGroupSpec={"rayStartParams": {"num-cpus": "0"}})
    assert names([world.head]) != ["demo-head-abcde"]


def test_a_provisioned_head_is_not_replaced_where_the_annotation_forbids_it(world):
    demo = world.apply(cluster(metadata={"annotations": {labels.NO_HEAD_RESTART: "true"}}))
    world.delete(world.head)
    assert (world.all(POD), labels.NO_HEAD_RESTART in demo.status["reason"]) == ([], True)


def test_a_head_can_have_a_fixed_name(world):
    world.apply(cluster(headGroupSpec=head(template=template(metadata={"name": "boss"}))))
    world.delete(world.head)
    fixed = World(enableDeterministicHeadPodName=True)
    fixed.apply(cluster())
    assert names([world.head, fixed.head]) == ["boss", "demo-head"]


def test_a_cluster_of_another_manager_is_left_alone_and_can_be_deleted(world):
    demo = world.apply(cluster(group(), managedBy="kueue.x-k8s.io/multikueue"))
    assert (demo.status, world.all(POD), world.all(SERVICE)) == (NO_GENERATION_OBSERVED, [], [])
    demo.delete()
    assert demo.object is None
