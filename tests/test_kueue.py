"""Pools and shared clusters under Kueue."""

import pytest

from metaray.install import crds
from metaray.kube import kinds, labels
from metaray.kube.kinds import JOB, POD, RAY_CLUSTER
from metaray.view import summary
from tests.manifests import cluster, cluster_spec, cronjob, group, job, names, pool, pooled_job
from tests.world.kueue import Kueue, queue_of

QUEUED = {"labels": {labels.KUEUE_QUEUE: "team"}}
ON_POOL, ON_CLUSTER = {labels.POOL: "small"}, {labels.CLUSTER: "demo"}
places = pytest.mark.parametrize("selector", [ON_POOL, ON_CLUSTER], ids=["pool", "shared"])


def queued(manifest):
    return manifest | {"metadata": manifest["metadata"] | QUEUED}


def why(subject):
    kind = next(kind for kind in kinds.RAY if kind.name == subject.object["kind"])
    return summary.of(kind, subject.object).explanation


def prepare(world, selector):
    return world.apply(queued(pool(maxClusters=1) if selector == ON_POOL else cluster()))


@places
@pytest.mark.parametrize(
    ("settings", "metadata", "remedy"),
    [
        ({}, QUEUED, "Create the job without it, and put it on RayCluster"),
        ({"has_default_queue": True}, {}, "exempt jobs with a clusterSelector from Kueue's webhook"),
        ({"manages_all": True}, {}, "manageJobsWithoutQueueName"),
    ],
)
def test_a_job_that_kueue_would_hold_for_ever_fails_at_once(world, selector, settings, metadata, remedy):
    Kueue(world, **settings)
    prepare(world, selector)
    before = names(world.all(RAY_CLUSTER))
    policy = {"rules": [{"action": "Ignore", "onCauses": ["SubmissionFailed"]}]}
    run = world.apply(job("job", metadata, clusterSelector=selector, backoffLimit=3, failurePolicy=policy))
    assert (run.status["jobDeploymentStatus"], run.status["cause"]) == ("Failed", "SubmissionFailed")
    assert remedy in why(run).message
    world.run(60)
    assert (run.status["attempt"], names(world.all(RAY_CLUSTER)), world.all(JOB)) == (1, before, [])


@places
def test_so_does_one_that_has_got_past_the_webhook(world, selector):
    Kueue(world)
    prepare(world, selector)
    world.node.runs_helpers, webhook = False, world.store.webhook
    world.store.webhook = lambda obj: obj["kind"] == "RayJob" or webhook(obj)
    run = world.apply(job("job", QUEUED, clusterSelector=selector))
    world.run(30)
    assert (run.status["jobDeploymentStatus"], run.status["cause"]) == ("Failed", "SubmissionFailed")
    assert "never admits" in run.status["message"]
    assert [found for found in world.all(RAY_CLUSTER) if found["spec"].get("suspend")] == []


def test_a_cron_job_shows_why_its_jobs_fail(world):
    Kueue(world, has_default_queue=True)
    cron = world.apply(cronjob(jobTemplate={"entrypoint": "true", "clusterSelector": ON_POOL}))
    world.run(610)
    assert (why(cron).cause, "LocalQueue default" in why(cron).message) == ("SubmissionFailed", True)


@pytest.mark.parametrize(("has_kueue", "metadata"), [(True, {}), (False, QUEUED)])
def test_a_job_that_its_user_has_suspended_waits_and_then_runs(world, has_kueue, metadata):
    if has_kueue:
        Kueue(world)
    world.apply(pool())
    run = world.apply(job("job", metadata, clusterSelector=ON_POOL, suspend=True))
    assert (run.status["jobDeploymentStatus"], why(run).advice) == ("Suspended", "set spec.suspend to false to go on")
    run.patch(suspend=False)
    assert run.status["jobStatus"] == "RUNNING"


def test_a_spare_keeps_its_one_admission_through_the_hand_over_and_the_next_waits_its_turn(world):
    kueue = Kueue(world, quota=1)
    small = world.apply(queued(pool()))
    first = world.one(RAY_CLUSTER)["metadata"]
    one, two = world.apply(pooled_job("one")), world.apply(pooled_job("two"))
    waiting = names(world.all(RAY_CLUSTER))
    world.run(10)
    assert (one.status["rayClusterName"], one.status["jobStatus"]) == (first["name"], "RUNNING")
    assert (kueue.admitted, names(world.all(RAY_CLUSTER)), len(world.pods("head"))) == ([first["uid"]], waiting, 1)
    assert (small.status["cause"], small.status["ready"]) == ("AwaitingAdmission", 0)
    assert "waits for Kueue to admit it from LocalQueue team" in two.status["message"]
    one.end_in_ray(then=30)
    assert (two.status["jobStatus"], len(kueue.admitted)) == ("RUNNING", 1)


