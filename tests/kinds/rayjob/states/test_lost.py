"""A job's outcome when its head, its submitter or the way to Ray is lost."""

import pytest

from metaray.kinds.rayjob.cleanup import janitor
from metaray.kube import labels
from metaray.kube.kinds import JOB, RAY_CLUSTER, RAY_JOB
from tests.manifests import cluster, cluster_spec, group, job, names, template

REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}


def running(world, **fields):
    run = world.apply(job(**fields))
    world.run(5)
    assert run.outcome[:2] == ("Running", "RUNNING")
    return run


@pytest.mark.parametrize("retries", [0, 2])
def test_in_http_mode_a_lost_job_fails_its_attempt(world, retries):
    run = running(world, submissionMode="HTTPMode", backoffLimit=retries)
    for _ in range(5):
        world.delete(world.head)
        world.run(30)
    assert (run.outcome[::2], list(world.node.submissions.values())) == (("Failed", "AppFailed"), [1] * (retries + 1))


def test_in_http_mode_a_job_that_is_lost_before_it_was_seen_is_not_sent_again(world):
    world.node.on_submit = lambda job_id: setattr(world.node, "answers", False)
    run = world.apply(job(submissionMode="HTTPMode"))
    world.delete(world.head)
    world.node.answers = True
    world.run(30)
    assert (run.outcome[::2], list(world.node.submissions.values())) == (("Failed", "AppFailed"), [1])


def test_in_interactive_mode_a_lost_job_fails(world):
    run = world.apply(job(submissionMode="InteractiveMode", jobId="mine"))
    world.node.submit(world.node.ray(run.status["rayClusterName"]), "mine")
    world.run(5)
    world.delete(world.head)
    world.run(30)
    assert run.outcome[::2] == ("Failed", "AppFailed")


@pytest.mark.parametrize("driver_is_on_the_head", [True, False])
def test_a_driver_that_went_with_a_fault_tolerant_head_fails_the_job(world, driver_is_on_the_head):
    run = running(world, rayClusterSpec=cluster_spec(group(), **REDIS))
    name, world.node.runs_helpers, world.node.starts_pods = run.status["rayClusterName"], False, False
    in_redis = world.node.ray(name).jobs
    world.delete(world.head)
    world.run(2)
    world.node.start(world.head)
    world.node.ray(name).jobs = in_redis
    if not driver_is_on_the_head:
        in_redis[run.status["jobId"]]["driver_node_id"] = world.head["metadata"]["uid"]  # a node that is alive
    world.run(70)
    assert run.outcome[::2] == (("Failed", "AppFailed") if driver_is_on_the_head else ("Running", None))


def test_a_head_that_does_not_come_back_costs_one_attempt(world):
    run = running(world, backoffLimit=1)
    world.node.starts_pods = False
    world.delete(world.head)
    world.run(330)
    assert (run.status["attempt"], run.outcome[0]) == (2, "Initializing")


def test_two_short_outages_do_not_add_up(world):
    run = world.apply(job(submissionMode="InteractiveMode", jobId="not-yet"))
    for _ in range(2):
        world.node.answers = False
        world.run(200)
        world.node.answers = True
        world.run(200)
    assert run.outcome[0] == "Running"


@pytest.mark.parametrize("own", [{}, {"submitterPodTemplate": template(command=["mine"])}])
def test_evicted_submitters_fail_no_healthy_job(world, own):
    run = world.apply(job(**own))
    if own:
        world.node.submit(world.node.ray(run.status["rayClusterName"]), run.status["jobId"])
    world.run(5)
    first = world.one(JOB)
    world.node.set_status(
        first, failed=3, conditions=[{"type": "Failed", "status": "True", "lastTransitionTime": "2030-01-01T00:00:05Z"}]
    )
    world.run(60)
    assert (run.outcome[0], world.one(JOB)["metadata"]["uid"] == first["metadata"]["uid"]) == ("Running", bool(own))
    run.end_in_ray(then=15)
    assert (run.outcome, list(world.node.submissions.values())) == (("Complete", "SUCCEEDED", None), [1])


def test_no_submitter_pod_is_started_after_the_job_has_failed(world):
    run = running(world, activeDeadlineSeconds=10)
    world.node.runs_helpers = False
    world.run(10)
    assert (run.outcome[0], names(world.all(JOB))) == ("Failed", ["job", "job-stop"])  # the first one's pod has the log
    world.node.set_status(world.store.get(JOB, "job"), failed=1)
    world.run()
    assert names(world.all(JOB)) == ["job-stop"]


def test_a_cluster_that_is_created_suspended_is_resumed_with_the_spec(world):
    run = world.apply(job(rayClusterSpec=cluster_spec(suspend=True)))
    assert run.condition("Waiting")["reason"] == "Suspended"
    run.patch(rayClusterSpec={"suspend": False})
    world.run(5)
    assert (run.outcome[1], len(world.written("create", RAY_CLUSTER))) == ("RUNNING", 1)


def test_the_janitor_reads_only_a_batch_of_many_expired_jobs_in_one_sync(world, monkeypatch):
    monkeypatch.setattr(janitor, "BATCH", 3)
    world.apply(cluster())
    for number in range(10):
        world.apply(job(f"job-{number}", clusterSelector={labels.CLUSTER: "demo"}, deleteAfterJobFinishes=True))
    deleted = []
    world.loop.before_applying = lambda: deleted.append(0)
    world.loop.on_delete = lambda parent, child: deleted.append(deleted.pop() + (child["kind"] == "RayJob"))
    world.node.end_running_jobs("SUCCEEDED")
    world.run(10)
    assert (world.all(RAY_JOB), sum(deleted), max(deleted)) == ([], 10, 3)
