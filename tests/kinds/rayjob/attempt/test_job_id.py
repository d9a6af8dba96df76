"""A job never takes the outcome of another that has its `jobId`."""

import pytest

from metaray.kube import labels
from tests.manifests import cluster, job, template

NIGHTLY = {"clusterSelector": {labels.CLUSTER: "demo"}, "jobId": "nightly"}
SUBMITTERS = [{}, {"submissionMode": "HTTPMode"}, {"submitterPodTemplate": template(command=["mine"])}]


@pytest.fixture(autouse=True)
def ray(world):
    world.apply(cluster())
    return world.node.ray("demo")


def assert_refused(run):
    assert run.outcome == ("Failed", None, "SubmissionFailed")
    assert run.status["message"].startswith("spec.jobId: RayCluster demo has another job with the id nightly")


@pytest.mark.parametrize("fields", SUBMITTERS)
def test_an_id_that_an_earlier_rayjob_has_used_fails_the_job(world, fields):
    first = world.apply(job(**NIGHTLY))
    first.end_in_ray()
    first.delete()
    run = world.apply(job(**NIGHTLY, **fields))
    world.run(5)
    assert_refused(run)


@pytest.mark.parametrize("fields", SUBMITTERS)
def test_a_job_that_somebody_has_submitted_by_hand_is_neither_taken_over_nor_stopped(world, ray, fields):
    world.node.submit(ray, "nightly")
    run = world.apply(job(**NIGHTLY, **fields))
    world.run(5)
    assert_refused(run)
    run.delete()
    world.run(5)
    assert list(world.node.running_jobs()) == ["nightly"]


@pytest.mark.parametrize("fields", SUBMITTERS[:2])
def test_of_two_jobs_that_race_for_one_id_only_one_has_it(world, fields):
    world.node.runs_helpers = False
    first, second = (world.apply(job(name, **NIGHTLY, **fields)) for name in ("first", "second"))
    world.node.runs_helpers = True
    world.run(5)
    assert_refused(second)
    first.end_in_ray(then=5)
    assert first.outcome == ("Complete", "SUCCEEDED", None)


@pytest.mark.parametrize("fields", SUBMITTERS[:2])
def test_an_id_that_is_taken_while_the_submitter_starts_fails_the_job(world, ray, fields):
    world.node.runs_helpers = False
    run = world.apply(job(**NIGHTLY, **fields))
    world.node.submit(ray, "nightly")
    world.run(5)
    assert_refused(run)


@pytest.mark.parametrize("fields", SUBMITTERS[:2])
def test_a_job_knows_its_own_after_it_has_lost_its_status(world, fields):
    run = world.apply(job(**NIGHTLY, **fields))
    world.run(60)
    run.wipe_status()
    run.end_in_ray(then=20)
    assert (run.outcome, world.node.submissions["nightly"]) == (("Complete", "SUCCEEDED", None), 1)


def test_a_job_that_ray_has_lost_does_not_take_the_outcome_of_its_successor(world, ray):
    run = world.apply(job(**NIGHTLY, submissionMode="HTTPMode"))
    world.run(60)
    world.node.submit(ray, "nightly")
    run.end_in_ray(then=20)
    assert run.outcome == ("Failed", "FAILED", "AppFailed")
