"""A finished job keeps its cluster for a download, for a bounded time."""

import pytest

from metaray.api.download import Report
from metaray.kube import labels
from metaray.kube.kinds import EVENT, RAY_CLUSTER, RAY_JOB
from metaray.view import summary
from tests.manifests import cluster, job, pool
from tests.world import endings

SHUT_DOWN = {"shutdownAfterJobFinishes": True}
POOLED = {"clusterSelector": {labels.POOL: "small"}}
SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}


def running(world, fields=SHUT_DOWN, **more):
    if "clusterSelector" in fields:
        world.apply(pool() if fields is POOLED else cluster())
    run = world.apply(job(download={"paths": ["out"]}, **fields, **more))
    world.run(5)
    return run


def finished(world, fields=SHUT_DOWN):
    run = running(world, fields)
    run.end_in_ray(then=5)
    assert run.outcome[0] == "Complete"
    return run


def report(run, stage, uid=None):
    told = Report(uid=uid or run.object["metadata"]["uid"], stage=stage, time=str(run.world.store.now))
    key, _, value = told.as_annotation().partition("=")
    run.change(lambda obj: obj["metadata"].setdefault("annotations", {}).update({key: value}))


def has_cluster(run):
    return bool(run.world.store.get(RAY_CLUSTER, run.status["rayClusterName"]))


def warnings(world):
    return [event["message"] for event in world.all(EVENT) if event["reason"] == "ResultsNotDownloaded"]


def row(run):
    return summary.of(RAY_JOB, run.object)


@pytest.mark.parametrize("fields", [SHUT_DOWN, POOLED])
def test_the_cluster_stays_until_the_download_and_then_goes_at_once(world, fields):
    run = finished(world, fields)
    world.run(500)
    assert (has_cluster(run), row(run).cause) == (True, "AwaitingDownload")
    assert "metaray wait" in str(row(run).explanation)
    report(run, "Downloaded")
    assert (has_cluster(run), warnings(world), run.condition("Waiting"), row(run).message) == (False, [], None, "")
    world.run(300)  # the submitter is archived
    assert world.writes_during(900) == []


@pytest.mark.parametrize("fields", [SHUT_DOWN, SHARED])
def test_results_that_nobody_fetches_give_one_warning(world, fields):
    run = finished(world, fields)
    world.run(610)
    assert warnings(world) == ["The job stopped waiting for the download of out after 600 s"]
    assert (has_cluster(run), row(run).message) == (fields is SHARED, warnings(world)[0])
    world.run(300)  # the submitter is archived
    assert world.writes_during(900) == []


def test_a_transfer_is_not_cut_while_it_reports_and_one_that_has_died_holds_nothing_for_ever(world):
    run = finished(world)
    for _ in range(4):
        report(run, "UnderWay")
        assert row(run).cause == "Downloading"
        world.run(500)
        assert (has_cluster(run), row(run).cause) == (True, "AwaitingDownload")
    world.run(110)
    assert not has_cluster(run)


def test_an_outage_of_the_operator_does_not_count(world):
    run = finished(world)
    world.outage(3600)
    world.run(400)
    assert has_cluster(run)
    world.run(300)
    assert not has_cluster(run)


def test_a_job_that_deletes_itself_waits_too(world):
    run = finished(world, {"deleteAfterJobFinishes": True})
    world.run(60)
    assert has_cluster(run)
    report(run, "Downloaded")
    world.run(10)
    assert (run.object, world.all(RAY_CLUSTER)) == (None, [])


@pytest.mark.parametrize(
    "mishap",
    [
        lambda run: report(run, "Downloaded", uid="of the job that this one was copied from"),
        lambda run: run.patch(backoffLimit=-1),
        lambda run: run.wipe_status(),
    ],
)
def test_nothing_else_frees_the_cluster(world, mishap):
    run = finished(world)
    mishap(run)
    world.run(60)
    assert has_cluster(run)


def test_only_the_last_attempt_is_kept_and_its_failure_stays_the_cause(world):
    run = running(world, backoffLimit=1)
    endings.exits(run, 3, "boom\n", then=60)
    assert (run.status["attempt"], len(world.all(RAY_CLUSTER))) == (2, 1)
    endings.exits(run, 3, "boom\n", then=60)
    assert (run.outcome[0], has_cluster(run), row(run).cause) == ("Failed", True, "AppError")
    assert "keeps out for a download" in row(run).message


def test_after_a_deadline_the_driver_is_stopped_and_the_cluster_kept(world):
    run = running(world, activeDeadlineSeconds=20)
    world.run(100)
    assert (run.outcome[:2], has_cluster(run)) == (("Failed", "STOPPED"), True)


@pytest.mark.parametrize("fields", [SHUT_DOWN, SHARED])
def test_a_lost_head_ends_the_wait(world, fields):
    run = finished(world, fields)
    world.run(10)
    endings.is_evicted(world, world.head)
    world.run(5)
    assert (has_cluster(run), run.condition("AwaitingDownload")["reason"]) == (fields is SHARED, "Lost")
    assert warnings(world)[0].startswith("The head of RayCluster")


def test_a_job_that_never_ran_is_not_waited_for(world):
    run = world.apply(job(download={"paths": ["out"]}, activeDeadlineSeconds=5, **POOLED))
    world.run(30)
    assert (run.condition("AwaitingDownload")["reason"], warnings(world)) == ("NotStarted", [])


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"download": {"paths": ["a", "b/../../c"]}}, "download.paths[1]: must be a relative path"),
        ({"download": {"paths": ["a"], "waitSeconds": 1}}, "download.waitSeconds: must be at least"),
        ({"submissionMode": "InteractiveMode"}, "download: needs metaray's submitter"),
        ({"runtimeEnvYAML": "working_dir: s3://a/b.zip", **SHARED}, "other jobs write to the same folder"),
    ],
)
def test_what_could_not_work_is_invalid(world, fields, complaint):
    run = world.apply(job(**{"download": {"paths": ["out"]}} | fields))
    assert complaint in run.status["message"]
