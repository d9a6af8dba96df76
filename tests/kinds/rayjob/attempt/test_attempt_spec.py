"""An attempt goes on, ends and is cleaned up by what it started with."""

import pytest

from metaray.kube import labels
from metaray.kube.kinds import JOB, RAY_CLUSTER
from tests.manifests import cluster, cluster_spec, job, names, pool, pooled_job

SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
ON_THE_POOL = {"clusterSelector": {labels.CLUSTER: None, labels.POOL: "small"}}
INVALID_EDITS = [
    {"runtimeEnvYAML": "a: ["},
    {"activeDeadlineSeconds": -1},
    {"submissionMode": "Other"},
    {"backoffLimit": "many"},
    {"clusterSelector": {"other": "key", labels.POOL: None}, "rayClusterSpec": None},
]
with_invalid_edits = pytest.mark.parametrize("edit", INVALID_EDITS, ids=lambda edit: next(iter(edit)))


@with_invalid_edits
def test_an_invalid_edit_lifts_neither_the_deadline_nor_the_cleanup(world, edit):
    run = world.apply(job(activeDeadlineSeconds=120, shutdownAfterJobFinishes=True))
    run.patch(**edit)
    assert (run.outcome[0], run.status["cause"]) == ("Running", "ValidationFailed")
    world.run(125)
    assert (run.outcome, world.all(RAY_CLUSTER)) == (("Failed", "STOPPED", "DeadlineExceeded"), [])
    assert world.writes_during(600) == []


@with_invalid_edits
def test_after_an_invalid_edit_a_job_ends_frees_its_pools_cluster_and_expires(world, edit):
    world.apply(pool())
    run = world.apply(pooled_job(deleteAfterSeconds=60))
    world.run(5)
    taken = run.status["rayClusterName"]
    run.patch(**edit)
    run.end_in_ray(then=5)
    assert (run.outcome[0], taken in names(world.all(RAY_CLUSTER))) == ("Complete", False)
    world.run(60)
    assert run.object is None


def test_no_attempt_is_made_from_an_invalid_spec(world):
    run = world.apply(job(backoffLimit=1))
    run.patch(runtimeEnvYAML="a: [")
    run.end_in_ray("FAILED", then=60)
    assert (run.outcome[0], run.condition("Waiting")["reason"], world.all(RAY_CLUSTER)) == (
        "Retrying",
        "InvalidSpec",
        [],
    )
    run.patch(runtimeEnvYAML=None)
    assert (run.outcome[0], run.status["attempt"]) == ("Running", 2)


def test_an_attempt_that_is_starting_gets_no_submitter_from_an_invalid_spec_but_keeps_its_deadline(world):
    world.node.starts_pods = False
    run = world.apply(job(preRunningDeadlineSeconds=60))
    run.patch(runtimeEnvYAML="a: [")
    world.node.starts_pods = True
    world.run(65)
    assert (run.outcome[2], world.written("create", JOB)) == ("PreRunningDeadlineExceeded", [])


def test_an_invalid_spec_does_not_keep_a_queue_from_taking_its_room_back(world):
    run = world.apply(job(shutdownAfterJobFinishes=True))
    run.patch(runtimeEnvYAML="a: [", suspend=True)
    world.run(5)
    assert (run.outcome[0], world.all(RAY_CLUSTER)) == ("Suspended", [])


@pytest.mark.parametrize(
    "edit",
    [ON_THE_POOL, {"clusterSelector": None, "rayClusterSpec": cluster_spec()}, {"submissionMode": "InteractiveMode"}],
    ids=["pool", "own", "mode"],
)
@pytest.mark.parametrize("end", ["deletion", "deadline"])
def test_the_driver_is_stopped_where_it_runs_whatever_the_spec_now_says(world, edit, end):
    world.apply(cluster())
    run = world.apply(job(**SHARED, activeDeadlineSeconds=120))
    run.patch(**edit)
    assert (run.outcome[:2], bool(run.condition("FieldsIgnored"))) == (("Running", "RUNNING"), True)
    if end == "deletion":
        run.delete()
    world.run(125)
    assert (world.node.running_jobs(), names(world.all(RAY_CLUSTER))) == ({}, ["demo"])


def test_a_cluster_is_cleaned_up_by_the_fields_that_were_written_for_it(world):
    run = world.apply(job(shutdownAfterJobFinishes=True))
    run.patch(**SHARED, rayClusterSpec=None, shutdownAfterJobFinishes=None)
    run.wipe_status()
    run.end_in_ray(then=5)
    assert (run.outcome[0], world.all(RAY_CLUSTER)) == ("Complete", [])
    assert "spec.shutdownAfterJobFinishes" in run.condition("FieldsIgnored")["message"]


def test_the_next_attempt_runs_where_the_spec_now_says(world):
    world.apply(cluster())
    world.apply(pool())
    run = world.apply(job(**SHARED, backoffLimit=1))
    run.patch(**ON_THE_POOL)
    run.end_in_ray("FAILED", then=10)
    assert (run.outcome[:2], run.status["rayClusterName"].startswith("small-")) == (("Running", "RUNNING"), True)


def test_a_job_in_a_queue_can_be_moved(world):
    world.apply(cluster())
    run = world.apply(pooled_job(pool="absent"))
    run.patch(clusterSelector={labels.POOL: None, labels.CLUSTER: "demo"})
    assert (run.outcome[1], run.status["attempt"], run.status["rayClusterName"]) == ("RUNNING", 1, "demo")
