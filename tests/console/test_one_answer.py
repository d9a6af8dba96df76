"""`why`, `list` and the console say the same, and offer only commands that would do something."""

import json

import pytest

from metaray.kube.kinds import POD, RAY_CLUSTER, RAY_CLUSTER_POOL, RAY_CRON_JOB, RAY_JOB, RAY_SERVICE
from tests.console.reading import arguments, commands_on, text_of
from tests.manifests import cluster, cronjob, group, job, pool, pooled_job, service
from tests.world import Handle
from tests.world.endings import exits
from tests.world.store import key_of

SHARED = {"ray.io/cluster": "demo"}


def crashes(world, api, pod, state, finished="2030-01-01T00:30:00Z"):
    last = {"terminated": {"exitCode": 1, "finishedAt": finished}}
    statuses = [{"name": "ray", "restartCount": 3, "state": state, "lastState": last}]
    world.node.set_status(pod, conditions=[{"type": "Ready", "status": "False"}], containerStatuses=statuses)
    api.special[f"/api/v1/namespaces/team/pods/{pod['metadata']['name']}/log"] = 200, b"\x1b[31mno model\x1b[0m\n"
    world.run()


def test_a_pool_that_may_have_no_cluster_takes_no_jobs(world, answer):
    world.apply(pool(maxClusters=0))
    assert answer(RAY_CLUSTER_POOL, "small") == ("Not ready", "PoolFull", False)


def test_all_that_wait_for_such_a_pool_need_attention(world, console, answer):
    world.apply(pool(maxClusters=0))
    world.apply(cronjob(jobTemplate=pooled_job()["spec"]))
    world.run(605)
    name = world.one(RAY_JOB)["metadata"]["name"]
    assert answer(RAY_CLUSTER_POOL, "small") == ("Not ready", "PoolFull", True)
    assert answer(RAY_CRON_JOB, "cron") == ("Scheduled", "PoolFull", True)
    assert answer(RAY_JOB, name) == ("Initializing", "PoolFull", True)
    line = commands_on(console.get(f"/team/rayjobs/{name}"))["Allow the pool one more cluster"]
    assert arguments(line) == ["rayclusterpool/small", "--type=merge", "-p", '{"spec":{"maxClusters":1}}']


def test_a_lost_worker_makes_its_cluster_not_ready_everywhere(world, metaray, answer):
    name = world.apply(job()).status["rayClusterName"]
    world.node.starts_pods = False
    world.delete(world.workers[0])
    assert answer(RAY_CLUSTER, name) == ("Not ready", "Starting", False)
    assert answer(RAY_JOB, "job") == ("Running", "", False)
    assert f"RayCluster/{name}  Not ready, 0 of 1 workers\n" in metaray("why", "rayjob/job").stdout


def test_a_worker_that_cannot_be_replaced_is_its_jobs_trouble_too(world, answer):
    world.apply(job())
    world.node.starts_pods = False
    world.delete(world.workers[0])
    world.node.set_status(world.workers[0], conditions=[{"type": "PodScheduled", "status": "False", "message": "no"}])
    world.run()
    assert answer(RAY_JOB, "job") == ("Running", "Unschedulable", True)


def test_what_a_quota_refuses_is_counted_as_missing(world, console):
    world.store.refusals["Pod"] = "exceeded quota: team"
    world.apply(cluster(group(3)))
    world.store.refusals["RayCluster"] = "exceeded quota: team"
    world.apply(pool(spare=2))
    assert "small 0 of 3 pods are ready" in text_of(console.get("/team/rayclusters/demo"), "groups")
    assert "0 of 2 ready" in text_of(console.get("/team/rayclusterpools/small"), "spares")


def test_ready_is_never_red(world, api, console, answer):
    world.apply(service())
    world.run(5)
    world.node.application = {"status": "UNHEALTHY", "message": "\x1b[36mray::Replica\x1b[39m failed"}
    world.run(5)
    assert answer(RAY_SERVICE, "shop") == ("Ready", "ApplicationFailed", True)
    for page in (console.get("/").text, console.get("/team/rayservices/shop").text):
        assert ('"badge well">Ready' in page, '"badge attention">Ready' in page, "[36m" in page) == (True, False, False)


def test_a_job_that_ray_has_not_started_is_not_said_to_wait_for_nothing(world, metaray):
    run = world.apply(job())
    run.ray.jobs[run.status["jobId"]] |= {"status": "PENDING", "message": "Job has not started yet."}
    world.run(15)
    assert metaray("why", "rayjob/job").stdout.splitlines()[-1] == (
        f"Ray has yet to start its driver on RayCluster {run.status['rayClusterName']}. "
        "Ray says: Job has not started yet."
    )