def test_a_spare_that_is_being_preempted_goes_to_no_job_and_comes_back(world):
    kueue = Kueue(world)
    small = world.apply(queued(pool(maxClusters=1)))
    (spare,) = names(world.all(RAY_CLUSTER))
    kueue.quota, world.node.ends_pods = 0, False
    kueue.reconcile()
    run = world.apply(pooled_job())
    world.run(70)
    assert (run.status.get("rayClusterName"), small.status["cause"]) == (None, "AwaitingAdmission")
    world.node.ends_pods = True
    world.run()
    assert world.all(POD) == []
    kueue.quota = 1
    world.run(20)
    assert (run.status["rayClusterName"], run.status["jobStatus"]) == (spare, "RUNNING")


@places
def test_a_job_whose_cluster_is_preempted_is_disrupted_and_its_retry_waits_for_kueue(world, selector):
    kueue = Kueue(world)
    prepare(world, selector)
    run = world.apply(job(clusterSelector=selector, backoffLimit=1))
    world.run(20)
    used, kueue.quota = run.status["rayClusterName"], 0
    world.run(90)
    first = run.status["attempts"][0]
    assert (first["cause"], f"Kueue has evicted RayCluster {used}" in first["message"]) == ("Disrupted", True)
    assert "waits for Kueue to admit it" in run.condition("Waiting")["message"]
    kueue.quota = 1
    world.run(60)
    assert (run.status["attempt"], run.status["jobStatus"]) == (2, "RUNNING")


def test_no_job_is_sent_to_a_shared_cluster_that_is_being_preempted(world):
    kueue = Kueue(world)
    demo = prepare(world, ON_CLUSTER)
    kueue.quota, world.node.ends_pods = 0, False
    kueue.reconcile()
    run = world.apply(job(clusterSelector=ON_CLUSTER))
    assert (demo.status["state"], run.status["cause"], world.all(JOB)) == ("ready", "AwaitingAdmission", [])
    world.node.ends_pods = True
    world.run(5)
    assert why(demo).advice.startswith("Kueue resumes it")


@pytest.mark.parametrize(("quota", "held"), [(0, RAY_CLUSTER), (1, JOB)], ids=["itself", "its build"])
def test_a_spare_that_waits_for_kueue_is_kept(world, quota, held):
    Kueue(world, quota=quota, has_default_queue=True)
    world.node.runs_helpers = False
    small = world.apply(pool(runtimeEnvYAML="pip: [numpy]"))
    spares = names(world.all(RAY_CLUSTER))
    world.run(1900)
    assert small.condition("Waiting")["message"].startswith(f"{held.name} {names(world.all(held))[0]} waits for Kueue")
    assert names(world.all(RAY_CLUSTER)) == spares


def test_a_submitters_pod_that_kueue_gates_is_not_said_to_lack_a_node(world):
    Kueue(world)
    world.apply(pool())
    world.node.runs_helpers = world.node.starts_pods = False
    run = world.apply(pooled_job())
    gated = {"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}
    world.store.webhook = lambda pod: pod["metadata"]["labels"].update(QUEUED["labels"])
    world.node.add_pod(world.one(JOB), conditions=[gated])
    world.run(10)
    assert (run.status["cause"], "reach Ray. Pod pod-" in why(run).message) == ("AwaitingAdmission", True)


def test_spares_follow_the_pools_queue(world):
    Kueue(world, manages_all=True)
    small = world.apply(pool())
    assert (small.status["cause"], small.condition("Stalled")["status"]) == ("NoLocalQueue", "True")
    small.change(lambda obj: obj["metadata"].update(QUEUED))
    assert (queue_of(world.one(RAY_CLUSTER)), small.status["ready"]) == ("team", 1)


def test_the_null_that_kueues_webhook_writes_is_allowed_and_never_reaches_rays_autoscaler(world):
    def start_params(definition, *path):
        schema = definition.schema["properties"]["spec"]
        for field in (*path, "headGroupSpec", "rayStartParams"):
            schema = schema["properties"][field]
        return schema.get("nullable"), schema.get("default")

    of_cluster, of_job, of_service = crds.RAY[:3]
    assert start_params(of_cluster) == (None, {})
    assert start_params(of_job, "rayClusterSpec") == start_params(of_service, "rayClusterConfig") == (True, None)
    run = world.apply(job(rayClusterSpec=cluster_spec(group(1, rayStartParams=None))))
    assert run.status["jobStatus"] == "RUNNING"
    assert world.one(RAY_CLUSTER)["spec"]["workerGroupSpecs"][0]["rayStartParams"] == {}
