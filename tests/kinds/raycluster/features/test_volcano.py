"""A gang beside Volcano. The verdicts are those that Volcano 1.14 writes."""

import pytest

from metaray.api.base import timestamp
from metaray.kinds.raycluster import room
from metaray.kube import kinds, quantity
from metaray.kube.kinds import CERTIFICATE, JOB, POD, RAY_CLUSTER, VOLCANO_POD_GROUP
from tests.manifests import cluster, cluster_spec, group, job, names, pool, pooled_job, template
from tests.world import World
from tests.world.store import NAMESPACE

QUEUE = {"labels": {"volcano.sh/queue-name": "q"}}
COUNTS = "pod group is not ready, 2 Pending, 2 minAvailable; Pending: 2 Unschedulable"
OWNERS = pytest.mark.parametrize("manifest", [cluster(group(), metadata=QUEUE), job("demo", QUEUE)], ids=["own", "job"])


@pytest.fixture
def world():
    return World(batchScheduler="volcano")


def judge(world, pod, message, reason="Unschedulable"):
    verdict = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    world.node.set_status(pod, conditions=[verdict])


def hold_back(world, phase):
    world.node.set_status(world.one(VOLCANO_POD_GROUP), phase=phase)
    for pod in world.all(POD):
        judge(world, pod, COUNTS)


def tell(world, message):
    event = kinds.EVENT.new(world.one(VOLCANO_POD_GROUP)["metadata"]["uid"], lastTimestamp=timestamp(world.store.now))
    event["metadata"] |= {"uid": "event", "namespace": NAMESPACE}
    world.store.keep(event | {"message": message})


def wait_of(handle):
    waiting = handle.condition("Waiting")
    return waiting["reason"], waiting["message"].rpartition("is not ready. ")[2]


def use_volcano(world):
    world.loop.settings = world.loop.settings.model_copy(update={"batch_scheduler": "volcano"})
    world.outage(0)


@OWNERS
def test_a_gang_that_is_not_admitted_has_the_reason_of_volcanos_event_and_keeps_its_pods(world, manifest):
    world.node.starts_pods = False
    demo = world.apply(manifest)
    hold_back(world, "Pending")
    world.run(6)
    refusal = "Volcano has not admitted PodGroup ray-demo-pg to queue q"
    assert wait_of(demo) == ("Unschedulable", f"{refusal}, and gives no reason. Check that the queue is open")
    tell(world, "queue resource quota insufficient: insufficient cpu")
    world.run(3)
    assert wait_of(demo) == ("Unschedulable", f"{refusal}: queue resource quota insufficient: insufficient cpu")
    assert (world.written("delete", POD), world.writes_during(60)) == ([], [])


def test_the_pod_that_does_not_fit_is_named_rather_than_one_that_waits_for_it(world):
    world.node.starts_pods = False
    demo = world.apply(cluster(group(), metadata=QUEUE))
    (worker,) = world.workers
    hold_back(world, "Inqueue")
    tell(world, "an earlier refusal")
    judge(world, world.head, "It can possibly be assigned to node, once minAvailable is satisfied", "Schedulable")
    judge(world, worker, "0/1 nodes are unavailable: 1 Insufficient cpu.")
    world.run(6)
    assert wait_of(demo) == (
        "Unschedulable",
        "Volcano has no room for all of PodGroup ray-demo-pg, on the nodes or in queue q. "
        f"Pod {worker['metadata']['name']} is not scheduled: 0/1 nodes are unavailable: 1 Insufficient cpu.",
    )


def test_a_verdict_from_before_the_gang_was_whole_is_not_repeated(world):
    world.node.starts_pods = False
    demo = world.apply(cluster(group()))
    hold_back(world, "Inqueue")
    world.run(2)
    assert wait_of(demo) == ("Starting", "Waiting for Volcano to place PodGroup ray-demo-pg")


@OWNERS
def test_a_volcano_that_says_nothing_is_named(world, manifest):
    world.node.starts_pods = False
    demo = world.apply(manifest)
    world.run(20)
    assert wait_of(demo)[0] == "Starting"
    world.run(20)
    silence = f"Volcano has not looked at pod {world.head['metadata']['name']}"
    assert wait_of(demo) == ("Unschedulable", f"{silence}. Check that its scheduler runs, and that queue q exists")


def needs(cpu, **fields):
    return {"name": f"needs-{cpu}", "image": "x", "resources": {"requests": {"cpu": cpu}}, **fields}


@pytest.mark.parametrize(
    ("initial", "cpu"),
    [
        ([needs("3")], "3"),
        ([needs("2", restartPolicy="Always")], "3"),
        ([needs("2", restartPolicy="Always"), needs("4")], "6"),
        ([needs("4"), needs("2", restartPolicy="Always")], "4"),
    ],
)
def test_a_pod_takes_the_room_of_its_largest_stage(initial, cpu):
    assert quantity.texts(room.of_pod({"initContainers": initial, "containers": [needs("1")]})) == {"cpu": cpu}


