"""A driver that prints nothing."""

import json

import pytest

from metaray.kube import kinds, labels
from tests.manifests import cluster, group, job, pool, template

SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
WARNING = "\x1b[33m(raylet, ip=10.0.0.9)\x1b[0m The disk is over 95% full\n\n(autoscaler +1m2s) Adding 1 node\n"
RUNS, HAS_HUNG = ("Running", "RUNNING", None), ("Failed", "STOPPED", "AppFailed")


def started(world, limit=None, **fields):
    run = world.apply(job(**fields, **({"noOutputTimeoutSeconds": limit} if limit else {})))
    world.node.print(run.ray, "begun\n")
    return run


def keeps_printing(world, run, text, seconds, every=20):
    for _ in range(seconds // every):
        world.node.print(run.ray, text)
        world.run(every)


def attempt(run):
    return run.status["attempts"][-1]


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"submissionMode": "HTTPMode"},
        {"submissionMode": "SidecarMode"},
        {"submissionMode": "InteractiveMode"},
        SHARED,
        {"clusterSelector": {labels.POOL: "small"}},
    ],
    ids=["K8sJobMode", "HTTPMode", "SidecarMode", "InteractiveMode", "shared", "pool"],
)
def test_the_attempt_fails_at_its_limit_and_its_driver_is_stopped(world, fields):
    if "clusterSelector" in fields:
        world.apply(cluster() if fields == SHARED else pool())
    run = world.apply(job(noOutputTimeoutSeconds=600, **fields))
    world.run(2)
    ray = run.ray
    if fields.get("submissionMode") == "InteractiveMode":
        world.node.submit(ray, "mine")
        run.patch(jobId="mine")
    keeps_printing(world, run, "step\n", 100)
    world.run(578)
    assert run.outcome == RUNS
    world.run(5)
    assert (run.outcome, run.status["cause"], ray.jobs[run.status["jobId"]]["status"]) == (HAS_HUNG, "Hung", "STOPPED")
    assert attempt(run)["logTail"].endswith("step")


def test_the_message_names_this_jobs_running_tasks_oldest_first(world):
    run = started(world, 30)
    run.ray.jobs[run.status["jobId"]]["job_id"] = "01"
    rows = [("load", "01", 3000), ("Lock.acquire", "01", 1000), ("load", "01", 2000), ("another", "02", 1)]
    run.ray.state["tasks"] = [
        {"name": name, "job_id": driver, "state": "RUNNING", "start_time_ms": start} for name, driver, start in rows
    ]
    world.run(9.5)
    world.node.print(run.ray, "waiting\n")
    world.run(80)
    assert attempt(run)["message"] == (
        "The driver has printed nothing since 2030-01-01T00:00:10Z, and noOutputTimeoutSeconds is 30. "
        "Running tasks, oldest first: Lock.acquire, load (2 times)"
    )


@pytest.mark.parametrize(
    ("fields", "attempts"),
    [
        ({"failurePolicy": {"rules": [{"action": "Ignore", "onCauses": ["Hung"]}], "ignoreLimit": 2}}, 3),
        ({"backoffLimit": 1}, 2),
        ({"backoffLimit": 1, "failurePolicy": {"rules": [{"action": "FailJob", "onCauses": ["Hung"]}]}}, 1),
    ],
)
def test_it_is_retried_like_any_failure_and_each_attempt_has_the_whole_limit(world, fields, attempts):
    run = started(world, 30, **fields)
    world.run(300)
    assert (run.outcome, [each["cause"] for each in run.status["attempts"]]) == (HAS_HUNG, ["Hung"] * attempts)
    assert len({each["driverStartTime"] for each in run.status["attempts"]}) == attempts


@pytest.mark.parametrize("text", ["alive\n", "\r 50%", "\n", "(train pid=7) step\n", f"{WARNING}\r 50%"])
def test_whatever_the_job_prints_is_output_and_causes_no_write(world, text):
    run = started(world, 30)
    world.run(5)
    world.store.writes.clear()
    keeps_printing(world, run, text, 400)
    assert (run.outcome, world.store.writes) == (RUNS, [])


@pytest.mark.parametrize("repeats", [1, 25], ids=["a few", "more than is read"])
def test_rays_own_messages_are_no_output(world, repeats):
    run = started(world, 600)
    keeps_printing(world, run, WARNING * repeats, 580)
    assert run.outcome == RUNS
    keeps_printing(world, run, WARNING * repeats, 200)
    assert run.outcome == HAS_HUNG


def test_output_between_rays_messages_counts(world):
    run = started(world, 100)
    keeps_printing(world, run, f"alive\n{WARNING}", 600)
    assert run.outcome == RUNS


def test_output_at_the_last_moment_starts_the_count_again(world):
    run = started(world, 600)
    world.run(595)
    world.node.print(run.ray, "begun\n")
    world.run(595)
    assert run.outcome == RUNS
    world.run(10)
    assert run.outcome == HAS_HUNG


