"""Objects that the releases wrote go on under the checkout. `make e2e-upgrade` shows the same on a real cluster."""

import json

import pytest

from metaray.kube import labels
from metaray.kube.kinds import (
    CONTROLLER_REVISION,
    JOB,
    POD,
    RAY_CLUSTER,
    RAY_CLUSTER_POOL,
    RAY_CRON_JOB,
    RAY_JOB,
    RAY_SERVICE,
    SECRET,
    SERVICE,
)
from tests.manifests import cluster_spec, env_of, group, names, serve_config, template
from tests.upgrade import release, stored
from tests.upgrade.statuses import losses
from tests.upgrade.worlds import WORLDS, only, stories, uids, upgraded
from tests.world import Handle
from tests.world.outsiders import write_back_typed
from tests.world.store import SCHEMAS, breaches, controller_of, key_of

AT_REST = ("cluster/", "job/", "service/", "cronjob/", "pool/")
each_release = pytest.mark.parametrize("commit", release.COMMITS)


def serving_cluster(world):
    return world.store.get(SERVICE, "shop-serve-svc")["spec"]["selector"][labels.CLUSTER]


def has_moved_its_record(world, old):
    """Whether it is the Service of a finished job without a cluster, and all of its record is in the final one."""
    record = json.loads(old["metadata"].get("annotations", {}).get(labels.RECORD, "{}"))
    final = record and world.store.get(CONTROLLER_REVISION, f"{controller_of(old)['name']}-outcome")
    if not final or world.store.all(RAY_CLUSTER, {labels.CONTROLLER_UID: controller_of(old)["uid"]}):
        return False
    return losses(record, final["data"], "record") == []


def needs_its_finalizer(obj):
    if obj["kind"] == RAY_CLUSTER.name:
        return bool({"gcsFaultToleranceOptions", "idleTerminationOptions"} & obj["spec"].keys())
    return labels.SETTLED not in obj["metadata"].get("labels", {})


@stories()
def test_the_stored_objects_fit_the_crds_with_nothing_pruned(story):
    ours = [obj for obj in WORLDS[story]["objects"] if obj["apiVersion"].partition("/")[0].endswith("ray.io")]
    assert len(ours) > 1
    for obj in ours:
        assert list(breaches(obj, SCHEMAS[key_of(obj)[0]], strict=True)) == [], key_of(obj)


@stories(*AT_REST)
def test_nothing_is_restarted_sent_again_or_lost_and_the_writes_cease(story):
    world, before = stored.load(WORLDS[story]), WORLDS[story]["objects"]
    found = set()

    def look_for_losses():
        for old in before:
            if key_of(old)[0] in SCHEMAS and (new := world.store.objects.get(key_of(old))):
                found.update(losses(old["status"], new.get("status"), f"{'/'.join(key_of(old))}: status"))

    world.after_each_step = look_for_losses
    world.run(330 if "/job/finished/" in story else 30)  # a submitter is archived within five minutes
    workloads = {kind.key for kind in (POD, JOB, RAY_CLUSTER, RAY_JOB)}
    moved = [old for old in before if has_moved_its_record(world, old)]
    assert {write[1:] for write in world.store.writes if write[0] in ("delete", "remove")} == set(map(key_of, moved))
    assert [write for write in world.store.writes if write[0] == "create" and write[1] in workloads] == []
    probes = [("status", RAY_SERVICE.key, "shop")] * 5  # an upgrade's deadline notes every two minutes that it runs
    assert world.writes_during(600) == (probes if story.endswith("mid-upgrade") else [])
    assert (sorted(found), dict(world.node.submissions), world.node.puts) == ([], {}, [])
    for old in (old for old in before if old not in moved):
        new = world.store.objects[key_of(old)]
        for place in ("labels", "ownerReferences", *(["finalizers"] if needs_its_finalizer(new) else [])):
            if place in old["metadata"]:
                assert losses(old["metadata"][place], new["metadata"].get(place), place) == [], key_of(old)
        if old["kind"] in (SECRET.name, SERVICE.name, RAY_CLUSTER.name):
            assert losses(old.get("spec") or old["data"], new.get("spec") or new["data"], "content") == [], key_of(old)