@pytest.mark.parametrize("fields", [["idleSuspend"], ["suspend"], ["idleSuspend", "suspend"]])
def test_a_suspended_cluster_is_resumed_by_the_fields_that_suspend_it(world, console, fields):
    demo = world.apply(cluster(**dict.fromkeys(fields, True)))
    world.apply(job(clusterSelector=SHARED))
    commands = commands_on(console.get("/team/rayclusters/demo"))
    assert list(commands) == ["Resume it", "Explain it in a terminal", "Change it", "Delete it"]
    assert commands_on(console.get("/team/rayjobs/job"))["Resume RayCluster demo"] == commands["Resume it"]
    demo.patch(**json.loads(arguments(commands["Resume it"])[-1])["spec"])
    assert demo.status["state"] == "ready"


def test_a_pool_is_offered_only_the_growth_that_its_limit_allows(world, console):
    def offered():
        about_size = {"Keep one more spare", "Allow the pool one more cluster", "Run a small job on it"}
        return about_size & commands_on(console.get("/team/rayclusterpools/small")).keys()

    world.apply(pool(maxClusters=2))
    assert offered() == {"Keep one more spare", "Run a small job on it"}
    world.apply(pooled_job("a"))
    assert offered() == {"Run a small job on it"}
    world.apply(pooled_job("b"))
    assert offered() == {"Allow the pool one more cluster"}


def test_a_job_that_was_invalid_from_the_start_can_only_be_deleted(world, console):
    world.apply(job(backoffLimit=-1, shutdownAfterJobFinishes=True))
    assert list(commands_on(console.get("/team/rayjobs/job"))) == ["Explain it in a terminal", "Delete it"]


@pytest.mark.parametrize(
    ("state", "flags"), [({"waiting": {"reason": "CrashLoopBackOff"}}, []), ({"running": {}}, ["--previous"])]
)
def test_the_command_for_a_crash_names_its_pod_and_container(world, api, console, metaray, state, flags):
    world.apply(cluster())
    crashes(world, api, world.head, state)
    page = console.get("/team/rayclusters/demo")
    line = commands_on(page)["Read the whole log"]
    assert arguments(line) == [world.head["metadata"]["name"], "-c", "ray", *flags]
    assert text_of(page, "crash").endswith(f"container ray in pod {world.head['metadata']['name']} no model")
    assert "metaray dashboard" not in page.text
    assert metaray("why", "raycluster/demo").stdout.endswith(f"  Read the whole log: {line}\n")


@pytest.mark.parametrize("fields", [{}, {"clusterSelector": SHARED}], ids=["own", "shared"])
@pytest.mark.parametrize("outcome", ["Complete", "Failed"])
def test_a_crash_after_a_jobs_end_is_not_the_jobs(world, api, console, metaray, fields, outcome):
    if fields:
        world.apply(cluster())
    run = world.apply(job(**fields))
    exits(run, 1, "KeyError\n") if outcome == "Failed" else run.end_in_ray(then=15)
    crashes(world, api, world.head, {"waiting": {"reason": "CrashLoopBackOff"}})
    page, why = console.get("/team/rayjobs/job").text, metaray("why", "rayjob/job").stdout
    assert (run.outcome[0], "no model" in page + why, "Read the whole log" in page + why) == (outcome, False, False)
    assert ("CrashLoop" in page, "CrashLoop" in why) == (not fields, not fields)


def test_a_crash_in_a_run_that_has_ended_is_not_its_cron_jobs(world, api, metaray):
    world.apply(cronjob())
    world.run(605)
    Handle(world, key_of(world.one(RAY_JOB))).end_in_ray(then=15)
    crashes(world, api, world.head, {"waiting": {"reason": "CrashLoopBackOff"}})
    assert metaray("why", "raycronjob/cron").stdout.split("\n\n")[1:] == [
        "The next job starts at 2030-01-01T00:20:00Z.\n"
    ]


def test_children_that_are_not_taken_over_are_shown_with_the_way_to_do_that(world, metaray):
    run = world.apply(job())
    run.end_in_ray(then=15)
    for child in (world.one(RAY_CLUSTER), *world.all(POD)):
        child["metadata"]["labels"].pop("controller-uid", None)
    *tree, _, verdict, command = metaray("why", "rayjob/job").stdout.splitlines()
    assert world.head["metadata"]["name"] in "".join(tree)
    assert verdict == f"It has finished. RayCluster/{run.status['rayClusterName']} has not been taken over by metaray."
    assert "metaray migrate -n team --context=test" in command
