"""The real Kueue. Each test skips where that is not installed, or has the other `manageJobsWithoutQueueName`."""

import re
import subprocess

import pytest

from metaray.kube import labels
from metaray.kube.kinds import JOB, POD, RAY_CLUSTER, RAY_CLUSTER_POOL, RAY_CRON_JOB, RAY_JOB, RAY_SERVICE, Kind
from tests.e2e.kube import until
from tests.e2e.light import light_cluster, light_group
from tests.manifests import IMAGE, ROOT, cronjob, holds, job, names, pool, pooled_job

KUEUE = "kueue.x-k8s.io/v1beta2"
WORKLOAD, CLUSTER_QUEUE = Kind(KUEUE, "Workload", "workloads"), Kind(KUEUE, "ClusterQueue", "clusterqueues")
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/kueue-mutating-webhook-configuration"
QUEUED = {"labels": {labels.KUEUE_QUEUE: "team"}}
LIGHT = light_cluster()["spec"]
SMALL = (f"--image={IMAGE}", "--memory=3Gi")


class Queue:
    """A ClusterQueue whose quota is a number of pods, in which a higher priority preempts."""

    def __init__(self, kube):
        self.kube, self.name = kube, kube.namespace
        self._paths = []

    def open(self, local_queue, pods):
        quotas = {"pods": pods, "cpu": 100, "memory": "100Gi"}
        resources = [{"name": name, "nominalQuota": quota} for name, quota in quotas.items()]
        room = {"coveredResources": list(quotas), "flavors": [{"name": self.name, "resources": resources}]}
        spec = {"namespaceSelector": {}, "preemption": {"withinClusterQueue": "LowerPriority"}}
        for kind, body in (
            (Kind(KUEUE, "ResourceFlavor", "resourceflavors"), {}),
            (CLUSTER_QUEUE, {"spec": spec | {"resourceGroups": [room]}}),
            (Kind(KUEUE, "WorkloadPriorityClass", "workloadpriorityclasses"), {"value": 100}),
        ):
            self.kube.call("POST", f"/apis/{KUEUE}/{kind.plural}", kind.new(self.name, **body))
            self._paths.append(f"/apis/{KUEUE}/{kind.plural}/{self.name}")
        kind = Kind(KUEUE, "LocalQueue", "localqueues")
        self.kube.create(kind.new(local_queue, spec={"clusterQueue": self.name}))
        until(lambda: holds(self.kube.get(kind, local_queue), "Active"), "the LocalQueue", 30)

    def resize(self, pods):
        change = {"op": "replace", "path": "/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota", "value": pods}
        self.kube.call("PATCH", f"/apis/{KUEUE}/clusterqueues/{self.name}", [change], "application/json-patch+json")

    def close(self):
        for path in self._paths:
            self.kube.call("DELETE", path)

    def admitted(self):
        """The owner of each Workload that holds quota, by the Workload's UID."""
        holding = [w for w in self.kube.list(WORKLOAD) if holds(w, "Admitted") and not holds(w, "Finished")]
        return {w["metadata"]["uid"]: w["metadata"]["ownerReferences"][0]["name"] for w in holding}

    def preempt(self, local_queue="team", *groups):
        marks = {labels.KUEUE_QUEUE: local_queue, "kueue.x-k8s.io/priority-class": self.name}
        self.kube.create(light_cluster(*groups, name="urgent", metadata={"labels": marks}))


def why_it_waits(message):
    """What the command in a message prints."""
    return " ".join(subprocess.check_output(message.split("`")[1].split(), text=True).split())


def _queue(kube, *, manages_all):
    if not kube.call("GET", f"/apis/{KUEUE}"):
        pytest.skip("Kueue is not installed")
    if bool(kube.create(light_cluster(), "&dryRun=All")["spec"].get("suspend")) != manages_all:
        pytest.skip(f"the test needs Kueue with manageJobsWithoutQueueName: {str(manages_all).lower()}")
    queue = Queue(kube)
    yield queue
    queue.close()


@pytest.fixture
def queue(kube):
    yield from _queue(kube, manages_all=False)


@pytest.fixture
def queue_of_all(kube):
    yield from _queue(kube, manages_all=True)


