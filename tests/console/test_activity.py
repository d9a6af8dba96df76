"""What `why`, `list` and the console show of a running job."""

import json
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from metaray.kube.kinds import RAY_JOB
from metaray.reconcile.facts import AskRay
from metaray.view import object_view
from tests.console.reading import text_of
from tests.manifests import cluster_spec, head, job, template

OF_THE_STATE_API = ("api/v0/tasks", "api/v0/tasks/summarize", "api/v0/actors/summarize")
FORBIDDEN = 403, {"message": "it is forbidden"}


class Deadlock:
    """A job that began so long ago, and has printed nothing since. Its Ray is behind the API server."""

    def __init__(self, world, api, minutes, gpus=(None,)):
        self.world, self.api = world, api
        world.store.now = datetime.now(UTC) - timedelta(minutes=minutes, seconds=10)
        with_a_gpu = head(template=template(resources={"limits": {"nvidia.com/gpu": 1}}))
        run = world.apply(job(rayClusterSpec=cluster_spec(headGroupSpec=with_a_gpu)))
        self.ray, self.service, job_id = run.ray, f"{run.status['rayClusterName']}-head-svc", run.status["jobId"]
        self.report, began = self.ray.jobs[job_id], world.store.now.timestamp() * 1000
        self.report["job_id"], self.ray.gpus = "01", list(gpus)
        self.ray.state["actors"] = [{"job_id": "01", "state": "ALIVE"}, {"job_id": "02", "state": "ALIVE"}]
        self.ray.state["tasks"] = [
            *[{"job_id": "01", "state": "FINISHED"}] * 3,
            {"job_id": "01", "state": "RUNNING", "name": "<b>load</b>", "start_time_ms": began + 3_600_000},
            {"job_id": "01", "state": "RUNNING", "name": "Lock.acquire", "start_time_ms": began - 86_400_000},
            {"job_id": "02", "state": "RUNNING", "name": "another", "start_time_ms": 1},
        ]
        world.node.print(self.ray, "waiting\n")
        world.run(minutes * 60)
        self.job_path = f"api/jobs/{job_id}"
        self.answer(self._as_the_dashboard, self.job_path, "nodes", *OF_THE_STATE_API)
        pod = f"/api/v1/namespaces/team/pods/{world.head['metadata']['name']}"
        self.log_path = f"{pod}:52365/proxy/logs/job-driver-{job_id}.log"
        api.special[self.log_path] = self._as_the_agent

    def answer(self, answer, *paths):
        for path in paths:
            self.api.special[f"/api/v1/namespaces/team/services/{self.service}:8265/proxy/{path}"] = answer

    def _as_the_dashboard(self, request):
        token = request.headers.get("X-Ray-Authorization", "").removeprefix("Bearer ")
        reply = self.world.node.ask(AskRay("team", self.service, 8265, request.path.partition("/proxy/")[2], token))
        return reply.code, reply.body

    def _as_the_agent(self, request):
        log = self.ray.log.encode()
        request.send_response_only(206)
        request.send_header("Date", format_datetime(self.world.store.now))
        request.send_header("Last-Modified", format_datetime(self.ray.log_time))
        request.send_header("Content-Range", f"bytes 0-{len(log) - 1}/{len(log)}")
        request.end_headers()
        request.wfile.write(log)


def why(metaray):
    return metaray("why", "rayjob/job").stdout.split("\n\n")[1:]


def as_json(metaray):
    return json.loads(metaray("why", "rayjob/job", "-o", "json").stdout)["activity"]


def test_a_deadlock_shows_in_why_its_json_and_the_console(world, api, metaray, console):
    Deadlock(world, api, 4)
    node = f"node-{world.head['metadata']['uid']}"
    activity, verdict = why(metaray)
    assert activity.splitlines() == [
        "Last output: 4m ago",
        "Tasks: 2 RUNNING, 3 FINISHED",
        "Actors: 1 ALIVE",
        "Oldest running tasks:",
        "    Lock.acquire  for 1d",
        "    <b>load</b>   for 0s",
        "Nodes:",
        f"    {node}  CPU 12% of 2  memory 1.0 of 3.0 GiB  1 GPU, use unknown",
    ]
    assert verdict.splitlines()[0].endswith(". It has printed nothing for 4m.")
    page = console.get("/team/rayjobs/job")
    assert text_of(page, "activity") == " ".join(["Activity", *activity.replace(":", "").split()])
    found = as_json(metaray)
    assert (found["lastOutput"]["secondsAgo"], found["nodes"]["items"][0]["gpuPercents"]) == (240, [])
    assert found["tasks"] == {"byState": {"FINISHED": 3, "RUNNING": 2}, "isPartial": False}
    assert [task["name"] for task in found["oldestRunningTasks"]["items"]] == ["Lock.acquire", "<b>load</b>"]


