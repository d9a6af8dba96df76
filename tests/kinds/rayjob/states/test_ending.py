"""A failed attempt's driver is stopped, and `jobStatus` follows it."""

import pytest

from metaray.kube import labels
from metaray.kube.kinds import EVENT, JOB, RAY_CLUSTER
from tests.manifests import cluster, cluster_spec, group, holds, job, pool

PLACES = {
    "own": {},
    "shared": {"clusterSelector": {labels.CLUSTER: "demo"}},
    "pool": {
        "clusterSelector": {labels.POOL: "small"},
        "shutdownAfterJobFinishes": True,
        "ttlSecondsAfterFinished": 9000,
    },
}
RULES = [{"policy": "DeleteCluster", "condition": {"jobStatus": outcome}} for outcome in ("SUCCEEDED", "FAILED")]


def running(world, place="own", **fields):
    if place != "own":
        world.apply(cluster() if place == "shared" else pool())
    run = world.apply(job(**PLACES[place], **fields))
    world.run(5)
    assert run.outcome[:2] == ("Running", "RUNNING")
    return run


def miss_the_deadline(world, run):
    run.patch(activeDeadlineSeconds=1)


def fall_silent(world, run):
    world.node.answers = False
    world.run(400)


def lose_the_follower(world, run):
    world.node.end_helper(world.store.get(JOB, "job"))
    world.run(31)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("fail", [miss_the_deadline, fall_silent, lose_the_follower])
def test_whatever_fails_an_attempt_its_driver_is_stopped_and_its_cluster_stays(world, place, fail):
    run = running(world, place)
    fail(world, run)
    world.run(5)
    assert (run.outcome[:2], world.node.running_jobs()) == (("Failed", "STOPPED"), {})
    assert world.store.get(RAY_CLUSTER, run.status["rayClusterName"])
    assert (run.condition("Stopping"), world.store.get(JOB, "job-stop")) == (None, None)
    assert world.writes_during(600) == []


def test_until_then_the_status_says_that_it_runs(world):
    run = running(world)
    world.node.runs_helpers = False
    miss_the_deadline(world, run)
    world.run(600)
    assert (run.outcome, holds(run.object, "Stopping")) == (("Failed", "RUNNING", "DeadlineExceeded"), True)


def test_a_cluster_that_is_due_goes_even_if_the_stop_hangs_and_the_status_follows_its_pods(world):
    run = running(world, shutdownAfterJobFinishes=True)
    world.node.runs_helpers = world.node.ends_pods = False
    miss_the_deadline(world, run)
    world.run(20)
    assert (world.all(RAY_CLUSTER), run.outcome[1]) == ([], "RUNNING")
    world.node.ends_pods = True
    world.run(5)
    assert (run.outcome[1], run.condition("Stopping")) == ("STOPPED", None)


@pytest.mark.parametrize("starts_pods", [True, False], ids=["running", "never submitted"])
@pytest.mark.parametrize(
    "strategy",
    [{"deletionRules": RULES}, {"onSuccess": {"policy": "DeleteNone"}, "onFailure": {"policy": "DeleteCluster"}}],
)
def test_the_rules_for_a_failure_cover_a_deadline(world, strategy, starts_pods):
    world.node.starts_pods = starts_pods
    run = world.apply(job(activeDeadlineSeconds=60, deletionStrategy=strategy))
    world.run(65)
    assert (run.outcome[0], world.all(RAY_CLUSTER), run.condition("ClusterKept")) == ("Failed", [], None)


def test_a_cluster_that_no_rule_covers_is_named(world):
    run = running(world, deletionStrategy={"deletionRules": RULES})
    run.end_in_ray("STOPPED", then=5)
    assert run.status["rayClusterName"] in run.condition("ClusterKept")["message"]
    assert [event["reason"] for event in world.all(EVENT)].count("ClusterKept") == 1


def test_a_sidecar_that_submits_after_the_job_has_failed_has_its_driver_stopped(world):
    world.node.starts_pods = False
    run = world.apply(job(submissionMode="SidecarMode", preRunningDeadlineSeconds=10))
    world.run(60)
    assert (run.outcome[0], holds(run.object, "Stopping"), world.all(JOB)) == ("Failed", False, [])
    world.node.starts_pods = True
    world.run(20)
    assert (run.outcome[1], world.node.running_jobs()) == ("STOPPED", {})


def test_a_driver_that_outlives_a_fault_tolerant_head_is_stopped_when_ray_is_back(world):
    run = running(world, rayClusterSpec=cluster_spec(group(), gcsFaultToleranceOptions={"redisAddress": "redis:6379"}))
    in_redis, world.node.starts_pods = run.ray.jobs, False
    in_redis[run.status["jobId"]]["driver_node_id"] = world.workers[0]["metadata"]["uid"]
    world.delete(world.head)
    world.run(400)
    assert run.outcome[:2] == ("Failed", "RUNNING")
    world.node.start(world.head)
    run.ray.jobs = in_redis
    world.run(20)
    assert (run.outcome[1], world.node.running_jobs()) == ("STOPPED", {})


def test_a_job_on_a_shared_cluster_expires_only_once_its_driver_has_ended(world):
    run = running(world, "shared", deleteAfterJobFinishes=True)
    world.node.runs_helpers = False
    miss_the_deadline(world, run)
    world.run(600)
    assert run.object
    world.node.runs_helpers = True
    world.run(20)
    assert (run.object, world.node.running_jobs()) == (None, {})


def test_a_deletion_that_could_not_stop_the_driver_says_so(world):
    run = running(world, "shared")
    job_id, world.node.runs_helpers = run.status["jobId"], False
    run.delete()
    world.run(65)
    (warning,) = (event for event in world.all(EVENT) if event["reason"] == "DriverNotStopped")
    assert (run.object, job_id in warning["message"]) == (None, True)


def test_a_status_that_is_lost_meanwhile_does_not_end_the_stop(world):
    run = running(world)
    world.node.runs_helpers = False
    miss_the_deadline(world, run)
    world.delete(world.store.get(JOB, "job-stop"))
    run.wipe_status()
    world.node.runs_helpers = True
    world.run(5)
    assert (run.outcome[:2], world.node.running_jobs()) == (("Failed", "STOPPED"), {})
