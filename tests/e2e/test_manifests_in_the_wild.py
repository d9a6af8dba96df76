"""Manifests as people write them, on platforms that change and limit pods, with real Ray."""

import json
import os

import httpx
import pytest

from metaray.kube import labels
from metaray.kube.kinds import CONFIG_MAP, JOB, LIMIT_RANGE, POD, RAY_CLUSTER, RAY_JOB, RAY_SERVICE, SERVICE
from tests.e2e.kube import until
from tests.e2e.serving import config, create_shop, shop_template
from tests.e2e.test_outsiders import QUOTA
from tests.e2e.webhook import mesh
from tests.manifests import RAY_RELEASE, cluster, cluster_spec, group, head, job, names, template

SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
APPLICATION_IMAGE = os.environ.get("E2E_APPLICATION_IMAGE")
ON_A_WORKER = """python -c "import ray; ray.init(); print('task', ray.get(ray.remote(lambda: 42).remote()))" """


def test_a_job_completes_behind_a_mesh_with_a_bare_shell_its_id_and_a_log_that_is_not_utf_8(kube, tmp_path):
    entrypoint = r"echo runs/$RAY_JOB_SUBMISSION_ID; sleep 3; printf 'bad \377\n'; sleep 3; echo last"
    spec = cluster_spec(headGroupSpec=head(template=template(command=["bash", "-c"])))
    with mesh(kube, tmp_path):
        kube.create(job(entrypoint=entrypoint, rayClusterSpec=spec))
        status = kube.finished("job")
    assert (status["jobDeploymentStatus"], status.get("reason")) == ("Complete", None)
    lines = kube.kubectl("logs", "job/job", "-c", "ray-job-submitter").splitlines()
    assert [lines.count(line) for line in (f"runs/{status['jobId']}", "bad \ufffd", "last")] == [1, 1, 1]


def test_a_service_serves_under_a_limit_range_once_resumed_with_a_worker_that_has_no_proxy(kube):
    kube.create(LIMIT_RANGE.new("least", spec={"limits": [{"type": "Container", "min": {"cpu": "300m"}}]}))
    create_shop(kube, group(template=shop_template()), cluster_fields={"suspend": True})
    head_only = json.dumps(json.loads(config(1)) | {"proxy_location": "HeadOnly"})
    kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": head_only}})
    kube.waiting(RAY_SERVICE, "shop", "Suspended")
    kube.patch(RAY_SERVICE, "shop", {"spec": {"rayClusterConfig": {"suspend": False}}})
    status = kube.wait(RAY_SERVICE, "shop", 300, serviceStatus="Running")
    kube.wait(RAY_CLUSTER, status["activeServiceStatus"]["rayClusterName"], state="ready")
    assert kube.status(RAY_SERVICE, "shop")["numServeEndpoints"] == 1


def test_a_service_whose_helper_exceeds_the_quota_names_it(kube):
    kube.create(QUOTA.new("room", spec={"hard": {"requests.cpu": "500m"}}))
    until(lambda: kube.status(QUOTA, "room").get("used"), "the quota")
    create_shop(kube)
    assert "exceeded quota: room" in kube.waiting(RAY_SERVICE, "shop", "QuotaExceeded")
    kube.delete(QUOTA, "room")
    kube.wait(RAY_SERVICE, "shop", 300, serviceStatus="Running")


@pytest.mark.skipif(not APPLICATION_IMAGE, reason="E2E_APPLICATION_IMAGE names no image whose tag hides Ray's release")
def test_head_and_worker_agree_on_the_token_where_the_release_is_unknown(kube):
    pod = template(image=APPLICATION_IMAGE, imagePullPolicy="IfNotPresent")
    spec = cluster_spec(
        group(template=pod), rayVersion=None, headGroupSpec=head(template=pod, rayStartParams={"num-cpus": "0"})
    )
    kube.create(job(entrypoint=ON_A_WORKER, rayClusterSpec=spec))
    assert kube.finished("job")["jobStatus"] == "SUCCEEDED"


def test_a_shared_cluster_reads_requirements_from_a_file_and_survives_evicted_submitters(kube):
    kube.create(CONFIG_MAP.new("files", data={"requirements.txt": "requests\n"}))
    pod = template(
        {"volumes": [{"name": "files", "configMap": {"name": "files"}}]},
        volumeMounts=[{"name": "files", "mountPath": "/files"}],
    )
    kube.create(cluster(headGroupSpec=head(template=pod)))
    kube.create(
        job("pip", entrypoint="python -c 'import requests'", runtimeEnvYAML="pip: /files/requirements.txt", **SHARED)
    )
    held = "echo begun; until [ -e /tmp/go ]; do sleep 0.2; done"
    kube.create(job(entrypoint=held, submitterConfig={"backoffLimit": 0}, **SHARED))
    kube.wait(RAY_JOB, "job", jobStatus="RUNNING")
    first, (submitter,) = kube.get(JOB, "job")["metadata"]["uid"], names(kube.pods("job-name=job"))
    kube.call(
        "POST",
        f"{kube.path(POD, submitter)}/eviction",
        {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": submitter}},
    )
    until(
        lambda: (now := kube.get(JOB, "job")) and now["metadata"]["uid"] != first and now["status"].get("ready"),
        "a follower",
    )
    kube.python_in(kube.heads()[0], "open('/tmp/go', 'w')")
    assert [kube.finished(name)["jobStatus"] for name in ("job", "pip")] == ["SUCCEEDED"] * 2
    assert "begun" in kube.kubectl("logs", "job/job")


def test_a_job_fails_when_its_driver_went_with_a_fault_tolerant_head(kube):
    server = {"name": "redis", "image": "redis:7.4", "command": ["redis-server", "--protected-mode", "no"]}
    kube.create(POD.new("redis", {"app": "redis"}, spec={"containers": [server]}))
    kube.create(SERVICE.new("redis", spec={"selector": {"app": "redis"}, "ports": [{"port": 6379}]}))
    kube.create(
        job(entrypoint="sleep 1d", rayClusterSpec=cluster_spec(gcsFaultToleranceOptions={"redisAddress": "redis:6379"}))
    )
    kube.wait(RAY_JOB, "job", jobStatus="RUNNING")
    kube.delete(POD, *names(kube.heads()), "gracePeriodSeconds=1")
    status = kube.finished("job")
    assert (status["jobDeploymentStatus"], status["reason"], "which was lost" in status["message"]) == (
        "Failed",
        "AppFailed",
        True,
    )


@pytest.mark.skipif(RAY_RELEASE < (2, 61), reason="this Ray's metrics need no token")
def test_skipping_the_token_for_metrics_opens_those_and_nothing_else(kube):
    kube.create(cluster(headGroupSpec=head(template=template(env=[{"name": "RAY_AUTH_SKIP_METRICS", "value": "1"}]))))
    address = kube.wait(RAY_CLUSTER, "demo", state="ready")["head"]["podIP"]
    codes = [
        httpx.get(f"http://{address}:{path}", trust_env=False).status_code
        for path in ("8080/metrics", "8265/api/jobs/")
    ]
    assert codes == [200, 401]


@pytest.mark.skipif(RAY_RELEASE < (2, 60), reason="this Ray's autoscaler does not read idleTerminationOptions")
def test_an_idle_cluster_deletes_itself(kube):
    kube.create(
        cluster(
            group(0), enableInTreeAutoscaling=True, idleTerminationOptions={"timeoutSeconds": 5, "policy": "Delete"}
        )
    )
    until(lambda: not kube.get(RAY_CLUSTER, "demo"), "the deletion")
    assert "DeletedIdleRayCluster" in kube.kubectl("events")