def test_building_the_runtime_environment_is_no_silence(world):
    world.node.runs_helpers = False
    run = started(world, 300)
    world.node.submit(run.ray, run.status["jobId"])
    in_ray = run.ray.jobs[run.status["jobId"]]
    in_ray["status"], world.node.runs_helpers = "PENDING", True
    world.run(500)
    in_ray["status"] = "RUNNING"
    world.run(295)
    assert run.outcome == RUNS
    world.run(20)
    assert run.outcome == HAS_HUNG


@pytest.mark.parametrize(("before", "left"), [(10, 600), (450, 150)])
def test_an_outage_of_the_operator_is_no_silence(world, before, left):
    run = started(world, 600)
    world.run(before)
    world.outage(3000)
    world.run(left - 60)
    assert run.outcome == RUNS
    world.run(65)
    assert run.outcome == HAS_HUNG


def test_a_lost_submitter_is_no_silence(world):
    run = started(world, 30)
    world.node.runs_helpers = False
    world.node.replace_submitter(world.one(kinds.JOB))
    keeps_printing(world, run, "step\n", 200)
    assert run.outcome == RUNS


@pytest.mark.parametrize("part", ["answers", "agents_answer"])
def test_a_ray_that_cannot_be_asked_is_told_and_is_no_silence(world, part):
    run = started(world, 600)
    world.run(400)
    setattr(world.node, part, False)
    world.run(280)
    assert (run.outcome, run.status["cause"]) == (RUNS, "RayUnreachable")
    assert ("noOutputTimeoutSeconds has no effect" in run.condition("Waiting")["message"]) == (part == "agents_answer")
    setattr(world.node, part, True)
    world.run(80)
    assert (run.outcome, run.condition("Waiting")) == (RUNS, None)
    world.run(200)
    assert run.outcome == HAS_HUNG


def test_the_log_is_read_in_the_drivers_pod_and_in_no_other_clusters(world):
    world.apply(cluster())
    stranger = world.head["status"]["podIP"]
    on_a_worker, misled = started(world, 30), started(world, 30, name="misled")
    (worker,) = world.store.all(
        kinds.POD, {labels.CLUSTER: on_a_worker.status["rayClusterName"], labels.NODE_TYPE: "worker"}
    )
    for run, address in ((on_a_worker, worker["status"]["podIP"]), (misled, stranger)):
        run.ray.jobs[run.status["jobId"]]["driver_agent_http_address"] = f"http://{address}:52365"
    world.run(60)
    assert (on_a_worker.outcome, misled.outcome) == (HAS_HUNG, RUNS)
    assert misled.condition("Waiting")["message"].endswith(f"has the address {stranger}")


def test_without_a_limit_a_long_silence_is_only_noted_once(world):
    run = started(world)
    world.run(590)
    assert "silence" not in attempt(run)
    world.run(100)
    assert attempt(run)["silence"]["lastOutputTime"] in ("2030-01-01T00:00:00Z", "2030-01-01T00:00:01Z")
    assert (world.writes_during(1000), run.outcome) == ([], RUNS)
    keeps_printing(world, run, "step\n", 100)
    assert "silence" not in attempt(run)


def test_the_limit_follows_a_valid_edit_and_outlasts_an_invalid_one(world):
    run = started(world)
    world.run(1000)
    run.patch(noOutputTimeoutSeconds=300)
    run.patch(backoffLimit=-1, noOutputTimeoutSeconds=None)
    world.run(290)
    assert (run.outcome, run.status["attemptSpec"]["noOutputTimeoutSeconds"]) == (RUNS, 300)
    world.run(20)
    assert run.outcome == HAS_HUNG


def test_a_limit_in_the_annotation_has_to_be_positive_too(world):
    run = world.apply(job(metadata={"annotations": {"metaray.io/spec": json.dumps({"noOutputTimeoutSeconds": -5})}}))
    assert (run.outcome[0], "noOutputTimeoutSeconds" in run.status["message"]) == ("ValidationFailed", True)


@pytest.mark.parametrize(("limit", "prints"), [(None, True), (None, False), (60, True), (2400, False)])
def test_ray_is_asked_less_than_a_quarter_as_often_as_every_three_seconds(world, limit, prints):
    """A shared cluster takes the most polls. A job that is polled less takes the most reads if a GPU is idle there."""
    has_a_gpu = bool(limit) or not prints
    groups = [group(template=template(resources={"limits": {"nvidia.com/gpu": 1}}))] if has_a_gpu else []
    world.apply(cluster(*groups))
    run = started(world, limit, **SHARED)
    run.ray.gpus, run.ray.jobs[run.status["jobId"]]["job_id"] = [0] * len(groups), "01"
    keeps_printing(world, run, "step\n", 600, every=50)
    world.node.questions = 0
    if prints:
        keeps_printing(world, run, "step\n", 1800, every=50)
    else:
        world.run(1800)
    assert (run.outcome, world.node.questions < 1800 / 3 / 4) == (RUNS, True)
