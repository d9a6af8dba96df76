"""Looking inside running jobs, and ending one that hangs. They share one cluster, whose GPU has no device."""

import json
import shlex

from metaray.kube import labels
from metaray.kube.kinds import RAY_JOB
from tests.e2e.kube import until
from tests.manifests import cluster, job, template

SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}, "submissionMode": "HTTPMode"}
DEADLOCK = """
import ray, time

@ray.remote(num_cpus=0, num_gpus=1)
class Lock:
    def acquire(self):
        time.sleep(3600)

ray.get([ray.remote(lambda: 1).remote() for _ in range(3)])
lock = Lock.remote()
print("waiting for the lock")
ray.get(lock.acquire.remote())
"""
ONLY_RAY_SPEAKS = """
import ray, time
from ray._private.utils import publish_error_to_driver

ray.init()
worker = ray._private.worker.global_worker
while True:
    publish_error_to_driver("test", "The disk is over 95% full", worker.gcs_client, worker.current_job_id)
    time.sleep(1)
"""
KEEPS_PRINTING = {
    "bar": r"while printf '\r50%%'; do sleep 1; done",
    "same-line": "python -c \"import time\nwhile True: print('alive'); time.sleep(1)\"",
}


def python(code):
    return f"python -c {shlex.quote(code)}"


def test_a_deadlock_is_shown_and_ended_while_jobs_that_print_go_on(kube, metaray):
    head = {"rayStartParams": {"num-gpus": "1"}, "template": template({"terminationGracePeriodSeconds": 1})}
    kube.create(cluster(headGroupSpec=head))
    kube.create(job("deadlock", entrypoint=python(DEADLOCK), **SHARED))
    for name, entrypoint in KEEPS_PRINTING.items():
        kube.create(job(name, entrypoint=entrypoint, noOutputTimeoutSeconds=10, **SHARED))

    def activity(name):
        return json.loads(metaray("why", f"rayjob/{name}", "-o", "json")[1])["activity"]

    def running_tasks():
        return [task["name"] for task in activity("deadlock")["oldestRunningTasks"].get("items", [])]

    kube.wait(RAY_JOB, "deadlock", jobStatus="RUNNING")
    until(lambda: running_tasks() == ["Lock.acquire"], "the deadlock", 90)
    kube.create(job("noisy", entrypoint=python(ONLY_RAY_SPEAKS), noOutputTimeoutSeconds=25, **SHARED))
    found = activity("deadlock")
    print(found, metaray("why", "rayjob/deadlock")[1], metaray("why", "rayjob/bar")[1])
    assert found["tasks"] == {"byState": {"FINISHED": 4, "RUNNING": 1}, "isPartial": False}
    assert found["actors"] == {"byState": {"ALIVE": 1}, "isPartial": False}
    (node,) = found["nodes"]["items"]
    assert (node["gpus"], node["gpuPercents"], node["cpuPercent"] >= 0) == (1, [], True)
    assert 0 < node["usedMemoryBytes"] <= node["memoryBytes"]
    assert activity("bar")["tasks"] == {"byState": {}, "isPartial": False}
    versions = {name: kube.get(RAY_JOB, name)["metadata"]["resourceVersion"] for name in KEEPS_PRINTING}

    until(lambda: activity("deadlock")["lastOutput"]["secondsAgo"] >= 15, "a silence", 40)
    assert activity("bar")["lastOutput"]["secondsAgo"] < 10
    kube.patch(RAY_JOB, "deadlock", {"spec": {"noOutputTimeoutSeconds": 10}})
    status = kube.wait(RAY_JOB, "deadlock", 90, jobDeploymentStatus="Failed", jobStatus="STOPPED")
    print(metaray("why", "rayjob/deadlock")[1], metaray("why", "rayjob/noisy")[1])
    (attempt,) = status["attempts"]
    assert (status["reason"], attempt["cause"], "waiting for the lock" in attempt["logTail"]) == (
        "AppFailed",
        "Hung",
        True,
    )
    assert attempt["message"].endswith("Running tasks, oldest first: Lock.acquire")

    (attempt,) = kube.finished("noisy", 90)["attempts"]
    print(metaray("list")[1], attempt)
    assert (attempt["cause"], "(raylet) The disk is over 95% full" in attempt["logTail"]) == ("Hung", True)
    for name, version in versions.items():
        going_on = kube.get(RAY_JOB, name)
        assert (going_on["status"]["jobStatus"], going_on["metadata"]["resourceVersion"]) == ("RUNNING", version)
