"""Quotas, policies and users who touch our objects. No Ray takes part."""

import json
import time

import pytest

from metaray.kube import labels
from metaray.kube.kinds import POD, RAY_CLUSTER, RAY_CRON_JOB, RAY_JOB, ROLE, ROLE_BINDING, SERVICE, Kind
from tests.e2e.kube import until
from tests.e2e.light import light_cluster, light_group, light_template
from tests.manifests import cluster, cronjob, holds, job, names, template
from tests.world.outsiders import write_back_typed

QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")


def test_a_job_that_multikueue_has_finished_is_not_reconciling(kube):
    kube.create(job(managedBy="kueue.x-k8s.io/multikueue"))
    kube.wait(RAY_JOB, "job", 30, observedGeneration=1)
    patched = kube.patch(RAY_JOB, "job", {"status": {"jobDeploymentStatus": "Complete"}}, "/status")
    time.sleep(2)
    assert (kube.get(RAY_JOB, "job"), kube.list(RAY_CLUSTER)) == (patched, [])
    assert "conditions" not in patched["status"]


def test_under_a_quota_every_worker_has_its_head(kube):
    kube.create(QUOTA.new("room", spec={"hard": {"pods": "6"}}))
    until(lambda: kube.status(QUOTA, "room").get("used"), "the quota")
    for name in "abcdef":
        kube.create(light_cluster(light_group(3), name=name))
    until(lambda: len(kube.pods()) == 6, "the quota to be full")
    heads, workers = (
        {pod["metadata"]["labels"][labels.CLUSTER] for pod in pods} for pods in (kube.heads(), kube.workers())
    )
    assert workers <= heads
    kube.waiting(RAY_CLUSTER, "f", "QuotaExceeded")


def test_workers_give_way_to_a_head_that_they_keep_from_the_node(kube):
    """The head is gated until its worker has the only GPU."""
    one_gpu = {"limits": {"nvidia.com/gpu": "1"}}
    demo = light_cluster(light_group(1))
    head, (workers,) = demo["spec"]["headGroupSpec"], demo["spec"]["workerGroupSpecs"]
    for pod_spec in (head["template"]["spec"], workers["template"]["spec"]):
        pod_spec["containers"][0]["resources"] = one_gpu
    head["template"]["spec"]["schedulingGates"] = [{"name": "example.com/late"}]
    kube.create(demo)
    (early,) = until(lambda: [pod for pod in kube.workers() if pod["spec"].get("nodeName")], "a worker on the node")
    kube.patch(POD, *names(kube.heads()), {"spec": {"schedulingGates": None}})
    until(lambda: holds(kube.get(RAY_CLUSTER, "demo"), "HeadPodReady"), "the head", 90)
    (later,) = until(kube.workers, "the next worker")
    assert (later["metadata"]["uid"] != early["metadata"]["uid"], later["spec"].get("nodeName")) == (True, None)


def test_finished_jobs_use_up_no_quota_of_services_and_one_that_is_edited_expires(kube):
    kube.create(QUOTA.new("few", spec={"hard": {"services": "1"}}))
    until(lambda: kube.status(QUOTA, "few").get("used"), "the quota")
    for name in "abc":
        kube.create(job(name, clusterSelector={labels.CLUSTER: "none"}, activeDeadlineSeconds=1))

    def settled():
        return [obj for obj in kube.list(RAY_JOB, labels.SETTLED) if not obj["metadata"].get("finalizers")]

    until(lambda: len(settled()) == 3, "the jobs to settle", 60)
    assert kube.list(SERVICE) == []
    ended = kube.status(RAY_JOB, "a")["endTime"]
    kube.patch(RAY_JOB, "a", [{"op": "remove", "path": "/status"}], "/status")
    kube.wait(RAY_JOB, "a", 30, jobDeploymentStatus="Failed", endTime=ended)
    kube.patch(RAY_JOB, "b", {"spec": {"deleteAfterSeconds": 1}})
    until(lambda: not kube.get(RAY_JOB, "b"), "the edited job to go", 30)


