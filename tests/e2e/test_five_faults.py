"""Five faults that KubeRay's users hit. These tests must also pass when Metacontroller's caches lag."""

import time
from datetime import datetime, timedelta

import pytest

from metaray.kube.kinds import CONFIG_MAP, JOB, POD, RAY_CLUSTER, RAY_JOB
from tests.e2e.kube import until
from tests.e2e.light import light_cluster, light_group
from tests.manifests import cluster_spec, head, job, names, template

THEIRS = "example.com/archive"


def test_a_deleted_job_with_a_foreign_finalizer_is_never_written_after_ours_is_gone(kube):
    nodes = kube.call("GET", "/api/v1/nodes")["items"]
    if not any("nvidia.com/gpu" in node["status"].get("allocatable", {}) for node in nodes):
        pytest.skip("no node offers a GPU; start the testbed with TESTBED_GPUS=1")
    kube.create(CONFIG_MAP.new("code", data={"main.py": "import time; print('started'); time.sleep(600)"}))
    pod = template(
        {"volumes": [{"name": "code", "configMap": {"name": "code"}}]},
        volumeMounts=[{"name": "code", "mountPath": "/code"}],
        resources={"limits": {"cpu": "2", "memory": "3Gi", "nvidia.com/gpu": "1"}},
    )
    spec = cluster_spec(headGroupSpec=head(template=pod))
    kube.create(job(metadata={"finalizers": [THEIRS]}, entrypoint="python /code/main.py", rayClusterSpec=spec))
    kube.wait(RAY_JOB, "job", jobStatus="RUNNING")

    deleted = kube.delete(RAY_JOB, "job")
    until(lambda: kube.get(RAY_JOB, "job")["metadata"]["finalizers"] == [THEIRS], "our finalizer to go")
    until(lambda: not kube.list(POD), "the GPU to be free")
    versions = [obj for _, obj in kube.history(RAY_JOB, deleted["metadata"]["resourceVersion"], seconds=5)]
    (released,) = [obj for obj in versions if obj["metadata"]["finalizers"] == [THEIRS]]
    assert not kube.list(RAY_CLUSTER) + kube.list(JOB)

    released["metadata"]["finalizers"] = []
    kube.call("PUT", kube.path(RAY_JOB, "job"), released)  # any write of ours since would make this a conflict
    assert kube.get(RAY_JOB, "job") is None


def test_finished_jobs_are_deleted_after_their_ttl_and_never_sooner(kube, operator):
    operator.start(DELETE_RAYJOB_CR_AFTER_JOB_FINISHES="True")
    fields = {"entrypoint": "echo done", "rayClusterSpec": cluster_spec(), "shutdownAfterJobFinishes": True}
    created = kube.create(job("by-setting", **fields, ttlSecondsAfterFinished=8))
    kube.create(job("opted-out", **fields, deleteAfterJobFinishes=False))
    assert kube.finished("opted-out")["jobStatus"] == "SUCCEEDED"

    until(lambda: not kube.get(RAY_JOB, "by-setting"), "the job to be deleted")
    last = next(obj for kind, obj in kube.history(RAY_JOB, created["metadata"]["resourceVersion"]) if kind == "DELETED")
    kept_for = datetime.fromisoformat(last["metadata"]["deletionTimestamp"]) - datetime.fromisoformat(
        last["status"]["endTime"]
    )
    assert (last["status"]["jobStatus"], kept_for >= timedelta(seconds=8)) == ("SUCCEEDED", True)
    until(lambda: not kube.list(RAY_CLUSTER), "the clusters to go")
    assert names(kube.list(JOB)) == names(kube.list(RAY_JOB)) == ["opted-out"]
    assert operator.log.read_text().count(f"Delete RayJob {kube.namespace}/by-setting") == 1


