"""Time in which the operator was away counts against nobody, and a wait's clock starts with its cause."""

from datetime import timedelta

import pytest

from metaray.api.base import timestamp
from metaray.kube import labels
from metaray.kube.kinds import JOB, RAY_CLUSTER
from tests.manifests import cluster, group, holds, job, names, pool, pooled_job, service
from tests.world.store import key_of

HOUR = 3600
UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "message": "Insufficient cpu"}]}
CANNOT_PULL = {"containerStatuses": [{"name": "ray", "state": {"waiting": {"reason": "ErrImagePull"}}}]}


def test_two_failed_polls_either_side_of_an_outage_fail_no_job(world):
    run = world.apply(job())
    world.run(5)
    world.node.answers = False
    world.run(15)
    assert "jobStatusCheckFailureStartTime" in run.status
    world.outage(HOUR)
    assert (run.outcome[0], run.condition("Stalled")) == ("Running", None)
    world.run(240)
    assert run.outcome[0] == "Running"
    world.run(60)
    assert run.outcome[2] == "JobStatusCheckTimeoutExceeded"


@pytest.mark.parametrize("field", ["preRunningDeadlineSeconds", "activeDeadlineSeconds"])
def test_a_job_that_could_not_start_without_the_operator_gets_that_time_back(world, field):
    world.node.starts_pods = False
    run = world.apply(job(**{field: 100}))
    world.node.starts_pods = True
    world.outage(HOUR)
    world.run(80)
    assert run.outcome[:2] == ("Running", "RUNNING")
    world.run(21)
    assert run.outcome[0] == ("Failed" if field == "activeDeadlineSeconds" else "Running")


def test_a_driver_that_has_run_past_its_deadline_meanwhile_has_had_its_time(world):
    run = world.apply(job(activeDeadlineSeconds=100))
    world.run(5)
    world.outage(HOUR)
    assert run.outcome[2] == "DeadlineExceeded"


def test_a_submitter_that_has_finished_meanwhile_and_one_failed_poll_fail_no_job(world):
    run = world.apply(job())
    world.run(5)
    world.node.end_helper(world.one(JOB))
    world.node.answers = False
    world.outage(HOUR)
    world.node.answers = True
    run.end_in_ray(then=5)
    assert run.outcome == ("Complete", "SUCCEEDED", None)


def test_a_job_that_is_deleted_meanwhile_still_has_its_driver_stopped(world):
    world.apply(cluster())
    run = world.apply(job(clusterSelector={labels.CLUSTER: "demo"}))
    world.store.delete(run.object)
    world.outage(HOUR)
    world.run(5)
    assert (run.object, world.node.running_jobs()) == (None, {})


def test_a_cluster_that_is_deleted_meanwhile_still_has_its_keys_removed(world):
    demo = world.apply(cluster(gcsFaultToleranceOptions={"redisAddress": "redis:6379"}))
    world.store.delete(demo.object)
    world.outage(HOUR)
    world.run(5)
    assert names(world.all(JOB)) == ["demo-redis-cleanup"]


def test_a_service_has_all_of_its_time_to_start(world):
    world.node.starts_pods = False
    shop = world.apply(service(metadata={"annotations": {"ray.io/initializing-timeout": "1m"}}))
    world.node.starts_pods = True
    world.outage(HOUR)
    world.run(10)
    assert holds(shop.object, "Ready")


def test_a_pool_keeps_a_spare_that_could_not_start_meanwhile(world):
    world.node.starts_pods = False
    world.apply(pool())
    world.outage(HOUR)
    world.run(60)
    assert len(world.written("create", RAY_CLUSTER)) == 1


def test_a_pool_is_not_idle_for_a_job_that_came_meanwhile(world):
    world.apply(pool(idleTimeoutSeconds=600))
    (spare,) = names(world.all(RAY_CLUSTER))
    key = key_of(world.store.create(pooled_job()))
    world.loop.stalled = ["/rayjob/sync"]
    world.outage(HOUR)
    world.loop.stalled = ()
    world.run(5)
    assert world.store.objects[key]["status"]["rayClusterName"] == spare


def test_a_cluster_is_stalled_only_when_the_present_cause_has_lasted(world):
    world.node.starts_pods = False
    demo = world.apply(cluster())
    world.run(360)
    world.node.set_status(world.head, **UNSCHEDULABLE)
    world.run(290)
    assert (demo.status["cause"], demo.condition("Stalled")) == ("Unschedulable", None)
    world.run(11)
    assert holds(demo.object, "Stalled")


@pytest.mark.parametrize(("before", "after"), [({}, CANNOT_PULL), (UNSCHEDULABLE, {"conditions": []})])
def test_a_spare_is_replaced_only_when_the_present_cause_has_lasted(world, before, after):
    world.node.starts_pods = False
    world.apply(pool())
    world.node.set_status(world.head, **before)
    world.run(870)
    world.node.set_status(world.head, **after)
    world.run(10 if after is CANNOT_PULL else 600)
    assert len(world.written("create", RAY_CLUSTER)) == 1


def is_unready(world, pod, *, started, since):
    def at(seconds):
        return timestamp(world.store.now + timedelta(seconds=seconds))

    world.node.set_status(
        pod,
        phase="Running",
        conditions=[{"type": "Ready", "status": "False", "lastTransitionTime": at(since)}],
        containerStatuses=[{"name": "ray", "state": {"running": {"startedAt": at(started)}}}],
    )
    world.run()


@pytest.mark.parametrize("role", ["head", "worker"])
def test_a_pod_that_has_been_ready_is_not_starting(world, role):
    demo = world.apply(cluster(group()))
    (pod,) = world.pods(role)
    is_unready(world, pod, started=-60, since=0)
    assert (demo.status["cause"], demo.condition("Stalled")) == ("PodNotReady", None)
    assert demo.status["reason"] == f"Pod {pod['metadata']['name']} stopped being ready at 2030-01-01T00:00:00Z"
    world.run(HOUR)
    assert (holds(demo.object, "Stalled"), world.writes_during(HOUR)) == (True, [])


def test_a_pod_that_never_becomes_ready_is_not_starting_for_ever(world):
    demo = world.apply(cluster(group()))
    is_unready(world, world.workers[0], started=0, since=-3)
    assert demo.status["cause"] == "Starting"
    world.run(600)
    assert demo.status["cause"] == "PodNotReady"
