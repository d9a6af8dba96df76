"""What is recorded of each attempt, and the cause that is read from Ray and the pods."""

import pytest

from metaray.api.base import timestamp
from metaray.kinds.rayjob.attempt import records
from metaray.kube import labels
from metaray.kube.kinds import RAY_CLUSTER
from tests.manifests import cluster, cluster_spec, group, job
from tests.world import World
from tests.world.endings import MONITOR, exits, is_evicted, is_killed_for_memory, traceback


def running(world, **fields):
    run = world.apply(job(**fields))
    world.run(5)
    assert run.outcome[:2] == ("Running", "RUNNING")
    return run


def last(run):
    attempt = run.status["attempts"][-1]
    assert run.status.get("cause") == attempt.get("cause")
    return attempt.get("cause"), attempt.get("message"), attempt.get("exitCode")


def name(pod):
    return pod["metadata"]["name"]


def test_a_successful_attempt_has_its_times_and_no_cause(world):
    world.node.starts_pods = False
    run = world.apply(job())
    for seconds, pod in enumerate((world.head, *world.workers), 3):
        world.run(1)
        scheduled = {
            "type": "PodScheduled",
            "status": "True",
            "lastTransitionTime": f"2030-01-01T00:00:0{seconds - 2}Z",
        }
        world.node.set_status(pod, conditions=[scheduled])
    world.run(7.5)
    world.node.starts_pods = True
    world.run(20)
    run.end_in_ray()
    times = {"creation": 0, "podsScheduled": 2, "clusterReady": 10, "submission": 10, "driverStart": 10, "end": 30}
    expected = {f"{key}Time": f"2030-01-01T00:00:{second:02}Z" for key, second in times.items()}
    place = {key: run.status[key] for key in ("rayClusterName", "jobId")}
    assert run.status["attempts"] == [{"number": 1, **place, **expected}]


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode", "SidecarMode"])
def test_a_retry_keeps_the_first_attempts_error(world, mode):
    run = running(world, backoffLimit=1, submissionMode=mode)
    for code, error in ((1, "KeyError: 'a'"), (3, "ValueError: b")):
        exits(run, code, traceback(error))
    first, second = run.status["attempts"]
    assert (first["cause"], first["exitCode"], first["logTail"]) == ("AppError", 1, traceback("KeyError: 'a'").strip())
    assert first["rayClusterName"] != second["rayClusterName"]
    assert last(run) == ("AppError", "The driver exited with code 3: ValueError: b", 3)
    assert run.outcome == ("Failed", "FAILED", "AppFailed")


def test_a_deadline_keeps_the_earlier_error_and_how_far_the_driver_came(world):
    run = running(world, backoffLimit=1, activeDeadlineSeconds=60)
    exits(run, 1, traceback("KeyError"))
    run.ray.log = "epoch 1\nepoch 2\n"
    world.run(60)
    assert [a["cause"] for a in run.status["attempts"]] == ["AppError", "DeadlineExceeded"]
    assert run.status["attempts"][1]["logTail"] == "epoch 1\nepoch 2"


def test_only_the_latest_ten_attempts_and_the_end_of_each_log_are_kept(world):
    run = running(world, backoffLimit=11, submissionMode="HTTPMode", rayClusterSpec=cluster_spec())
    for _ in range(12):
        exits(run, 1, "é\n" * 5000 + traceback("KeyError: " + "x" * 2000), then=3)
    assert [a["number"] for a in run.status["attempts"]] == list(range(3, 13))
    for attempt in run.status["attempts"]:
        assert (len(attempt["logTail"].encode()) <= records.LOG_BYTES, attempt["logTail"][-1]) == (True, "x")
        assert len(attempt["message"]) <= 1000


def test_a_setting_keeps_the_log_out_of_the_attempts():
    run = running(World(recordLogTail=False))
    exits(run, 1, traceback("KeyError: secret"))
    assert (last(run), "secret" in str(run.status["attempts"])) == (
        ("AppError", "The driver exited with code 1", 1),
        False,
    )


def test_an_old_ray_has_only_its_message(world):
    run = running(world)
    head = "Job entrypoint command failed with exit code 2, last available logs (truncated to 20,000 chars):\n"
    run.end_in_ray("FAILED", head + "usage: train\n")
    assert (last(run), run.status["attempts"][0]["logTail"]) == (
        ("AppError", "The driver exited with code 2: usage: train", 2),
        "usage: train",
    )


@pytest.mark.parametrize(
    ("message", "report", "cause", "code"),
    [
        ("runtime_env setup failed: …\nNo such package", {}, "RuntimeEnvFailed", None),
        ("?", {"error_type": "RUNTIME_ENV_SETUP_FAILURE"}, "RuntimeEnvFailed", None),
        ("?", {"error_type": "JOB_SUPERVISOR_ACTOR_START_TIMEOUT"}, "SubmissionFailed", None),
        ("?", {"driver_exit_code": -11}, "AppError", 139),
        ("?", {"driver_exit_code": -9}, "Unknown", 137),
        ("Job supervisor actor died", {"error_type": "JOB_SUPERVISOR_ACTOR_DIED"}, "Unknown", None),
        ("", {"driver_exit_code": "many", "error_type": [], "job_id": 7, "driver_node_id": {}}, "Unknown", None),
    ],
)
def test_rays_report_gives_the_cause_and_none_is_guessed(world, message, report, cause, code):
    run = running(world)
    run.end_in_ray("FAILED", message, then=10, **report)
    assert last(run)[::2] == (cause, code)


