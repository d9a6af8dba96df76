import pytest

from metaray.kinds.raycluster.pods import workers
from metaray.kinds.raycluster.pods.workers import BATCH
from metaray.kube import labels
from metaray.kube.kinds import POD, SERVICE
from tests.manifests import cluster, group, names, template
from tests.world import World

UNREADY = [{"type": "Ready", "status": "False"}]


def label_values(pods, key):
    return sorted(pod["metadata"]["labels"][key] for pod in pods)


@pytest.mark.parametrize(("replicas", "expected"), [(-1, 2), (3, 3), (9, 4)])
def test_replicas_are_held_between_the_bounds(world, replicas, expected):
    demo = world.apply(cluster(group(replicas, minReplicas=2, maxReplicas=4)))
    assert len(world.workers) == demo.status["desiredWorkerReplicas"] == expected


def test_scaling_down_takes_the_pending_then_the_unready_then_the_newest(world):
    demo = world.apply(cluster(group(3)))
    pending, unready, oldest = world.workers
    world.run(5)
    demo.patch_group(replicas=4)
    newest = world.workers[-1]
    world.node.starts_pods = False
    world.node.set_status(pending, phase="Pending", conditions=[])
    world.node.set_status(unready, conditions=UNREADY)
    for replicas in (3, 2, 1):
        demo.patch_group(replicas=replicas)
    assert world.written("delete", POD) == [pod["metadata"]["name"] for pod in (pending, unready, newest)]
    assert names(world.workers) == names([oldest])


def test_a_named_worker_goes_and_is_replaced_unless_replicas_falls(world):
    demo = world.apply(cluster(group(3), group(1, "other")))
    first, second, *_ = (pod["metadata"]["name"] for pod in world.store.all(POD, {labels.GROUP: "small"}))
    foreign = names(world.store.all(POD, {labels.GROUP: "other"})) + names([world.head])

    demo.patch_group(scaleStrategy={"workersToDelete": [first, "unknown", *foreign]})
    assert (world.written("delete", POD), len(world.workers)) == ([first], 4)
    demo.patch_group(replicas=2, scaleStrategy={"workersToDelete": [first, second]})
    assert (world.written("delete", POD), len(world.workers)) == ([first, second], 3)


@pytest.mark.parametrize(("settings", "left"), [({}, 3), ({"enableRandomPodDelete": True}, 1)])
def test_with_the_autoscaler_only_named_workers_are_removed(settings, left):
    world = World(**settings)
    world.apply(cluster(group(3), enableInTreeAutoscaling=True)).patch_group(replicas=1)
    assert len(world.workers) == left


@pytest.mark.parametrize(
    ("restart_policy", "status", "is_replaced"),
    [
        ("Always", {"phase": "Failed"}, True),
        ("Always", {"phase": "Succeeded"}, True),
        ("Never", {"containerStatuses": [{"name": "ray", "state": {"terminated": {"exitCode": 1}}}]}, True),
        ("Never", {"containerStatuses": [{"name": "sidecar", "state": {"terminated": {"exitCode": 1}}}]}, False),
        ("Always", {"containerStatuses": [{"name": "ray", "state": {"terminated": {"exitCode": 1}}}]}, False),
        ("Always", {"conditions": UNREADY}, False),
    ],
)
def test_a_worker_is_replaced_only_when_ray_will_not_return_in_it(world, restart_policy, status, is_replaced):
    world.apply(cluster(group(1, template=template({"restartPolicy": restart_policy}))))
    (old,) = world.workers
    world.node.set_status(old, **status)
    world.run()
    assert (names(world.workers) != names([old]), len(world.workers)) == (is_replaced, 1)


def test_a_terminating_worker_is_replaced_at_once_under_a_new_name_and_its_old_index(world):
    world.apply(cluster(group(3)))
    world.node.ends_pods = False
    for _ in range(5):
        world.delete(world.workers[1])
        assert label_values(world.workers, labels.REPLICA_INDEX) == ["0", "1", "2"]
    created = world.written("create", POD)
    assert len(set(created)) == len(created) == 9


