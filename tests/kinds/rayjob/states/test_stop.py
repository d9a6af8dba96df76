"""Jobs on a shared cluster, which has to be told to stop them."""

import pytest

from metaray.kube import labels
from metaray.kube.kinds import JOB, RAY_JOB, SERVICE
from tests.manifests import cluster, env_of, job, template

SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
in_both_modes = pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode"])


@pytest.fixture
def in_ray(world):
    world.apply(cluster())
    return lambda: {name: job["status"] for name, job in world.node.ray("demo").jobs.items()}


@in_both_modes
def test_suspension_stops_the_job_and_resuming_submits_it_under_a_new_id(world, in_ray, mode):
    run = world.apply(job(**SHARED, submissionMode=mode, jobId="train"))
    world.run(2)
    run.patch(suspend=True)
    world.run(5)
    assert (run.outcome[0], in_ray(), world.all(JOB)) == ("Suspended", {"train": "STOPPED"}, [])
    assert world.writes_during(600) == []
    run.patch(suspend=False)
    world.run(2)
    assert (run.outcome[0], in_ray()) == ("Running", {"train": "STOPPED", "train-2": "RUNNING"})


def test_a_job_is_not_suspended_until_ray_has_stopped_it(world, in_ray):
    run = world.apply(job(**SHARED))
    world.node.runs_helpers = False
    run.patch(suspend=True)
    run.patch(suspend=False)
    world.run(600)
    assert (run.outcome[0], list(in_ray().values())) == ("Suspending", ["RUNNING"])
    assert "job-stop" in run.condition("Running")["message"]
    world.node.end_helper(world.store.get(JOB, "job-stop"), "Failed")
    world.node.runs_helpers = True
    world.run(5)
    assert (run.outcome[0], list(in_ray().values())) == ("Running", ["STOPPED", "RUNNING"])


def test_a_job_that_succeeds_before_it_is_stopped_is_complete(world, in_ray):
    run = world.apply(job(**SHARED))
    world.node.runs_helpers = False
    run.patch(suspend=True)
    run.end_in_ray(then=2)
    run.patch(suspend=False)
    assert (run.outcome, len(in_ray())) == (("Complete", "SUCCEEDED", None), 1)


def test_a_job_that_is_suspended_before_its_submitter_runs_never_reaches_ray(world, in_ray):
    world.node.runs_helpers = False
    run = world.apply(job(**SHARED))
    run.patch(suspend=True)
    world.node.runs_helpers = True
    world.run(5)
    assert (run.outcome[0], in_ray()) == ("Suspended", {})


@in_both_modes
def test_a_deadline_stops_the_job(world, in_ray, mode):
    run = world.apply(job(**SHARED, submissionMode=mode, activeDeadlineSeconds=30))
    world.run(35)
    assert (run.outcome, list(in_ray().values())) == (("Failed", "STOPPED", "DeadlineExceeded"), ["STOPPED"])
    assert world.writes_during(600) == []


@pytest.mark.parametrize("has_cluster", [False, True])
def test_a_job_that_missed_its_deadline_never_stops_a_later_one_of_its_id(world, has_cluster):
    world.node.starts_pods = False
    if has_cluster:
        world.apply(cluster())
    first = world.apply(job("first", **SHARED, jobId="train", preRunningDeadlineSeconds=5))
    world.run(30)
    world.node.starts_pods = True
    if not has_cluster:
        world.apply(cluster())
    world.run(30)
    second = world.apply(job("second", **SHARED, jobId="train"))
    world.loop.restart()
    world.run(30)
    first.delete()
    world.run(30)
    assert (first.object, second.outcome) == (None, ("Running", "RUNNING", None))


def test_a_retry_first_stops_a_driver_that_has_outlived_its_submitter(world, in_ray):
    run = world.apply(job(**SHARED, backoffLimit=1, submitterPodTemplate=template(command=["mine"])))
    world.node.submit(world.node.ray("demo"), run.status["jobId"])
    world.run(2)
    world.node.end_helper(world.one(JOB), "Failed")
    world.run(5)
    world.node.submit(world.node.ray("demo"), run.status["jobId"])
    world.run(5)
    assert (run.status["attempt"], list(in_ray().values())) == (2, ["STOPPED", "RUNNING"])


@pytest.mark.parametrize("fields", [SHARED, {}], ids=["shared", "own"])
def test_the_driver_reads_the_number_of_its_attempt(world, in_ray, fields):
    run = world.apply(job(**fields, backoffLimit=1, runtimeEnvYAML="env_vars: {MINE: kept}"))
    run.end_in_ray("FAILED", then=5)
    assert [body["runtime_env"]["env_vars"] for body in world.node.sent.values()] == [
        {"METARAY_JOB_ATTEMPT": number, "MINE": "kept"} for number in "12"
    ]
    assert env_of(world.one(JOB)["spec"]["template"]["spec"]["containers"][0])["METARAY_JOB_ATTEMPT"] == "2"


@in_both_modes
def test_a_suspended_job_whose_status_is_wiped_resumes_as_a_new_attempt(world, in_ray, mode):
    run = world.apply(job(**SHARED, submissionMode=mode))
    run.patch(suspend=True)
    world.run(5)
    run.wipe_status()
    run.patch(suspend=False)
    world.run(5)
    assert (run.outcome[0], list(in_ray().values())) == ("Running", ["STOPPED", "RUNNING"])


@pytest.mark.parametrize("fields", [SHARED, {"shutdownAfterJobFinishes": True}], ids=["shared", "own"])
def test_a_stop_that_only_its_job_knows_of_is_not_repeated_while_the_status_cannot_be_written(world, in_ray, fields):
    run = world.apply(job(**fields))
    world.node.runs_helpers = False
    run.patch(suspend=True)
    world.node.runs_helpers, world.node.answers, world.loop.loses_status_of = True, False, [RAY_JOB]
    world.run(10)
    world.loop.loses_status_of = ()
    world.run(20)
    assert (world.written("create", JOB).count("job-stop"), run.outcome[0]) == (1, "Suspended")


@pytest.mark.parametrize("suspend", [False, True])
def test_an_outcome_outlasts_its_status_while_the_cache_lacks_the_service_with_its_copy(world, in_ray, suspend):
    run = world.apply(job(**SHARED))
    world.lag(SERVICE)
    run.end_in_ray("FAILED", then=5)
    run.patch(suspend=suspend)
    if suspend:  # then no child at all shows that it has run
        world.delete(world.one(JOB))
    world.node.ray("demo").jobs.clear()
    run.wipe_status()
    world.run(5)
    assert run.outcome[0] is None
    world.catch_up()
    assert (run.outcome[0], in_ray()) == ("Failed", {})