def test_pods_that_the_kubelet_rejects_are_tried_ever_more_slowly(kube):
    with_kubelet = "/api/v1/nodes?labelSelector=kubernetes.io/hostname"  # a benchmark leaves a simulated node
    node = kube.call("GET", with_kubelet)["items"][0]["metadata"]["name"]
    workers = light_group(1, {"nodeName": node})
    workers["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "9999"}}
    version = kube.create(light_cluster(workers))["metadata"]["resourceVersion"]
    assert "OutOfcpu" in kube.waiting(RAY_CLUSTER, "demo", "PodFailed")
    created = [pod for event, pod in kube.history(POD, version, seconds=15) if event == "ADDED"]
    assert 4 <= len(created) <= 8


def test_a_quarantined_worker_and_the_users_own_services_are_left_alone(kube):
    kube.create(light_cluster(light_group(2)))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    sick, (head,) = names(kube.workers())[0], names(kube.heads())
    kube.kubectl("expose", "pod", head, "--name=exposed", "--port=8265")
    copy = kube.get(SERVICE, "demo-head-svc")
    copy["metadata"] = {key: copy["metadata"][key] for key in ("labels", "annotations")} | {"name": "copied"}
    kube.create(copy)
    kube.kubectl("label", "pod", sick, f"{labels.CLUSTER}-")
    until(lambda: len(kube.workers()) == 3, "a replacement")
    kube.scale("demo", 1)
    until(lambda: len(kube.workers()) == 2, "the scale-down")
    assert sick in names(kube.workers())
    kube.delete(RAY_CLUSTER, "demo")
    until(lambda: names(kube.list(SERVICE)) == ["copied", "exposed"] and not kube.pods(), "the cluster's own to go")
    time.sleep(3)
    assert kube.get(SERVICE, "copied")["spec"] == copy["spec"]
    assert kube.get(SERVICE, "exposed")


def test_a_role_that_grants_more_is_not_bound(kube):
    kube.create(ROLE.new("demo", rules=[{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]))
    kube.create(cluster(enableInTreeAutoscaling=True))
    assert "get secrets" in kube.waiting(RAY_CLUSTER, "demo", "RoleTooBroad")
    assert (kube.list(ROLE_BINDING), kube.pods()) == ([], [])


@pytest.mark.parametrize(("kib", "fits"), [(250, True), (256, False)])
def test_the_limit_on_a_childs_size_is_the_api_servers(kube, kib, fits):
    pod = light_template(nodeSelector={"example.com/pool": "none"})
    pod["spec"]["containers"][0]["env"] = [{"name": f"PART_{n}", "value": "x" * 996} for n in range(kib)]
    kube.create(cluster(headGroupSpec={"template": pod}))
    kube.waiting(RAY_CLUSTER, "demo", "Unschedulable" if fits else "ChildTooLarge")


def test_a_typed_client_replaces_no_pod_and_a_scale_gate_is_applied_beside_the_groups(kube):
    groups = light_group(1, gracefulDrain=True), light_group(0, name="other")
    kube.create(light_cluster(*groups, upgradeStrategy={"type": "Recreate"}))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    before, typed = names(kube.pods()), kube.get(RAY_CLUSTER, "demo")
    write_back_typed(typed)
    kube.call("PUT", kube.path(RAY_CLUSTER, "demo"), typed)
    gated = {"groupName": "small", "scaleStrategy": {"scaleGate": [{"type": "example.com/quota"}]}}
    manifest = cluster() | {"spec": {"workerGroupSpecs": [gated]}}
    kube.kubectl("apply", "--server-side", "--field-manager=quota", "-f", "-", stdin=json.dumps(manifest))
    live = kube.get(RAY_CLUSTER, "demo")
    kube.wait(RAY_CLUSTER, "demo", observedGeneration=live["metadata"]["generation"])
    assert [bool(group.get("scaleStrategy")) for group in live["spec"]["workerGroupSpecs"]] == [True, False]
    assert names(kube.pods()) == before


def test_a_stored_cluster_with_two_groups_of_one_name_can_still_be_explained_mended_and_deleted(kube):
    """v1alpha1 does not key the groups, as v1 did not when such objects were stored."""
    twins = light_cluster(light_group(0), light_group(0)) | {"apiVersion": "ray.io/v1alpha1"}
    for name in ("mended", "deleted"):
        kube.create(twins | {"metadata": {"name": name}})
        assert "repeats small" in kube.waiting(RAY_CLUSTER, name, "InvalidSpec")
    kube.patch(RAY_CLUSTER, "mended", [{"op": "replace", "path": "/spec/workerGroupSpecs/1/groupName", "value": "b"}])
    kube.delete(RAY_CLUSTER, "deleted")
    kube.wait(RAY_CLUSTER, "mended", state="ready")
    until(lambda: not kube.get(RAY_CLUSTER, "deleted"), "the deletion")


def test_v1alpha1_refuses_an_unknown_field(kube):
    with pytest.raises(AssertionError, match=r"spec\.runtimeEnv"):
        kube.create(job(runtimeEnv="e30=") | {"apiVersion": "ray.io/v1alpha1"})


def test_both_forms_of_a_job_template_start_jobs(kube):
    spec = {"entrypoint": "true", "clusterSelector": {labels.CLUSTER: "none"}}
    kube.create(cronjob("@every 2s", "flat", jobTemplate=spec | {"metadata": {"team": "a"}}))
    kube.create(cronjob("@every 2s", "nested", jobTemplate={"metadata": {"labels": {"team": "b"}}, "spec": spec}))
    flat, nested = (
        until(lambda n=n: kube.list(RAY_JOB, f"{labels.CRON_JOB}={n}"), "a job")[0] for n in ("flat", "nested")
    )
    assert (flat["spec"]["metadata"], nested["metadata"]["labels"]["team"]) == ({"team": "a"}, "b")
    assert "does not exist" in kube.waiting(RAY_CRON_JOB, "nested", "NotFound")


def test_a_jobs_cluster_keeps_repeated_variables_and_its_load_balancers_stay_internal(kube):
    env = [{"name": "A", "value": "1"}, {"name": "A", "value": "$(A):2"}]
    internal = {"metadata": {"annotations": {"example.com/internal": "true"}}, "spec": {"type": "LoadBalancer"}}
    pod = template({"terminationGracePeriodSeconds": 1}, env=env, command=["bash", "-c", "echo A=$A; sleep 1d"])
    kube.create(job(rayClusterSpec={"headGroupSpec": {"template": pod, "headService": internal}}))
    (first,) = names(until(kube.heads, "the head"))
    kube.delete(POD, first)
    (second,) = names(until(kube.heads, "the next head"))
    until(lambda: kube.status(POD, second).get("phase") == "Running" and kube.kubectl("logs", second), "its output")
    assert (kube.kubectl("logs", second), kube.list(RAY_CLUSTER)[0]["metadata"]["generation"]) == ("A=1:2\n", 1)
    assert ["example.com/internal" in s["metadata"]["annotations"] for s in kube.list(SERVICE)] == [True, True]
