"""Pools, through the real Metacontroller."""

import json
import subprocess
import sys
from pathlib import Path

from metaray.kube import labels
from metaray.kube.kinds import RAY_CLUSTER, RAY_CLUSTER_POOL, RAY_JOB
from tests.e2e.kube import until
from tests.e2e.light import light_cluster
from tests.manifests import cluster_spec, names, pool, pooled_job

LIGHT = light_cluster()["spec"]
HELD = {"submissionMode": "InteractiveMode"}


def test_each_attempt_runs_on_a_clean_cluster_that_outlives_its_pool(kube):
    kube.create(pool(rayClusterSpec=cluster_spec(networkPolicy={"mode": "DenyAllIngress"}), maxClusters=1))
    kube.wait(RAY_CLUSTER_POOL, "small", ready=1)
    (spare,) = names(kube.list(RAY_CLUSTER))
    entrypoint = 'test ! -e /tmp/used || exit 9; touch /tmp/used; [ "$METARAY_JOB_ATTEMPT" = 2 ] || exit 75; sleep 6'
    kube.create(pooled_job(entrypoint=entrypoint, failurePolicy={"rules": [{"action": "Ignore", "onExitCodes": [75]}]}))
    kube.wait(RAY_JOB, "job", attempt=2, jobStatus="RUNNING")
    kube.delete(RAY_CLUSTER_POOL, "small")
    status = kube.finished("job")
    first, second = status["attempts"]
    assert (status["jobStatus"], first["rayClusterName"], first["exitCode"]) == ("SUCCEEDED", spare, 75)
    assert second["rayClusterName"] != spare
    until(lambda: not kube.list(RAY_CLUSTER), "the cluster to go", 30)


def test_jobs_queue_within_the_limit_and_kubectl_shows_and_scales_the_pool(kube):
    kube.create(pool(rayClusterSpec=LIGHT, spare=0, maxClusters=3))
    for number in range(6):
        kube.create(pooled_job(f"job-{number}", **HELD))
    kube.wait(RAY_CLUSTER_POOL, "small", inUse=3, queued=3, cause="PoolFull")
    until(lambda: "position 3 of its queue" in kube.status(RAY_JOB, "job-5")["message"], "the position", 20)
    assert kube.kubectl("get", "rayclusterpools", "--no-headers").split()[:5] == ["small", "0", "0", "3", "3"]
    metaray = [Path(sys.executable).with_name("metaray"), "why", "job/job-5", "-n", kube.namespace, "-o", "json"]
    assert "maxClusters: 3" in json.loads(subprocess.check_output(metaray))["verdict"]
    used = set()
    for number in range(6):
        used.add(kube.wait(RAY_JOB, f"job-{number}", jobDeploymentStatus="Waiting")["rayClusterName"])
        assert len(kube.list(RAY_CLUSTER)) <= 3
        kube.delete(RAY_JOB, f"job-{number}")
    assert len(used) == 6
    kube.kubectl("scale", "rayclusterpool/small", "--replicas=2")
    kube.wait(RAY_CLUSTER_POOL, "small", ready=2, inUse=0)
    assert "HandedOver" in kube.kubectl("events", "--for=rayclusterpool/small")
    assert "SyncError" not in kube.kubectl("events", "--for=rayclusterpool/small")


def test_the_janitor_deletes_expired_jobs_while_it_keeps_another_object(kube):
    kube.create(light_cluster(metadata={"labels": {labels.EXPIRED: "true"}}))
    until(lambda: kube.get(RAY_CLUSTER, "demo")["metadata"].get("ownerReferences"), "the janitor to adopt it")
    kube.create(pooled_job(activeDeadlineSeconds=1, deleteAfterJobFinishes=True))
    until(lambda: not kube.get(RAY_JOB, "job"), "the job to go", 30)
    kube.wait(RAY_CLUSTER, "demo", state="ready")


def test_the_highest_priority_is_served_first_and_a_full_pool_names_its_holder(kube):
    kube.create(pool(rayClusterSpec=LIGHT, spare=0, maxClusters=1))
    kube.create(pooled_job("holder", **HELD))
    kube.wait(RAY_JOB, "holder", jobDeploymentStatus="Waiting")
    for name, priority in (("a", 0), ("b", 5), ("c", -1)):
        kube.create(pooled_job(name, priority=priority, **HELD))
    kube.patch(RAY_JOB, "c", {"spec": {"priority": 9}})
    until(lambda: "position 1 of" in kube.status(RAY_JOB, "c").get("message", ""), "the new position", 20)
    assert kube.status(RAY_JOB, "c")["message"].endswith("It is held by rayjob/holder")
    for leaving, following in (("holder", "c"), ("c", "b"), ("b", "a")):
        kube.delete(RAY_JOB, leaving)
        kube.wait(RAY_JOB, following, 60, jobDeploymentStatus="Waiting")