def test_a_stale_cache_makes_no_pod_twice_and_no_index_twice(world):
    demo = world.apply(cluster(group(2)))
    first = world.workers[0]
    world.lag(POD)
    demo.patch_group(replicas=4)
    world.store.delete(first)
    world.loop.frozen[POD.key] = [
        pod for pod in world.loop.frozen[POD.key] if pod["metadata"]["uid"] != first["metadata"]["uid"]
    ]
    world.run(30)
    world.catch_up()
    assert label_values(world.workers, labels.REPLICA_INDEX) == ["0", "1", "2", "3"]
    assert len(world.written("create", POD)) == 6


def test_a_wiped_status_costs_no_pod(world):
    demo = world.apply(cluster(group(3)))
    world.delete(world.workers[0])
    before = names(world.all(POD))
    demo.wipe_status()
    assert (names(world.all(POD)), demo.status["state"]) == (before, "ready")


def test_a_removed_or_suspended_group_loses_its_pods(world):
    demo = world.apply(cluster(group(1, "a"), group(1, "b"), group(1, "c")))
    demo.patch(workerGroupSpecs=[group(1, "a", suspend=True), group(1, "c")])
    assert (label_values(world.workers, labels.GROUP), demo.status["state"]) == (["c"], "ready")


def test_a_large_group_is_created_in_batches(world):
    demo = world.apply(cluster(group(0)))
    world.lag(POD)
    demo.patch_group(replicas=BATCH + 5)
    assert len(world.workers) == BATCH
    world.catch_up()
    assert demo.status["readyWorkerReplicas"] == BATCH + 5


def test_the_batches_grow_with_the_group(world, monkeypatch):
    monkeypatch.setattr(workers, "BATCH", 4)
    demo = world.apply(cluster(group(20)))
    world.lag(POD)
    demo.patch_group(replicas=50)
    assert len(world.workers) == 30


@pytest.mark.parametrize(("workers", "seconds"), [(3, 2), (400, 4)])
def test_a_large_cluster_is_checked_again_later_than_a_small_one(world, workers, seconds):
    demo = world.apply(cluster(group(workers)))
    world.loop.wakes.clear()
    world.lag(POD)
    asked = world.store.now
    demo.patch_group(replicas=workers + 1)
    assert [round((moment - asked).total_seconds()) for moment in world.loop.wakes.values()] == [seconds]


def test_long_and_odd_names_give_valid_distinct_pod_names(world):
    world.apply(cluster(group(2, "GPU_Group.1"), group(2, "GPU_Group.2"), group(1, "headgroup"), name="c" * 53))
    assert len(set(names(world.all(POD)))) == 6
    assert all(len(name) <= 63 and name == name.lower() and "_" not in name for name in names(world.all(POD)))


def test_a_replica_of_several_hosts_is_labelled_and_has_a_headless_service(world):
    world.apply(cluster(group(2, numOfHosts=2)))
    assert (
        label_values(world.workers, labels.HOST_INDEX)
        == label_values(world.workers, labels.REPLICA_INDEX)
        == list("0011")
    )
    assert len(set(label_values(world.workers, labels.REPLICA_NAME))) == 2
    assert world.store.get(SERVICE, "demo-headless")["spec"]["clusterIP"] == "None"


def test_a_replica_that_loses_a_host_is_replaced_whole_once_its_pods_are_gone_or_overdue(world):
    world.apply(cluster(group(2, numOfHosts=3)))
    broken = world.store.all(POD, {labels.REPLICA_INDEX: "1"})
    world.node.ends_pods = False
    world.delete(broken[0])
    world.run(30)
    assert (sorted(world.written("delete", POD)), len(world.workers)) == (names(broken), 3)
    world.run(10)
    assert label_values(world.workers, labels.REPLICA_INDEX) == list("000111")


def test_a_replica_that_is_partly_seen_is_completed_not_replaced(world):
    demo = world.apply(cluster(group(0, numOfHosts=3)))
    world.lag(POD)
    demo.patch_group(replicas=1)
    world.loop.frozen[POD.key] = [world.head, world.workers[0]]
    world.run(10)
    world.catch_up()
    assert (world.written("delete", POD), len(world.workers)) == ([], 3)


def test_no_hosts_gives_no_pods_and_a_condition_that_says_so(world):
    demo = world.apply(cluster(group(2, numOfHosts=0)))
    assert world.workers == []
    assert "small" in demo.condition("GroupWithoutHosts")["message"]
