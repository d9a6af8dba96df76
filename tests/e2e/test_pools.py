"""Pools, through the real Metacontroller."""

import base64
import json
import subprocess
import sys
import time
from pathlib import Path

from metaray.kube import labels
from metaray.kube.kinds import CONFIG_MAP, JOB, RAY_CLUSTER, RAY_CLUSTER_POOL, RAY_JOB
from tests.e2e.kube import until
from tests.e2e.light import light_cluster
from tests.e2e.wheels import wheel
from tests.manifests import cluster_spec, group, head, names, pool, pooled_job, template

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


INSTALLED_AHEAD = """
import json, os, sys, urllib.request
import ray

def installed():
    import greeting
    return os.stat(greeting.__file__).st_ctime, len(os.listdir(os.path.dirname(os.path.dirname(sys.prefix))))

for moment, installations in (installed(), ray.get(ray.remote(installed).remote())):
    assert (moment < float(sys.argv[1]), installations) == (True, 1), (moment, installations)
token = {"Authorization": "Bearer " + os.environ["RAY_AUTH_TOKEN"]} if "RAY_AUTH_TOKEN" in os.environ else {}
jobs = json.load(urllib.request.urlopen(urllib.request.Request("http://127.0.0.1:8265/api/jobs/", None, token)))
print("found", [job["submission_id"][:4] for job in jobs], os.environ["FROM_POOL"], os.environ["OWN"])
"""


def test_a_spare_says_why_its_packages_fail_and_once_mended_a_run_installs_nothing(kube, metaray, tmp_path):
    file, content = wheel("greeting", "")
    kube.create(CONFIG_MAP.new("wheels", binaryData={file: base64.b64encode(content).decode()}))
    volumes = {"volumes": [{"name": "wheels", "configMap": {"name": "wheels"}}]}
    pod = template(volumes, volumeMounts=[{"name": "wheels", "mountPath": "/wheels"}])
    without_cpus = head(template=pod, rayStartParams={"num-cpus": "0"})
    spec = cluster_spec(group(template=pod), headGroupSpec=without_cpus, networkPolicy={"mode": "DenyAllIngress"})
    environment = "{pip: [--no-index, --find-links /wheels, greeting], env_vars: {FROM_POOL: pool}}"
    kube.create(pool(rayClusterSpec=spec, maxClusters=1, runtimeEnvYAML=environment.replace("greeting", "greting")))
    error = "No matching distribution found for greting"
    assert error in kube.waiting(RAY_CLUSTER_POOL, "small", "RuntimeEnvFailed")
    assert error in " ".join(metaray("why", "pool/small")[1].split())

    kube.patch(RAY_CLUSTER_POOL, "small", {"spec": {"runtimeEnvYAML": environment}})
    kube.wait(RAY_CLUSTER_POOL, "small", ready=1)
    (tmp_path / "requirements.txt").write_text("# ours\nGreeting  # says hello\n--find-links=/wheels\n--no-index\n")
    (tmp_path / "check.py").write_text(INSTALLED_AHEAD)
    options = ("--pool=small", "--name=job", "--runtime-env=pip: requirements.txt", "--env=OWN=own")
    code, out, err = metaray("run", *options, "--", "python", "check.py", str(time.time()))
    assert (code, "found ['job-'] pool own" in out, "differ" in err, "metaray-pool" in out) == (
        0,
        True,
        False,
        False,
    ), out
    assert not kube.list(JOB, f"{labels.HELPER_OF}={kube.status(RAY_JOB, 'job')['rayClusterName']}")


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