@stories()
def test_the_stored_objects_can_be_deleted(story):
    world = upgraded(story)
    for kind in (RAY_CRON_JOB, RAY_SERVICE, RAY_JOB, RAY_CLUSTER_POOL, RAY_CLUSTER):
        for obj in world.all(kind):
            world.delete(obj)
    world.run(600)
    left = [obj["kind"] for obj in world.store.objects.values() if obj["kind"] != "Event"]  # those expire by themselves
    assert sorted(left) == ["Janitor", "Namespace"]


@stories("cluster/ready/")
def test_a_cluster_scales_with_workers_that_fit_the_old_ones(story):
    world = upgraded(story)
    demo, old, pods = only(world, RAY_CLUSTER), world.workers[-1], uids(world.all(POD))
    hosts = demo.object["spec"]["workerGroupSpecs"][0].get("numOfHosts", 1)
    ready = demo.status["readyWorkerReplicas"]
    demo.patch_group(replicas=3)
    world.run(10)
    assert (demo.status["state"], demo.status["readyWorkerReplicas"]) == ("ready", ready + hosts)
    assert (pods <= uids(world.all(POD)), len(world.written("create", POD))) == (True, hosts)

    def access(pod):
        variables = env_of(pod["spec"]["containers"][0])
        return {name: value for name, value in variables.items() if name.startswith(("RAY_AUTH_", "RAY_ADDRESS"))}

    new = world.workers[-1]
    assert access(new) == access(old) != {}
    serials = [int(pod["metadata"]["labels"][labels.SERIAL]) for pod in (old, new)]
    assert serials[1] > serials[0]


@each_release
@pytest.mark.parametrize(("story", "keeps_head"), [("recreate", False), ("rolling-update", True)])
def test_a_real_change_still_replaces_the_pods(commit, story, keeps_head):
    world = upgraded(f"{commit}/cluster/ready/{story}")
    demo, head, workers = only(world, RAY_CLUSTER), uids([world.head]), uids(world.workers)
    demo.patch_group(rayStartParams={"num-cpus": "7"})
    world.run(60)
    assert (uids([world.head]) == head, uids(world.workers) & workers) == (keeps_head, set())
    assert (demo.status["state"], len(world.workers)) == ("ready", len(workers))


@stories("cluster/ready/some-drain")
def test_a_typed_client_that_erases_the_drain_of_some_groups_restarts_nothing(story):
    world = upgraded(story)
    demo, pods = only(world, RAY_CLUSTER), uids(world.all(POD))
    demo.change(write_back_typed)
    world.run(60)
    assert [each for each in demo.object["spec"]["workerGroupSpecs"] if "gracefulDrain" in each] == []
    assert uids(world.all(POD)) == pods


@stories("cluster/suspended")
def test_a_suspended_cluster_resumes(story):
    world = upgraded(story)
    demo = only(world, RAY_CLUSTER)
    assert (demo.status["state"], world.all(POD)) == ("suspended", [])
    demo.patch(suspend=False)
    assert (demo.status["state"], len(world.workers)) == ("ready", 2)


@stories("cluster/mid-roll")
def test_a_rolling_update_goes_on_with_the_worker_that_it_had_begun(story):
    world = upgraded(story)
    (begun,) = [pod for pod in world.workers if pod["status"]["phase"] == "Pending"]
    old = uids(world.workers) - uids([begun])
    world.node.starts_pods = True
    world.node.step()
    world.run(60)
    assert (uids(world.workers) & old, uids([begun]) < uids(world.workers), len(world.workers)) == (set(), True, 3)