def test_rays_monitor_kills_the_driver(world):
    run = running(world)
    run.end_in_ray("FAILED", "Unexpected error occurred: " + MONITOR.format(world.head["status"]["podIP"]))
    where = f"pod {name(world.head)}, whose memory limit is 3Gi"
    assert last(run) == ("OutOfMemory", f"Ray's memory monitor killed the driver in {where}", None)


@pytest.mark.parametrize("survived", [False, True])
def test_a_task_that_runs_out_of_memory_is_the_cause_unless_the_driver_survived_it(world, survived):
    run = running(world)
    (worker,) = world.workers
    log = traceback("ray.exceptions.OutOfMemoryError: " + MONITOR.format(worker["status"]["podIP"]))
    joint = "" if survived else "\nThe above exception was the direct cause of the following exception:\n\n"
    exits(run, 1, log + joint + traceback("RuntimeError: training failed"))
    cause, message, _ = last(run)
    assert (cause, name(worker) in message) == (("AppError", False) if survived else ("OutOfMemory", True))


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize(
    ("fate", "cause"),
    [(is_killed_for_memory, "OutOfMemory"), (is_evicted, "Disrupted"), (World.delete, "Disrupted")],
)
def test_the_worker_whose_loss_ended_the_job_is_named_after_it_has_gone(world, fate, cause, is_late):
    world.node.ends_pods = False
    run = running(world)
    (worker,) = world.workers
    task = {"job_id": "02", "state": "FAILED", "error_type": "NODE_DIED", "node_id": worker["metadata"]["uid"]}
    run.ray.state["tasks"] = [task]
    steps = [lambda: fate(world, worker), lambda: exits(run, 1, traceback("ray.exceptions.NodeDiedError: x"), then=2)]
    for step in reversed(steps) if is_late else steps:
        step()
        world.node.ends_pods = not is_late
        world.run(2)
    assert (last(run)[0], name(worker) in last(run)[1]) == (cause, True)


def test_a_worker_that_was_lost_without_harm_is_not_blamed(world):
    run = running(world)
    is_evicted(world, world.workers[0])
    exits(run, 1, traceback("KeyError"))
    assert last(run)[0] == "AppError"


def restarts(world, head):
    end = {"exitCode": 1, "reason": "Error", "finishedAt": timestamp(world.store.now)}
    world.node.set_status(
        head, containerStatuses=[{"name": "ray", "restartCount": 1, "lastState": {"terminated": end}}]
    )
    world.node.ray(head["metadata"]["labels"][labels.CLUSTER]).jobs.clear()


def vanishes(world, head):
    world.store.remove(head)


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode", "SidecarMode"])
@pytest.mark.parametrize(
    ("fate", "cause"),
    [
        (is_killed_for_memory, "OutOfMemory"),
        (is_evicted, "Disrupted"),
        (World.delete, "Disrupted"),
        (vanishes, "Disrupted"),
    ],
)
def test_a_lost_head_is_named_and_the_job_does_not_stay_running(world, mode, fate, cause):
    run = running(world, submissionMode=mode)
    head, world.node.starts_pods = world.head, False
    fate(world, head)
    world.run(30)
    assert (last(run)[0], name(head) in last(run)[1], run.outcome) == (cause, True, ("Failed", "FAILED", "AppFailed"))


def test_a_head_that_crashes_has_failed(world):
    run = running(world)
    restarts(world, world.head)
    world.run(15)
    assert last(run) == ("HeadFailed", f"Ray exited with 1 in pod {name(world.head)}", None)


def test_a_job_that_ray_forgets_for_no_visible_reason_is_unknown(world):
    run = running(world)
    run.ray.jobs.clear()
    world.run(15)
    assert last(run)[0] == "Unknown"


def test_an_earlier_loss_on_a_shared_cluster_is_not_the_cause(world):
    world.apply(cluster())
    restarts(world, world.head)
    world.run(60)
    run = running(world, clusterSelector={labels.CLUSTER: "demo"})
    run.ray.jobs.clear()
    world.run(15)
    assert last(run)[0] == "Unknown"


def test_a_stop_and_a_suspension_are_recorded(world):
    run = running(world, shutdownAfterJobFinishes=True)
    run.patch(suspend=True)
    run.patch(suspend=False)
    world.run(5)
    run.end_in_ray("STOPPED")
    messages = [(a["cause"], a["message"]) for a in run.status["attempts"]]
    assert messages == [("Stopped", "The job was suspended"), ("Stopped", "The job was stopped in Ray")]
    assert run.outcome[0] == "Complete"


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode"])
@pytest.mark.parametrize(("is_silent", "seconds"), [(False, 15), (True, 30)])
def test_a_job_fails_within_seconds_of_its_shared_clusters_deletion(world, mode, is_silent, seconds):
    shared = world.apply(cluster())
    run = running(world, clusterSelector={labels.CLUSTER: "demo"}, submissionMode=mode)
    world.run(450)
    if not is_silent:
        world.node.print(run.ray, "step\n")
    world.run(450)
    shared.delete()
    world.run(seconds)
    assert (last(run)[:2], run.outcome[:2]) == (
        ("Disrupted", "RayCluster demo was deleted, and the job with it"),
        ("Failed", "FAILED"),
    )