@pytest.fixture
def exemption(kube, queue):
    """The patch of the docs, as it stands there."""
    (command,) = re.findall(
        r"(?s)```sh\n(kubectl patch mutatingwebhook.*?)```", (ROOT / "docs/schedulers.md").read_text()
    )
    before = kube.call("GET", WEBHOOKS)["webhooks"]
    subprocess.run(["bash", "-c", command], check=True)
    yield
    kube.call("PATCH", WEBHOOKS, {"webhooks": before}, "application/merge-patch+json")


def test_light_a_job_with_a_queue_fails_at_once_on_a_pool_and_on_a_shared_cluster(kube, queue, metaray):
    queue.open("team", pods=2)
    kube.create(pool(rayClusterSpec=LIGHT, maxClusters=1) | {"metadata": {"name": "small", **QUEUED}})
    kube.create(light_cluster(metadata=QUEUED))
    for place, kind in (("--pool=small", "RayClusterPool small"), ("--cluster=demo", "RayCluster demo")):
        code, _, said = metaray("run", place, f"--label={labels.KUEUE_QUEUE}=team", "--", "true")
        assert (code, f"put it on {kind}" in said) == (1, True)
    assert (kube.list(JOB), kube.wait(RAY_CLUSTER_POOL, "small", ready=1)["inUse"]) == ([], 0)


def test_light_a_default_queue_takes_plain_manifests_and_fails_the_jobs_that_it_would_hold(kube, queue, metaray):
    queue.open("default", pods=3)
    template = {"entrypoint": "true", "clusterSelector": {labels.CLUSTER: "demo"}}
    kube.create(cronjob("* * * * *", jobTemplate=template))
    kube.create(light_cluster())
    assert kube.wait(RAY_CLUSTER, "demo", state="ready")
    assert kube.get(RAY_CLUSTER, "demo")["spec"]["headGroupSpec"]["rayStartParams"] == {}
    code, _, said = metaray("run", "--cluster=demo", "--", "true")
    assert (code, "LocalQueue default" in said) == (1, True)
    outcome = until(lambda: kube.status(RAY_CRON_JOB, "cron").get("lastOutcome"), "the cron job's first job", 80)
    assert (outcome["cause"], "LocalQueue default" in outcome["message"]) == ("SubmissionFailed", True)


def test_light_a_job_with_a_queue_that_passes_the_webhook_fails_too(kube, queue, exemption):
    queue.open("team", pods=2)
    kube.create(pool(rayClusterSpec=LIGHT, maxClusters=1) | {"metadata": {"name": "small", **QUEUED}})
    kube.create(light_cluster(metadata=QUEUED))
    for name, selector in (("pooled", {labels.POOL: "small"}), ("shared", {labels.CLUSTER: "demo"})):
        assert not kube.create(job(name, QUEUED, clusterSelector=selector))["spec"].get("suspend")
    for name in ("pooled", "shared"):
        assert "never admits" in kube.finished(name, 60)["message"]


def test_light_a_pools_cluster_counts_once_and_a_preempted_spare_goes_to_no_job(kube, queue):
    queue.open("team", pods=1)
    kube.create(pool(rayClusterSpec=LIGHT) | {"metadata": {"name": "small", **QUEUED}})
    kube.wait(RAY_CLUSTER_POOL, "small", ready=1)
    as_a_spare = queue.admitted()
    queue.preempt()
    kube.wait(RAY_CLUSTER, "urgent", 60, state="ready")
    kube.create(pooled_job(submissionMode="InteractiveMode"))
    until(lambda: "waits for Kueue to admit it" in kube.status(RAY_JOB, "job").get("message", ""), "the cause", 30)
    message = kube.waiting(RAY_CLUSTER_POOL, "small", "AwaitingAdmission")
    assert "insufficient unused quota for pods" in why_it_waits(message)

    kube.delete(RAY_CLUSTER, "urgent")
    name = kube.wait(RAY_JOB, "job", 60, jobDeploymentStatus="Waiting")["rayClusterName"]
    assert kube.get(RAY_CLUSTER, name)["metadata"]["ownerReferences"][0]["kind"] == "RayJob"
    kube.wait(RAY_CLUSTER_POOL, "small", 30, inUse=1, spare=1, cause="AwaitingAdmission")
    assert (list(queue.admitted().values()), len(kube.heads())) == ([name], 1)
    assert set(as_a_spare) <= {workload["metadata"]["uid"] for workload in kube.list(WORKLOAD)}
    assert len(kube.list(WORKLOAD)) == len(kube.list(RAY_CLUSTER)) == 2

    kube.delete(RAY_JOB, "job")
    kube.wait(RAY_CLUSTER_POOL, "small", 60, ready=1, inUse=0)
    assert list(queue.admitted().values()) == names(kube.list(RAY_CLUSTER))