@stories("job/running/")
def test_a_running_job_ends_once(story):
    world = upgraded(story)
    run = only(world, RAY_JOB)
    assert run.outcome == ("Running", "RUNNING", None)
    run.end_in_ray(then=30)
    assert (run.outcome, run.status["succeeded"]) == (("Complete", "SUCCEEDED", None), 1)
    assert (dict(world.node.submissions), world.written("create", JOB), world.writes_during(600)) == ({}, [], [])


@stories("job/running/retried")
def test_a_retried_job_has_only_the_retries_that_were_left(story):
    world = upgraded(story)
    run = only(world, RAY_JOB)
    for _ in range(2):
        run.end_in_ray("FAILED", then=30)
    assert (run.outcome, run.status["failed"]) == (("Failed", "FAILED", "AppFailed"), 3)
    assert list(world.node.submissions.values()) == [1]


@stories("job/running/shared")
def test_a_job_on_a_shared_cluster_is_stopped_when_it_is_deleted(story):
    world = upgraded(story)
    only(world, RAY_JOB).delete()
    world.run(30)
    assert ([job["status"] for job in world.node.ray("demo").jobs.values()], world.all(RAY_JOB)) == (["STOPPED"], [])


@stories("job/suspended")
def test_a_suspended_job_resumes(story):
    world = upgraded(story)
    run = only(world, RAY_JOB)
    run.patch(suspend=False)
    world.run(30)
    assert (run.outcome, list(world.node.submissions.values())) == (("Running", "RUNNING", None), [1])


@each_release
@pytest.mark.parametrize(("story", "remaining"), [("job/expiring", 0), ("service/retiring", 1)])
def test_a_cluster_that_was_due_to_go_goes_on_time(commit, story, remaining):
    """Its delay of 1,800 s began two minutes before the upgrade."""
    world = upgraded(f"{commit}/{story}")
    world.run(1600)
    assert len(world.all(RAY_CLUSTER)) == remaining + 1
    world.run(100)
    assert len(world.all(RAY_CLUSTER)) == remaining


@stories("service/serving")
def test_a_service_takes_a_new_config_in_place(story):
    world = upgraded(story)
    shop, cluster, pods = only(world, RAY_SERVICE), serving_cluster(world), uids(world.all(POD))
    shop.patch(serveConfigV2=serve_config(2))
    world.run(30)
    assert [(name, config["applications"][0]["args"]) for name, config in world.node.puts] == [(cluster, {"price": 2})]
    assert (shop.status["serviceStatus"], uids(world.all(POD))) == ("Running", pods)


def tuned_group(world):
    (workers,) = world.one(RAY_CLUSTER)["spec"]["workerGroupSpecs"]
    return workers["maxReplicas"], workers.get("disruptionBudget"), workers["template"]["spec"].get("tolerations")


@stories("service/tuned")
@pytest.mark.parametrize("is_during_the_upgrade", [True, False])
def test_an_edit_of_a_service_reaches_its_cluster_in_place(story, is_during_the_upgrade):
    world = stored.load(WORLDS[story]) if is_during_the_upgrade else upgraded(story)
    pods = uids(world.all(POD))
    on_gpu = template({"tolerations": [{"key": "spot"}, {"key": "gpu"}]})
    edited = group(maxReplicas=5, disruptionBudget={"maxUnavailable": 2}, template=on_gpu)
    only(world, RAY_SERVICE).patch(rayClusterConfig=cluster_spec(edited))
    world.run(30)
    assert tuned_group(world) == (5, {"maxUnavailable": 2}, [{"key": "spot"}, {"key": "gpu"}])
    assert uids(world.all(POD)) == pods


@stories("service/tuned")
@pytest.mark.parametrize("is_during_the_upgrade", [True, False])
def test_what_is_taken_out_of_a_service_leaves_its_cluster_and_so_does_the_old_hash(story, is_during_the_upgrade):
    world = stored.load(WORLDS[story]) if is_during_the_upgrade else upgraded(story)
    only(world, RAY_SERVICE).patch(rayClusterConfig=cluster_spec(group(maxReplicas=2)))
    world.run(30)
    assert tuned_group(world) == (2, None, None)
    assert "metaray.io/tuning-hash" not in str(world.one(RAY_CLUSTER)["metadata"]["annotations"])


