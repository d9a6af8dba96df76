"""Five faults that KubeRay's users hit, and that must be impossible here."""

import pytest

from metaray.cli.configuration import load
from metaray.kube.kinds import JOB, POD, RAY_CLUSTER, RAY_JOB
from tests.manifests import cluster, cluster_spec, group, head, job, names, template
from tests.world import World

THEIRS = "example.com/archive"


def test_after_our_finalizer_is_gone_a_deleted_job_is_never_written_again(world):
    pod = template(
        {"volumes": [{"name": "code", "configMap": {"name": "code"}}]},
        volumeMounts=[{"name": "code", "mountPath": "/code"}],
        resources={"limits": {"nvidia.com/gpu": 1}},
    )
    run = world.apply(
        job(metadata={"finalizers": [THEIRS]}, rayClusterSpec=cluster_spec(headGroupSpec=head(template=pod)))
    )
    world.run(5)
    assert run.outcome == ("Running", "RUNNING", None)

    run.delete()
    world.run(600)

    assert run.object["metadata"]["finalizers"] == [THEIRS]
    assert [verb for verb, kind, _ in world.store.writes if kind == RAY_JOB.key][-1] == "finalizer"
    assert world.all(POD) == world.all(RAY_CLUSTER) == world.all(JOB) == []
    assert world.writes_during(3600) == []


@pytest.mark.parametrize(
    ("settings", "fields"), [({"deleteRayJobAfterJobFinishes": True}, {}), ({}, {"deleteAfterJobFinishes": True})]
)
def test_a_finished_job_is_deleted_with_its_children_after_its_ttl_and_never_sooner(settings, fields):
    world = World(**settings)
    run = world.apply(job(shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=100, **fields))
    run.end_in_ray()

    world.run(98)
    assert run.object
    assert (len(world.all(RAY_CLUSTER)), len(world.all(JOB))) == (1, 1)
    world.run(2)
    assert world.all(RAY_JOB) == world.all(RAY_CLUSTER) == world.all(JOB) == world.all(POD) == []
    assert [line for line in world.loop.log if "Delete RayJob" in line] == [
        "Delete RayJob team/job: it expired at 2030-01-01T00:01:40Z"
    ]


@pytest.mark.parametrize(
    ("is_set", "fields"),
    [
        (False, {"shutdownAfterJobFinishes": True}),
        (True, {}),
        (True, {"shutdownAfterJobFinishes": True, "deleteAfterJobFinishes": False}),
    ],
)
def test_a_finished_job_stays_unless_its_deletion_is_asked_for(is_set, fields):
    world = World(deleteRayJobAfterJobFinishes=is_set)
    run = world.apply(job(**fields))
    run.end_in_ray(then=3600)
    assert run.outcome == ("Complete", "SUCCEEDED", None)


@pytest.mark.parametrize(
    ("text", "is_on"), [("true", True), ("TRUE", True), ("tRuE", True), ("false", False), ("", False)]
)
def test_the_deletion_setting_takes_any_letter_case(text, is_on):
    assert load(None, {"DELETE_RAYJOB_CR_AFTER_JOB_FINISHES": text}).delete_ray_job_after_job_finishes is is_on


def test_the_deletion_setting_works_from_kuberays_configuration_file(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(
        "apiVersion: config.ray.io/v1alpha1\nkind: Configuration\nqps: 100\ndeleteRayJobAfterJobFinishes: true\n"
    )
    assert load(path, {}) == load(None, {"DELETE_RAYJOB_CR_AFTER_JOB_FINISHES": "true"})


def test_the_status_follows_a_pod_at_once_and_is_never_written_at_rest(world):
    world.node.starts_pods = False
    demo = world.apply(cluster(group(2)))
    world.run(60)
    for count, worker in enumerate(world.workers, 1):
        world.node.start(worker)
        world.run(0)
        assert demo.status["readyWorkerReplicas"] == count
    world.node.start(world.head)
    world.run(0)
    assert (demo.status["state"], demo.status["lastUpdateTime"]) == ("ready", "2030-01-01T00:01:00Z")

    world.run(100)
    assert world.writes_during(3600) == []


def test_scaling_from_seven_to_six_deletes_one_pod_however_stale_the_cache_and_slow_the_pod(world):
    demo = world.apply(cluster(group(7)))
    before = world.workers
    world.store.writes.clear()
    world.node.ends_pods = False
    # The cache is about to show a worker as unready, which would make it the next to go.
    world.node.set_status(before[0], conditions=[{"type": "Ready", "status": "False"}])
    unready = world.all(POD)
    world.node.start(before[0])
    world.lag(POD)

    demo.patch_group(replicas=6)
    world.loop.frozen[POD.key] = unready
    world.run(600)
    world.catch_up()
    world.run(600)
    world.node.ends_pods = True
    world.run(600)

    assert (len(world.written("delete", POD)), world.written("create", POD)) == (1, [])
    assert set(names(world.workers)) < set(names(before))
    assert demo.status["readyWorkerReplicas"] == 6


def test_a_stored_object_that_predates_every_default_gets_its_workers(world):
    world.store.fills_defaults = False
    demo = world.apply(cluster(group(2), {"groupName": "empty", "template": template()}))
    run = world.apply(job())

    assert "numOfHosts" not in demo.object["spec"]["workerGroupSpecs"][0]
    assert (demo.status["state"], demo.status["readyWorkerReplicas"]) == ("ready", 2)
    assert ("submissionMode" in run.object["spec"], run.status["jobDeploymentStatus"]) == (False, "Running")


def test_defaults_that_appear_with_a_new_crd_restart_no_pod(world):
    world.store.fills_defaults = False
    demo = world.apply(cluster(group(2), upgradeStrategy={"type": "Recreate"}))
    world.store.fills_defaults = True
    demo.patch_group(replicas=3)
    assert demo.object["spec"]["workerGroupSpecs"][0]["numOfHosts"] == 1
    assert (world.written("delete", POD), len(world.workers)) == ([], 3)