def test_light_without_queue_names_a_pool_and_a_job_say_that_kueue_manages_all(kube, queue_of_all, metaray):
    queue_of_all.open("team", pods=1)
    code, _, said = metaray("pool", "create", "small", *SMALL)
    assert (code, "manageJobsWithoutQueueName" in said) == (1, True)
    code, _, said = metaray("run", "--pool=small", "--", "true")
    assert (code, "manageJobsWithoutQueueName" in said, kube.list(POD)) == (1, True, [])
    kube.create(
        job("own", QUEUED, rayClusterSpec=LIGHT, shutdownAfterJobFinishes=True, submissionMode="InteractiveMode")
    )
    kube.wait(RAY_JOB, "own", 60, jobDeploymentStatus="Waiting")


def test_a_pool_runs_jobs_in_a_default_queue_with_the_exemption_and_a_preemption_is_told(
    kube, queue, exemption, metaray, start
):
    queue.open("default", pods=1)
    assert metaray("pool", "create", "small", *SMALL, "--max-clusters=1")[0] == 0
    as_a_spare = queue.admitted()
    running = start("run", "--pool=small", "--name=job", "--", "sleep", "600")
    kube.wait(RAY_JOB, "job", 30, attempt=1)
    assert "insufficient unused quota for pods" in why_it_waits(kube.waiting(RAY_JOB, "job", "AwaitingAdmission", 40))
    queue.resize(pods=3)
    name = kube.wait(RAY_JOB, "job", 60, jobStatus="RUNNING")["rayClusterName"]
    code, out, _ = metaray("run", f"--cluster={name}", "--", "echo", "shared")
    assert (code, "shared\n" in out) == (0, True)
    assert {uid: owner for uid, owner in queue.admitted().items() if owner.startswith("small")} == as_a_spare
    queue.preempt("default", light_group(2))
    said = running.communicate(timeout=100)[1]
    print(said)
    (attempt,) = kube.status(RAY_JOB, "job")["attempts"]
    assert (running.returncode, attempt["cause"], "Kueue has evicted RayCluster" in said) == (1, "Disrupted", True)
    kube.wait(RAY_CLUSTER, "urgent", 60, state="ready")


def test_deploy_works_in_a_default_queue(kube, queue, metaray, tmp_path):
    queue.open("default", pods=4)
    (tmp_path / "app.py").write_text((ROOT / "examples/serve-app/app.py").read_text())
    arguments = ("deploy", "shop", "app:app", *SMALL, "--env=GREETING=Good day")
    assert metaray(*arguments)[0] == 0
    assert metaray(*arguments)[::2] == (0, "rayservice/shop is unchanged\n")
    assert (list(queue.admitted().values()), len(kube.heads())) == (["shop"], 1)
    assert holds(kube.get(RAY_SERVICE, "shop"), "Ready")


def test_kueue_admits_preempts_and_readmits_a_run_in_a_default_queue(kube, queue, metaray, tmp_path):
    queue.open("default", pods=2)
    (tmp_path / "main.sh").write_text('[ "$METARAY_JOB_ATTEMPT" = 2 ] || sleep 600; echo "$GREETING"')
    assert metaray("run", *SMALL, "--name=low", "--env=GREETING=hello", "--detach", "--", "bash", "main.sh")[0] == 0
    first = kube.wait(RAY_JOB, "low", jobStatus="RUNNING")["rayClusterName"]
    queue.preempt("default")
    kube.wait(RAY_JOB, "low", jobDeploymentStatus="Suspended")
    assert {pod["status"]["phase"] for pod in kube.list(POD, f"{labels.CLUSTER}={first}")} <= {"Succeeded", "Failed"}
    kube.delete(RAY_CLUSTER, "urgent")
    status = kube.finished("low")
    assert (status["jobStatus"], status["rayClusterName"] != first) == ("SUCCEEDED", True)