COLLECTOR = {"image": "c", "env": [{"name": "STORAGE_BACKEND", "value": "gcs"}, {"name": "GCS_BUCKET", "value": "b"}]}
TINY = group(2, minReplicas=2, template=template(resources={"requests": {"cpu": "10m"}}))


@pytest.mark.parametrize(
    "fields",
    [
        {"enableInTreeAutoscaling": True, "historyServerOptions": {"collectorOptions": COLLECTOR}},
        {"enableInTreeAutoscaling": True, "autoscalerOptions": {"resources": {"limits": {"cpu": "3"}}}},
        {"tlsOptions": {"enabled": True}, "headGroupSpec": {"template": TINY["template"]}},
    ],
    ids=["sidecars", "own resources", "init containers"],
)
def test_the_pod_group_reserves_what_the_pods_ask_for(fields):
    world = World(batchScheduler="volcano", workerSidecarContainers=[needs("7m")])
    world.apply(cluster(TINY, **fields))
    for certificate in world.all(CERTIFICATE):
        world.node.set_status(certificate, conditions=[{"type": "Ready", "status": "True"}])
    world.run()
    asked = quantity.total((room.of_pod(pod["spec"]), 1) for pod in world.all(POD))
    assert world.one(VOLCANO_POD_GROUP)["spec"]["minResources"] == quantity.texts(asked)


def test_a_submitter_in_the_head_is_reserved_from_the_start(world):
    world.apply(job(submissionMode="SidecarMode"))
    assert world.one(VOLCANO_POD_GROUP)["spec"]["minResources"]["cpu"] == "1500m"
    assert world.written("update", VOLCANO_POD_GROUP) == []


def test_a_job_whose_cluster_is_suspended_reserves_nothing(world):
    run = world.apply(job(rayClusterSpec=cluster_spec(group(), suspend=True)))
    assert world.all(VOLCANO_POD_GROUP) == []
    world.node.starts_pods = False
    run.patch(rayClusterSpec={"suspend": False})
    assert (names(world.all(VOLCANO_POD_GROUP)), len(world.all(POD))) == (["ray-job-pg"], 2)
    world.store.edit(world.one(RAY_CLUSTER), lambda obj: obj["spec"].update(suspend=True))
    world.run()
    assert (world.all(VOLCANO_POD_GROUP), world.all(POD), world.writes_during(10)) == ([], [], [])


def test_a_spare_keeps_its_pod_group_when_a_job_takes_it(world):
    world.apply(pool(maxClusters=1))
    reserved = world.one(VOLCANO_POD_GROUP)
    run = world.apply(pooled_job())
    assert (run.status["jobStatus"], world.one(VOLCANO_POD_GROUP)) == ("RUNNING", reserved)
    assert "schedulerName" not in world.one(JOB)["spec"]["template"]["spec"]


def test_a_spare_that_waits_for_volcano_keeps_its_place(world):
    world.node.starts_pods = False
    world.apply(pool())
    hold_back(world, "Pending")
    world.run(1000)
    assert world.written("delete", RAY_CLUSTER) == []


def test_a_cluster_that_is_older_than_the_setting_is_no_gang_until_all_its_pods_are_new():
    world = World()
    demo = world.apply(cluster(group(2)))
    use_volcano(world)
    world.delete(world.workers[0])
    assert [pod["spec"].get("schedulerName") for pod in world.all(POD)] == [None] * 3
    assert world.all(VOLCANO_POD_GROUP) == []
    assert [event["type"] for event in world.all(kinds.EVENT) if event["reason"] == "NotAGang"] == ["Warning"]
    demo.patch(suspend=True)
    demo.patch(suspend=False)
    assert [pod["spec"]["schedulerName"] for pod in world.all(POD)] == ["volcano"] * 3
    assert world.one(VOLCANO_POD_GROUP)["spec"]["minMember"] == 3


def test_the_submitter_of_such_a_cluster_does_not_wait_for_a_gang():
    world = World()
    world.node.starts_pods = False
    world.apply(job())
    use_volcano(world)
    world.node.starts_pods = True
    world.run()
    assert "schedulerName" not in world.one(JOB)["spec"]["template"]["spec"]


def test_workers_with_the_name_of_the_heads_group_get_no_subgroups(world):
    world.apply(cluster(group(2, name="headgroup")))
    spec = world.one(VOLCANO_POD_GROUP)["spec"]
    assert (spec["minMember"], "subGroupPolicy" in spec) == (3, False)
