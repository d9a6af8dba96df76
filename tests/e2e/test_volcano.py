"""Gangs under the real Volcano, with its default configuration and its webhooks."""

import subprocess
import time

import pytest

from metaray.kube.kinds import EVENT, POD, RAY_CLUSTER, RAY_CLUSTER_POOL, RAY_JOB, VOLCANO_POD_GROUP, Kind
from tests.e2e.kube import until
from tests.e2e.light import light_cluster, light_group
from tests.manifests import cluster_spec, group, job, names, pool, pooled_job

QUEUE = Kind("scheduling.volcano.sh/v1beta1", "Queue", "queues")
QUEUES = f"/apis/{QUEUE.api_version}/queues"
HELD = {"submissionMode": "InteractiveMode"}
FULL = "queue resource quota insufficient: insufficient cpu"


@pytest.fixture(scope="module", autouse=True)
def volcano(running_operator):
    if subprocess.run(["kubectl", "get", "--raw", QUEUES], capture_output=True).returncode:
        pytest.skip("Volcano is not installed")
    if not running_operator:
        pytest.skip("the tests change a setting, and E2E_INSTALLED says that the operator is not ours to restart")
    running_operator.start(BATCH_SCHEDULER="volcano")
    yield
    running_operator.start()


class Queue:
    def __init__(self, kube):
        self.kube, self.path = kube, f"{QUEUES}/{kube.namespace}"
        self.member = {"labels": {"volcano.sh/queue-name": kube.namespace}}

    def open(self, cpu):
        self.kube.call("POST", QUEUES, QUEUE.new(self.kube.namespace, spec={"capability": {"cpu": cpu}}))
        until(lambda: self.kube.call("GET", self.path).get("status", {}).get("state") == "Open", "the queue", 20)

    def resize(self, cpu):
        self.kube.call("PATCH", self.path, {"spec": {"capability": {"cpu": cpu}}}, "application/merge-patch+json")


@pytest.fixture
def queue(kube):
    own = Queue(kube)
    yield own
    kube.kubectl("delete", "rayjobs,rayclusterpools,rayclusters", "--all")
    kube.call("DELETE", f"{kube.path(POD)}?gracePeriodSeconds=1")
    until(lambda: kube.http.delete(own.path).status_code in (200, 404), "the queue to go", 60)


def bound(kube):
    return names(pod for pod in kube.pods() if pod["spec"].get("nodeName"))


def says(kube, kind, name, words):
    until(lambda: words in kube.waiting(kind, name, "Unschedulable", 30), words, 30)


def is_at_rest(kube, *kinds):
    def versions():
        return {obj["metadata"]["uid"]: obj["metadata"]["resourceVersion"] for k in kinds for obj in kube.list(k)}

    before = versions()
    time.sleep(4)
    return versions() == before


def test_a_cluster_waits_whole_for_its_queue_and_then_scales_and_gives_its_room_back(kube, queue, metaray):
    queue.open("1")
    kube.create(light_cluster(light_group(2), metadata=queue.member))
    says(kube, RAY_CLUSTER, "demo", FULL)
    assert FULL in " ".join(metaray("why", "cluster/demo")[1].split())
    assert is_at_rest(kube, RAY_CLUSTER, POD, VOLCANO_POD_GROUP)
    waiting = names(kube.pods())
    assert (len(waiting), bound(kube)) == (3, [])

    queue.resize("2")
    kube.wait(RAY_CLUSTER, "demo", 60, state="ready")
    assert bound(kube) == waiting
    until(lambda: is_at_rest(kube, RAY_CLUSTER, VOLCANO_POD_GROUP), "the writes to end", 12)

    kube.scale("demo", 4)
    says(kube, RAY_CLUSTER, "demo", f"in queue {kube.namespace}")
    assert bound(kube) == waiting
    kube.scale("demo", 3)
    kube.wait(RAY_CLUSTER, "demo", 60, readyWorkerReplicas=3)

    kube.create(light_cluster(name="next", metadata=queue.member))
    says(kube, RAY_CLUSTER, "next", FULL)
    kube.patch(RAY_CLUSTER, "demo", {"spec": {"suspend": True}})
    kube.wait(RAY_CLUSTER, "next", 60, state="ready")
    kube.wait(RAY_CLUSTER, "demo", 60, state="suspended")
    until(lambda: names(kube.list(VOLCANO_POD_GROUP)) == ["ray-next-pg"], "the PodGroup to go", 10)
    kube.scale("demo", 1)
    kube.patch(RAY_CLUSTER, "demo", {"spec": {"suspend": False}})
    kube.wait(RAY_CLUSTER, "demo", 60, state="ready")