@stories("service/serving")
def test_a_services_next_cluster_gets_no_tuning_hash(story):
    world = upgraded(story)
    old = serving_cluster(world)
    only(world, RAY_SERVICE).patch(rayClusterConfig={"headGroupSpec": {"rayStartParams": {"num-cpus": "1"}}})
    world.run(30)
    annotations = world.store.get(RAY_CLUSTER, serving_cluster(world))["metadata"]["annotations"]
    assert (serving_cluster(world) != old, "metaray.io/tuning-hash" in annotations) == (True, False)


@stories("service/tuned")
def test_an_edit_during_the_upgrade_reaches_a_cluster_that_another_has_changed_too(story):
    world = stored.load(WORLDS[story])
    tolerated = [{"key": "spot"}, {"key": "admitted"}]
    on_cluster = {"template": template({"tolerations": tolerated})}
    world.store.edit(world.one(RAY_CLUSTER), lambda obj: obj["spec"]["workerGroupSpecs"][0].update(on_cluster))
    only(world, RAY_SERVICE).change(
        lambda obj: obj["spec"]["rayClusterConfig"]["workerGroupSpecs"][0].update(maxReplicas=5)
    )
    world.run(30)
    assert tuned_group(world) == (5, {"maxUnavailable": 1}, tolerated)


@stories("service/tuned")
def test_what_another_has_changed_on_a_services_cluster_stays(story):
    world = stored.load(WORLDS[story])
    only(world, RAY_CLUSTER).patch_group(maxReplicas=7)
    world.run(30)
    assert tuned_group(world) == (7, {"maxUnavailable": 1}, [{"key": "spot"}])


@stories("service/mid-upgrade")
def test_a_service_ends_its_upgrade_on_the_cluster_that_it_had_begun(story):
    world = upgraded(story)
    shop = only(world, RAY_SERVICE)
    pending = shop.status["pendingServiceStatus"]["rayClusterName"]
    assert serving_cluster(world) != pending
    world.node.starts_pods = True
    world.node.step()
    world.run(120)
    assert (serving_cluster(world), names(world.all(RAY_CLUSTER))) == (pending, [pending])
    assert ([name for name, _ in world.node.puts], world.written("create", RAY_CLUSTER)) == ([pending], [])


@stories("cronjob/history")
def test_a_cron_job_ticks_once_and_trims_its_history(story):
    world = upgraded(story)
    cron, (succeeded, failed, running) = only(world, RAY_CRON_JOB), names(world.all(RAY_JOB))
    Handle(world, (RAY_JOB.key, running)).end_in_ray()
    world.run(3600)
    (new,) = world.written("create", RAY_JOB)
    assert (names(world.all(RAY_JOB)), world.written("delete", RAY_JOB)) == ([failed, running, new], [succeeded])
    assert ([job["name"] for job in cron.status["active"]], list(world.node.submissions.values())) == ([new], [1])


READY = {"type": "Ready", "status": "True", "reason": "AllPodsReady", "message": "Every pod is ready"}


@pytest.mark.parametrize(
    ("change", "is_loss"),
    [
        ({"new": 1}, False),
        ({"conditions": [READY | {"type": "New"}, READY | {"message": "All pods are ready"}]}, False),
        ({"conditions": [READY | {"reason": "Other"}]}, True),
        ({"conditions": [READY | {"message": ""}]}, True),
        ({"conditions": []}, True),
        ({"head": {}}, True),
        ({"outdatedPods": 1}, True),
    ],
)
def test_what_counts_as_a_loss(change, is_loss):
    status = {"head": {"podName": "a"}, "conditions": [READY]}
    assert bool(losses(status, status | change)) == is_loss