def test_the_attempts_outlive_a_wiped_status(world):
    run = running(world, backoffLimit=1)
    exits(run, 2, traceback("KeyError"))
    run.wipe_status()
    assert [(a["number"], a.get("exitCode")) for a in run.status["attempts"]] == [(1, 2), (2, None)]


def test_a_cluster_keeps_few_losses_and_comes_to_rest_with_more(world):
    world.node.ends_pods = False
    demo = world.apply(cluster(group(20)))
    demo.patch_group(replicas=0)
    world.run(5)
    assert (len(world.one(RAY_CLUSTER)["status"]["podLosses"]), world.writes_during(10)) == (8, [])


@pytest.mark.parametrize(("mark", "log"), [("1", "KeyError"), ("1", "1 of 2"), ("", "1 of 2")])
def test_the_mark_that_an_older_ray_puts_before_a_log_is_no_part_of_it(world, mark, log):
    run = running(world)
    run.ray.chunk_mark = mark
    exits(run, 1, log)
    assert run.status["attempts"][-1]["logTail"] == log


@pytest.mark.parametrize(("output", "ending"), [("no data\n", "code 1: no data"), ("", "code 1")])
def test_a_failure_quotes_the_driver_and_not_the_notes_that_ray_adds(world, output, ending):
    run = world.apply(job(entrypoint="./check\nexit 1"))
    setting_up = "2030-01-01 00:00:00,000\tINFO job_manager.py:1 -- Runtime env is setting up.\n"
    exits(run, 1, f"{setting_up}{output}Running entrypoint for job a: ./check\nexit 1\n")
    assert run.status["attempts"][-1]["message"] == f"The driver exited with {ending}"


def test_with_ray_down_an_evicted_head_is_not_taken_for_a_worker_that_never_had_an_address(world):
    policy = {"rules": [{"action": "Ignore", "onCauses": ["Disrupted"]}]}
    run = running(world, failurePolicy=policy)
    world.node.starts_pods = False
    world.delete(world.workers[0])
    world.node.set_status(world.workers[0], phase="Failed", reason="OutOfcpu")
    world.run(3)
    head = world.head
    is_evicted(world, head)
    world.run(80)
    first = run.status["attempts"][0]
    assert (first["cause"], name(head) in first["message"], run.status["attempt"]) == ("Disrupted", True, 2)


def test_a_head_that_was_replaced_before_the_submission_is_not_why_the_driver_was_killed(world):
    world.apply(cluster())
    is_evicted(world, world.head)
    world.node.starts_pods = False
    world.delete(world.head)
    world.run(5)
    world.node.starts_pods = True
    world.run(5)
    run = running(world, clusterSelector={labels.CLUSTER: "demo"})
    exits(run, -9, "")
    assert last(run)[0] == "Unknown"


def test_a_loss_long_after_the_drivers_end_is_not_its_cause(world):
    run = running(world, submissionMode="HTTPMode", rayClusterSpec=cluster_spec(group()))
    worker = world.workers[0]
    world.loop.stalled = ["/rayjob/sync"]
    run.ray.jobs[run.status["jobId"]]["driver_node_id"] = worker["metadata"]["uid"]
    exits(run, -9, "", then=600)
    is_killed_for_memory(world, worker)
    world.loop.stalled = ()
    world.run(10)
    assert last(run)[0] == "Unknown"


@pytest.mark.parametrize(
    "dump",
    [
        "(raylet) Raylet is terminated. Last lines of the Raylet logs:\n" + "    [state-dump] Event stats: 1\n" * 400,
        "\x1b[33m(raylet, ip=10.0.0.1)\x1b[0m [state-dump] NodeManager: 1\n" * 400,
    ],
    ids=["one message", "line by line"],
)
def test_the_traceback_is_kept_when_a_raylets_dump_follows_it(world, dump):
    run = running(world)
    exits(run, 1, "epoch\n" * 1000 + traceback("KeyError: 'price'") + dump + "(raylet) the end\n")
    tail = run.status["attempts"][0]["logTail"]
    assert (traceback("KeyError: 'price'") + records.LEFT_OUT) in tail
    assert (tail.endswith("(raylet) the end"), len(tail.encode()) <= records.LOG_BYTES) == (True, True)
    assert last(run)[1] == "The driver exited with code 1: KeyError: 'price'"


def test_an_error_that_the_driver_has_long_survived_is_not_quoted(world):
    run = running(world)
    exits(run, 1, traceback("KeyError: 'early'") + "epoch\n" * 300 + "giving up\n")
    assert last(run)[1] == "The driver exited with code 1: giving up"