def test_a_gang_that_lacks_nodes_binds_no_pod_and_starts_once_there_is_one(kube):
    label = f"metaray.io/{kube.namespace}"
    picky = light_cluster(light_group(2, {"nodeSelector": {label: "yes"}}))
    kube.create(picky)
    kube.create(job(rayClusterSpec=picky["spec"], **HELD))
    huge = light_cluster(light_group(1), name="huge")
    huge["spec"]["workerGroupSpecs"][0]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "100k"}}
    kube.create(huge)
    says(kube, RAY_CLUSTER, "huge", "resource in cluster is overused: overused cpu")
    kube.delete(RAY_CLUSTER, "huge")
    for kind, name in ((RAY_CLUSTER, "demo"), (RAY_JOB, "job")):
        says(kube, kind, name, "didn't match Pod's node affinity/selector")
    until(lambda: len(kube.pods()) == 6, "the pods of the huge cluster to go", 20)
    waiting = names(kube.pods())
    assert is_at_rest(kube, RAY_CLUSTER, RAY_JOB)
    assert bound(kube) == []

    kube.kubectl("label", "nodes", "--all", f"{label}=yes")
    try:
        kube.wait(RAY_CLUSTER, "demo", 60, state="ready")
        kube.wait(RAY_JOB, "job", 60, jobDeploymentStatus="Waiting")
    finally:
        kube.kubectl("label", "nodes", "--all", f"{label}-")
    assert bound(kube) == waiting


def test_a_job_waits_for_room_for_its_submitter_too_and_holds_none_once_it_has_ended(kube, queue, metaray):
    queue.open("1")
    spec = {"rayClusterSpec": cluster_spec(group()), "shutdownAfterJobFinishes": True}
    kube.create(job(metadata=queue.member, entrypoint="echo ran", **spec))
    says(kube, RAY_JOB, "job", FULL)
    assert FULL in " ".join(metaray("why", "job/job")[1].split())
    assert (len(kube.pods()), bound(kube)) == (2, [])
    kube.patch(RAY_JOB, "job", {"spec": {"suspend": True}})
    kube.wait(RAY_JOB, "job", 30, jobDeploymentStatus="Suspended")
    assert kube.list(VOLCANO_POD_GROUP) == []

    queue.resize("1500m")
    kube.patch(RAY_JOB, "job", {"spec": {"suspend": False}})
    assert kube.finished("job")["jobStatus"] == "SUCCEEDED"
    assert [pod["spec"]["schedulerName"] for pod in kube.pods("job-name=job")] == ["volcano"]
    until(lambda: not kube.list(VOLCANO_POD_GROUP), "the PodGroup to go", 30)
    kube.create(light_cluster(light_group(2), metadata=queue.member))
    kube.wait(RAY_CLUSTER, "demo", 90, state="ready")
    assert [event["message"] for event in kube.list(EVENT) if event["reason"] == "SyncError"] == []


def test_a_spare_keeps_its_room_while_a_job_has_it(kube, queue):
    queue.open("1")
    manifest = pool(rayClusterSpec=light_cluster(light_group(1))["spec"])
    manifest["metadata"] |= queue.member
    kube.create(manifest)
    kube.wait(RAY_CLUSTER_POOL, "small", 60, ready=1)
    spare, (reserved,) = bound(kube), kube.list(VOLCANO_POD_GROUP)
    kube.create(pooled_job(**HELD))
    kube.wait(RAY_JOB, "job", 30, jobDeploymentStatus="Waiting")
    says(kube, RAY_CLUSTER_POOL, "small", FULL)
    kept = kube.get(VOLCANO_POD_GROUP, reserved["metadata"]["name"])
    assert (bound(kube), kept["metadata"]["uid"]) == (spare, reserved["metadata"]["uid"])
    kube.delete(RAY_JOB, "job")
    kube.wait(RAY_CLUSTER_POOL, "small", 60, ready=1)


def test_a_queue_that_does_not_exist_is_named_and_the_autoscaler_counts(kube, queue):
    manifest = light_cluster(light_group(0), metadata=queue.member, enableInTreeAutoscaling=True)
    kube.create(manifest)
    assert f'"{kube.namespace}" not found' in kube.waiting(RAY_CLUSTER, "demo", "ChildForbidden", 30)
    assert kube.pods() == []
    queue.open("700m")  # enough for the head's own container
    says(kube, RAY_CLUSTER, "demo", FULL)


def test_a_cluster_that_is_older_than_the_setting_keeps_its_pods_and_gets_new_ones(kube, running_operator):
    running_operator.start()
    kube.create(light_cluster(light_group(1)))
    kube.wait(RAY_CLUSTER, "demo", 60, state="ready")
    before = bound(kube)
    running_operator.start(BATCH_SCHEDULER="volcano")
    kube.scale("demo", 2)
    kube.wait(RAY_CLUSTER, "demo", 60, readyWorkerReplicas=2)
    assert (set(before) < set(bound(kube)), kube.list(VOLCANO_POD_GROUP)) == (True, [])