@pytest.mark.parametrize(
    ("minutes", "gpus", "cause", "message"),
    [
        (12, [0], "Silent", "It has printed nothing for 12m"),
        (25, [None], "Silent", "It has printed nothing for 25m"),
        (25, [0], "Silent", "It has printed nothing for 25m, and has held 1 idle GPU for "),
    ],
)
def test_list_says_so_without_asking_ray(world, api, metaray, answer, minutes, gpus, cause, message):
    Deadlock(world, api, minutes, gpus)
    (row,) = [row for row in json.loads(metaray("list", "-o", "json").stdout)["items"] if row["kind"] == "RayJob"]
    assert (row["message"].startswith(message), "GPU" in row["message"]) == (True, "GPU" in message)
    assert not [path for _, path in api.requests if "/proxy/" in path]
    assert answer(RAY_JOB, "job") == ("Running", cause, True)


def test_output_ends_the_silence_in_why_at_once_and_leaves_the_idle_gpus(world, api, metaray, answer):
    deadlock = Deadlock(world, api, 25, [0])
    world.node.print(deadlock.ray, "on we go\n")
    assert why(metaray)[-1].splitlines()[0].endswith("It has just printed again.")
    world.run(60)
    assert answer(RAY_JOB, "job") == ("Running", "IdleGPUs", True)


def test_counts_that_ray_has_cut_are_called_partial(world, api, metaray):
    Deadlock(world, api, 1).ray.dropped_tasks = 500
    assert why(metaray)[0].splitlines()[1:4] == [
        "Tasks: at least 2 RUNNING, 3 FINISHED. Ray's list is partial",
        "Actors: 1 ALIVE",
        "Oldest running tasks: among the 2 in Ray's list, which is partial",
    ]
    assert as_json(metaray)["tasks"]["isPartial"]


@pytest.mark.parametrize(
    "sizes",
    [
        {"total": 10_000, "num_after_truncation": 10_000, "num_filtered": 0},
        {"total": 5, "num_after_truncation": 5, "num_filtered": 5},
        {"total": 0, "num_after_truncation": 0, "num_filtered": 0, "warnings": ["it has failed"]},
        {},
    ],
    ids=["too many to look at", "too many to send", "an error", "no sizes"],
)
def test_an_empty_list_that_may_be_cut_is_not_none(world, api, metaray, sizes):
    Deadlock(world, api, 0).answer((200, {"data": {"result": {"result": [], **sizes}}}), "api/v0/tasks")
    assert "Oldest running tasks: unknown. Ray's list is partial" in why(metaray)[0]


def test_a_driver_that_has_not_connected_gets_no_other_jobs_tasks(world, api, metaray):
    Deadlock(world, api, 1).report["job_id"] = None
    assert why(metaray)[0].splitlines()[1] == "Tasks and actors: none, since the driver has not connected to Ray"


def test_what_cannot_be_read_is_unknown_and_leaves_the_rest(world, api, metaray, console, monkeypatch):
    deadlock, released = Deadlock(world, api, 1), threading.Event()
    api.special[deadlock.log_path] = FORBIDDEN
    deadlock.answer((404, b"no such route"), *OF_THE_STATE_API)
    assert why(metaray)[0].splitlines()[:5] == [
        "Last output: unknown (403 it is forbidden)",
        "Tasks: unknown (Ray does not report it)",
        "Actors: unknown (Ray does not report it)",
        "Oldest running tasks: unknown (Ray does not report it)",
        "Nodes:",
    ]
    assert as_json(metaray)["tasks"] == {"error": "Ray does not report it"}
    assert "Last output Unknown (403 it is forbidden)." in text_of(console.get("/team/rayjobs/job"), "activity")
    deadlock.answer(FORBIDDEN, deadlock.job_path)
    assert why(metaray)[0] == "Activity in Ray: unknown (403 it is forbidden)"
    monkeypatch.setattr(object_view, "_PATIENCE_SECONDS", 0.3)
    deadlock.answer(lambda _: released.wait(30) and None, deadlock.job_path)
    assert as_json(metaray) == {"error": "there was no answer within 0.3 seconds"}
    released.set()
