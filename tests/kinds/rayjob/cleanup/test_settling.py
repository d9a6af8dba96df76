"""What a finished job costs."""

import json

import pytest

from metaray.kube import labels
from metaray.kube.json import pick
from metaray.kube.kinds import CONTROLLER_REVISION, JOB, RAY_CLUSTER, RAY_JOB, SERVICE
from tests.manifests import cluster, holds, job, names, pool, pooled_job

OUTCOME = ("jobDeploymentStatus", "jobStatus", "jobId", "startTime", "endTime", "attempt")


def running(world, place="pool", **fields):
    if place == "own":
        return world.apply(job(**{"shutdownAfterJobFinishes": True} | fields))
    world.apply(pool() if place == "pool" else cluster())
    selector = {labels.POOL: "small"} if place == "pool" else {labels.CLUSTER: "demo"}
    return world.apply(job(clusterSelector=selector, **fields))


def finished(world, place="pool", **fields):
    run = running(world, place, **fields)
    world.run(3)
    run.ray.log = "done\n"
    run.end_in_ray(then=20)
    return run


def is_settled(run):
    metadata = run.object["metadata"]
    return labels.SETTLED in metadata.get("labels", {}) and not metadata.get("finalizers")


def own_services(world):
    return names(world.store.all(SERVICE, labels.origin("RayJob", "job")))


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode"])
@pytest.mark.parametrize("place", ["own", "pool", "shared"])
def test_a_finished_job_keeps_no_service_and_costs_no_read_after_a_restart(world, place, mode):
    run = finished(world, place, submissionMode=mode, deleteAfterSeconds=86_400)
    assert (is_settled(run), own_services(world)) == (True, [])

    asked, answer = [], world.loop.answer
    world.loop.answer = lambda query: asked.append(query) or answer(query)
    assert world.writes_during(3600) == []
    assert [query for query in asked if getattr(query, "name", "").startswith("job")] == []


@pytest.mark.parametrize("place", ["own", "pool", "shared"])
def test_a_settled_job_that_loses_its_status_gets_it_back_and_does_not_run_again(world, place):
    run = finished(world, place)
    before, output = pick(run.status, *OUTCOME), run.status["attempts"][-1]["outputName"]
    run.wipe_status()
    world.run(30)
    assert (pick(run.status, *OUTCOME), run.status["attempts"][-1]["outputName"]) == (before, output)
    assert (sum(world.node.submissions.values()), is_settled(run)) == (1, True)


def test_a_settled_job_expires_on_time(world):
    run = finished(world, deleteAfterSeconds=600)
    world.run(500)
    assert is_settled(run)
    world.run(110)
    assert (world.all(RAY_JOB), world.all(JOB), world.all(CONTROLLER_REVISION)) == ([], [], [])


def test_an_edit_reaches_a_settled_job(world):
    run = finished(world, deleteAfterSeconds=600)
    run.patch(deleteAfterSeconds=6000)
    world.run(1000)
    assert (is_settled(run), run.status["observedGeneration"]) == (True, 2)
    run.patch(backoffLimit=-1)
    assert (is_settled(run), run.condition("SpecValid")["status"]) == (False, "False")


def test_an_edit_by_annotation_reaches_a_settled_job(world):
    run = finished(world)
    run.change(lambda obj: obj["metadata"].update(annotations={labels.SPEC: json.dumps({"deleteAfterSeconds": 1})}))
    assert run.object is None


def test_a_copy_of_a_settled_job_runs(world):
    first = finished(world)
    first.change(lambda obj: obj["metadata"].update(ownerReferences=[]))
    copy = world.copy(first.object, "again")
    world.run(3)
    assert (copy.outcome[:2], is_settled(copy)) == (("Running", "RUNNING"), False)


def test_a_job_that_keeps_its_cluster_is_still_looked_after(world):
    run = finished(world, "own", ttlSecondsAfterFinished=600)
    assert (is_settled(run), own_services(world)) == (False, ["job-head-svc"])
    world.run(600)
    assert (is_settled(run), own_services(world), world.all(RAY_CLUSTER)) == (True, [], [])


def test_a_job_that_only_its_controller_can_delete_stays_awake_until_that_is_due(world):
    owner = world.store.create(SERVICE.new("workflow"))["metadata"]
    reference = {"apiVersion": "v1", "kind": "Workflow", "name": "flow", "uid": owner["uid"], "controller": True}
    run = finished(world, metadata={"ownerReferences": [reference]}, deleteAfterSeconds=600)
    world.run(600)
    assert (holds(run.object, "DeletionBlocked"), world.all(JOB), is_settled(run)) == (True, [], True)


def test_the_service_stays_while_the_final_record_is_refused(world):
    world.store.refusals[CONTROLLER_REVISION.name] = "exceeded quota"
    run = finished(world)
    world.run(60)
    assert (is_settled(run), own_services(world), world.writes_during(60)) == (False, ["job-outcome"], [])

    world.store.refusals.clear()
    world.run(300)
    assert (is_settled(run), own_services(world)) == (True, [])


def test_a_job_settles_although_the_quota_has_no_service_left(world):
    run = running(world)
    world.run(3)
    world.store.refusals[SERVICE.name] = "exceeded quota"
    run.end_in_ray(then=20)
    assert (run.outcome[0], is_settled(run), run.condition("ChildFailure")) == ("Complete", True, None)


def test_a_job_does_not_settle_while_a_stale_cache_hides_its_cluster(world):
    world.lag(RAY_CLUSTER)
    run = world.apply(job(activeDeadlineSeconds=1, shutdownAfterJobFinishes=True))
    world.run(60)
    assert (run.outcome[0], is_settled(run)) == ("Failed", False)
    world.catch_up()
    assert (world.all(RAY_CLUSTER), is_settled(run)) == ([], True)


def test_a_pools_cluster_that_arrives_for_a_settled_job_is_deleted(world):
    world.apply(pool())
    (promised,), world.loop.stalled = names(world.all(RAY_CLUSTER)), ["/raycluster/hand-over"]
    run = world.apply(pooled_job(activeDeadlineSeconds=1))
    world.run(20)
    assert is_settled(run)
    world.loop.stalled = ()
    world.run(10)
    assert promised not in names(world.all(RAY_CLUSTER))


def test_a_restored_job_waits_beside_its_record(world):
    first = finished(world)
    record = world.store.get(CONTROLLER_REVISION, "job-outcome")
    first.delete()
    world.store.create(record | {"metadata": pick(record["metadata"], "name", "labels")})
    restored = world.apply(pooled_job())
    world.run(30)
    assert (restored.status["cause"], sum(world.node.submissions.values())) == ("UnclaimedChild", 1)


@pytest.mark.parametrize("has_proxy", [True, False])
def test_the_submitter_of_a_settled_job_stays_out_of_the_cache_and_goes_with_the_job(world, has_proxy):
    if not has_proxy:
        world.loop.hidden = {"nothing": None}
    run = finished(world, ttlSecondsAfterFinished=100, shutdownAfterJobFinishes=True)
    assert labels.ARCHIVED not in world.one(JOB)["metadata"]["labels"]
    world.run(200)
    submitter = world.one(JOB)["metadata"]
    assert (submitter["labels"][labels.ARCHIVED], labels.LAST_APPLIED in submitter["annotations"]) == ("true", False)

    run.wipe_status()
    run.patch(backoffLimit=-1)
    assert (run.outcome[0], world.one(JOB)["metadata"]["uid"]) == ("Complete", submitter["uid"])
    run.delete()
    assert (run.object, world.all(JOB)) == (None, [])
