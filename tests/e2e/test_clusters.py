"""RayClusters through the real Metacontroller."""

import base64
import json

import pytest

from metaray.kube.kinds import POD, RAY_CLUSTER, SECRET, SERVICE, Kind
from tests.e2e.kube import until
from tests.e2e.light import light_cluster, light_group
from tests.manifests import RAY_RELEASE, cluster, condition, group, names

QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
ASK_WITHOUT_TOKEN = """
import http.client
link = http.client.HTTPConnection("localhost:8265")
link.request("GET", "/api/jobs/")
print(link.getresponse().status)"""
HOLD_AN_ACTOR = """
import ray
ray.init(namespace="e2e")
holder = ray.remote(num_cpus=1)(type("Holder", (), {"ping": lambda self: 1}))
ray.get(holder.options(name="holder", lifetime="detached").remote().ping.remote())"""


def test_a_cluster_runs_ray_with_a_token_and_replaces_a_lost_worker(kube):
    kube.create(cluster(group(), authOptions={"mode": "token"}))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    (head,), (worker,) = kube.heads(), kube.workers()
    assert kube.python_in(head, ASK_WITHOUT_TOKEN).strip() == "401"
    secret = kube.get(SECRET, "demo")
    assert base64.b64decode(secret["data"]["auth_token"]).decode() not in json.dumps(secret["metadata"])

    kube.delete(POD, worker["metadata"]["name"])
    until(lambda: set(names(kube.workers())) - {worker["metadata"]["name"]}, "a new worker")
    kube.wait(RAY_CLUSTER, "demo", readyWorkerReplicas=1)
    until(lambda: len(kube.list(POD)) == 2 and "reason" not in kube.status(RAY_CLUSTER, "demo"), "rest")
    assert kube.python_in(head, "import ray; ray.init(); print(len(ray.nodes()))").split()[-1] == "3"


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_rays_autoscaler_scales_up_and_down(kube, version):
    manifest = cluster(
        group(0, maxReplicas=2),
        enableInTreeAutoscaling=True,
        autoscalerOptions={"version": version, "idleTimeoutSeconds": 5},
    )
    manifest["spec"]["headGroupSpec"]["rayStartParams"] = {"num-cpus": "0"}
    kube.create(manifest)
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    (head,) = kube.heads()
    kube.python_in(head, HOLD_AN_ACTOR)
    assert len(kube.workers()) == 1
    kube.python_in(head, "import ray; ray.init(namespace='e2e'); ray.kill(ray.get_actor('holder'))")
    until(lambda: not kube.workers(), "the idle worker to go")
    assert kube.get(RAY_CLUSTER, "demo")["spec"]["workerGroupSpecs"][0]["replicas"] == 0


@pytest.mark.skipif(RAY_RELEASE < (2, 61), reason="earlier releases start without a token anyway")
def test_auth_can_be_disabled(kube):
    kube.create(cluster(authOptions={"mode": "disabled"}))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    assert kube.python_in(kube.heads()[0], ASK_WITHOUT_TOKEN).strip() == "200"


def test_a_refused_pod_is_explained_in_the_api_servers_words_until_it_is_admitted(kube):
    kube.create(QUOTA.new("few", spec={"hard": {"pods": "1"}}))
    until(lambda: kube.status(QUOTA, "few"), "the quota to count")
    kube.create(light_cluster(light_group(2)))
    failure = until(lambda: condition(kube.get(RAY_CLUSTER, "demo"), "ReplicaFailure"), "ReplicaFailure")
    assert failure["reason"] in ("FailedCreateHeadPod", "FailedCreateWorkerPod")
    assert failure["message"].startswith('pods "demo-')
    assert failure["message"].endswith(
        "is forbidden: exceeded quota: few, requested: pods=1, used: pods=1, limited: pods=1"
    )
    kube.delete(QUOTA, "few")
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    assert not condition(kube.get(RAY_CLUSTER, "demo"), "ReplicaFailure")


def test_an_invalid_edit_costs_no_pod_and_suspension_removes_them_all(kube):
    kube.create(light_cluster(light_group(2)))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    before = names(kube.pods())
    kube.patch(RAY_CLUSTER, "demo", {"spec": {"workerGroupSpecs": [light_group(0, minReplicas=3, maxReplicas=1)]}})
    until(lambda: "workerGroupSpecs[0].maxReplicas" in kube.status(RAY_CLUSTER, "demo").get("reason", ""), "why")
    assert names(kube.pods()) == before

    kube.patch(RAY_CLUSTER, "demo", {"spec": {"workerGroupSpecs": [light_group(2)], "suspend": True}})
    kube.wait(RAY_CLUSTER, "demo", state="suspended")
    assert (kube.list(POD), names(kube.list(SERVICE))) == ([], ["demo-head-svc"])
    kube.patch(RAY_CLUSTER, "demo", {"spec": {"suspend": None}})
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    assert set(names(kube.pods())).isdisjoint(before)


def test_workers_to_delete_removes_the_named_pod(kube):
    kube.create(light_cluster(light_group(3)))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    first, *others = names(kube.workers())
    kube.patch(
        RAY_CLUSTER,
        "demo",
        {"spec": {"workerGroupSpecs": [light_group(2, scaleStrategy={"workersToDelete": [first]})]}},
    )
    until(lambda: len(kube.list(POD)) == 3, "the pod to go")
    assert names(kube.workers()) == others
