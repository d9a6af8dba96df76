"""The annotation by which `metaray stop` ends a job for good."""

import pytest

from metaray.kube import labels
from metaray.kube.kinds import JOB, RAY_CLUSTER, RAY_JOB
from tests.manifests import cluster, cronjob, holds, job, pool, pooled_job
from tests.world import Handle
from tests.world.endings import exits
from tests.world.store import key_of

SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
EAGER = {"backoffLimit": 5, "failurePolicy": {"rules": [{"action": "Ignore", "onCauses": ["Stopped", "AppError"]}]}}


def mark(obj):
    obj["metadata"].setdefault("annotations", {})[labels.STOP] = obj["metadata"]["uid"]


def stop(run, then=20):
    run.change(mark)
    run.world.run(then)


def assert_stopped(run):
    assert (run.outcome[0], run.outcome[2], run.status["cause"]) == ("Failed", "AppFailed", "Stopped")
    assert not run.world.node.running_jobs()
    assert not [name for name in ("Stopping", "SavingOutput", "StopRequested") if holds(run.object, name)]


@pytest.mark.parametrize(
    ("mode", "place"),
    [
        *((mode, place) for mode in ("K8sJobMode", "HTTPMode") for place in ("own", "shared", "pool")),
        ("SidecarMode", "own"),
    ],
)
def test_a_driver_is_stopped_its_output_is_kept_and_nothing_follows(world, mode, place):
    fields = {"shutdownAfterJobFinishes": True} if place == "own" else SHARED
    if place == "pool":
        fields = {"clusterSelector": {labels.POOL: "small"}}
    if place != "own":
        world.apply(cluster() if place == "shared" else pool())
    run = world.apply(job(submissionMode=mode, **fields, **({} if mode == "SidecarMode" else EAGER)))
    world.run(3)
    if mode == "SidecarMode":
        run.ray.jobs.setdefault(run.status["jobId"], {"status": "RUNNING"})
    used, run.ray.log = run.status["rayClusterName"], "epoch 1\n"
    assert world.node.running_jobs()
    stop(run)
    assert_stopped(run)
    assert (run.outcome[1], run.status["attempt"], len(world.saved_outputs())) == ("STOPPED", 1, 1)
    assert bool(world.store.get(RAY_CLUSTER, used)) == (place == "shared")
    run.wipe_status()
    world.run(20)
    assert_stopped(run)
    assert (run.status["attempt"], world.writes_during(60)) == (1, [])


@pytest.mark.parametrize(
    "manifest",
    [pooled_job(), job(suspend=True, shutdownAfterJobFinishes=True), job(submissionMode="InteractiveMode")],
    ids=["queued", "suspended", "interactive"],
)
def test_a_job_without_a_driver_is_stopped(world, manifest):
    run = world.apply(manifest)
    stop(run)
    assert_stopped(run)
    assert "before attempt 1 had a driver" in run.status["message"]
    run.patch(suspend=False)
    assert (run.outcome[0], world.all(JOB), world.node.submissions) == ("Failed", [], {})
    assert labels.QUEUED_FOR not in run.object["metadata"].get("labels", {})


def test_a_job_that_has_no_status_yet_gets_no_cluster(world):
    run = Handle(world, key_of(world.store.create(job())))
    stop(run)
    assert_stopped(run)
    assert not world.written("create", RAY_CLUSTER)


def test_a_cluster_that_is_starting_goes_and_the_job_never_reaches_ray(world):
    world.node.starts_pods = False
    run = world.apply(
        job(deletionStrategy={"onSuccess": {"policy": "DeleteNone"}, "onFailure": {"policy": "DeleteCluster"}})
    )
    stop(run)
    world.node.starts_pods = True
    world.run(20)
    assert_stopped(run)
    assert (world.all(RAY_CLUSTER), world.node.submissions) == ([], {})


def test_a_back_off_is_cut_short_and_the_failures_keep_their_causes(world):
    world.apply(cluster())
    run = world.apply(job(**SHARED, **EAGER))
    for pause in (12, 20, 25, 12):
        exits(run, 1, "boom", then=pause)
    assert run.condition("Waiting")["reason"] == "RetryBackOff"
    stop(run, then=1)
    assert_stopped(run)
    assert [attempt["cause"] for attempt in run.status["attempts"]] == [*["AppError"] * 4, "Stopped"]


@pytest.mark.parametrize("edit", [{"runtimeEnvYAML": "a: ["}, {"submissionMode": "Other"}])
@pytest.mark.parametrize("suspend", [False, True])
def test_an_invalid_edit_does_not_keep_a_job_from_being_stopped(world, edit, suspend):
    run = world.apply(job(suspend=suspend, shutdownAfterJobFinishes=True))
    run.patch(**edit)
    stop(run)
    assert_stopped(run)


@pytest.mark.parametrize(
    ("in_ray", "state", "cause"), [("SUCCEEDED", "Complete", None), ("FAILED", "Failed", "AppError")]
)
@pytest.mark.parametrize("is_seen", [True, False], ids=["recorded", "only in Ray"])
def test_a_job_that_has_ended_keeps_its_outcome(world, in_ray, state, cause, is_seen):
    run = world.apply(job(submissionMode="HTTPMode"))
    report = {"driver_exit_code": 3, "error_type": "JOB_ENTRYPOINT_COMMAND_ERROR"} if cause else {}
    world.node.end_job(run.ray, run.status["jobId"], in_ray, "", **report)
    if is_seen:
        world.run(20)
    stop(run)
    assert (run.outcome[:2], run.status.get("cause")) == ((state, in_ray), cause)


def test_a_stop_that_takes_time_is_acknowledged(world):
    world.apply(cluster())
    run = world.apply(job(**SHARED))
    world.node.runs_helpers = False
    run.patch(suspend=True)
    stop(run, then=1)
    assert (run.outcome[0], holds(run.object, "StopRequested")) == ("Suspending", True)
    world.node.runs_helpers = True
    world.run(20)
    assert_stopped(run)


def test_a_copy_of_a_stopped_job_runs(world):
    run = world.apply(job())
    stop(run)
    copy = world.apply(job("copy", metadata={"annotations": run.object["metadata"]["annotations"]}))
    assert copy.outcome[0] == "Running"


def test_a_cron_jobs_job_stays_stopped_and_the_next_one_runs(world):
    world.apply(cronjob("* * * * *", concurrencyPolicy="Forbid"))
    world.run(61)
    run = Handle(world, key_of(world.one(RAY_JOB)))
    stop(run)
    assert_stopped(run)
    world.run(45)
    assert sorted(obj["status"]["jobDeploymentStatus"] for obj in world.all(RAY_JOB)) == ["Failed", "Running"]