def test_one_job_can_ask_for_its_own_deletion(kube):
    kube.create(
        job(
            entrypoint="echo done",
            rayClusterSpec=cluster_spec(),
            deleteAfterJobFinishes=True,
            ttlSecondsAfterFinished=4,
        )
    )
    assert kube.finished("job")["jobStatus"] == "SUCCEEDED"
    until(lambda: not kube.list(RAY_JOB) + kube.list(RAY_CLUSTER) + kube.list(JOB), "the job and its children to go")


def test_the_status_follows_every_pod_change_and_is_never_written_at_rest(kube):
    kube.create(light_cluster(light_group(1, {"readinessGates": [{"conditionType": "example.com/open"}]})))
    kube.wait(RAY_CLUSTER, "demo", availableWorkerReplicas=1)
    worker = names(kube.workers())[0]

    def set_gate(value):
        gate = {"status": {"conditions": [{"type": "example.com/open", "status": value}]}}
        kube.call("PATCH", kube.path(POD, worker) + "/status", gate, "application/strategic-merge-patch+json")

    set_gate("True")
    kube.wait(RAY_CLUSTER, "demo", 20, state="ready", readyWorkerReplicas=1)
    set_gate("False")
    until(lambda: "readyWorkerReplicas" not in kube.status(RAY_CLUSTER, "demo"), "the loss in the status", 20)
    set_gate("True")
    kube.wait(RAY_CLUSTER, "demo", 20, readyWorkerReplicas=1)

    at_rest = kube.get(RAY_CLUSTER, "demo")["metadata"]["resourceVersion"]
    for touch in range(3):  # each of these causes a sync
        kube.patch(POD, worker, {"metadata": {"annotations": {"example.com/touch": str(touch)}}})
        time.sleep(1.5)
    assert kube.history(RAY_CLUSTER, at_rest, seconds=4) == []


def test_scaling_from_seven_to_six_deletes_exactly_one_pod_and_creates_none(kube):
    kube.create(light_cluster(light_group(7, {"terminationGracePeriodSeconds": 12})))  # `sleep` ignores SIGTERM
    kube.wait(RAY_CLUSTER, "demo", state="ready", readyWorkerReplicas=7)
    before = names(kube.workers())

    scaled = kube.scale("demo", 6)
    for touch in range(8):  # syncs while the cache still shows seven
        kube.patch(RAY_CLUSTER, "demo", {"metadata": {"annotations": {"example.com/touch": str(touch)}}})
        time.sleep(0.25)
    until(lambda: len(kube.list(POD, "ray.io/node-type=worker")) == 6, "the pod to be gone")

    events = kube.history(POD, scaled["metadata"]["resourceVersion"], seconds=4)
    assert [kind for kind, _ in events if kind != "MODIFIED"] == ["DELETED"]
    assert len({obj["metadata"]["name"] for _, obj in events if "deletionTimestamp" in obj["metadata"]}) == 1
    assert set(names(kube.workers())) < set(before)


def test_workers_start_when_the_stored_object_lacks_every_default(kube):
    crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/rayclusters.ray.io"
    at = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/workerGroupSpecs/items/properties"
    defaults = {"numOfHosts": 1, "minReplicas": 0, "maxReplicas": 2**31 - 1, "priority": 0}

    def edit_crd(operation):
        change = [{"op": operation, "path": f"{at}/{key}/default", "value": value} for key, value in defaults.items()]
        kube.call("PATCH", crd, change, "application/json-patch+json")

    def stored_group(query):
        return kube.create(light_cluster(light_group(2)), query)["spec"]["workerGroupSpecs"][0]

    edit_crd("remove")
    try:
        until(lambda: "numOfHosts" not in stored_group("&dryRun=All"), "the CRD of an older release")
        assert not stored_group("").keys() & defaults.keys()
        kube.wait(RAY_CLUSTER, "demo", state="ready", readyWorkerReplicas=2)
        before = names(kube.pods())
    finally:
        edit_crd("add")
    kube.scale("demo", 3)
    kube.wait(RAY_CLUSTER, "demo", readyWorkerReplicas=3, maxWorkerReplicas=2**31 - 1)
    assert set(before) < set(names(kube.pods()))
