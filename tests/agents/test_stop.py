"""The real command of the Job that stops a job on a shared cluster, against a stand-in for Ray's dashboard."""

import pytest

from metaray.kube import labels
from metaray.kube.kinds import JOB
from tests.agents import child_job
from tests.manifests import cluster, job

PATH = "/api/jobs/train"
RUNNING, STOPPED = (200, {"status": "RUNNING"}), (200, {"status": "STOPPED"})


class Dashboard:
    """Gives its answers about the job in turn. None is a connection that breaks."""

    def __init__(self, *answers):
        self.answers, self.requests = list(answers), []

    def __call__(self, request):
        self.requests.append((request.command, request.path))
        return self.answers.pop(0) if request.command == "GET" else (200, {"stopped": True})


def suspend(world, job_id="train"):
    world.apply(cluster())
    run = world.apply(job(clusterSelector={labels.CLUSTER: "demo"}, jobId=job_id))
    world.node.runs_helpers = False
    run.patch(suspend=True)
    world.run(2)
    return run, world.store.get(JOB, "job-stop")


def test_it_asks_ray_to_stop_the_job_until_the_job_has_ended(world, tmp_path):
    dashboard = Dashboard(RUNNING, RUNNING, STOPPED)
    ending = child_job.run(suspend(world)[1], dashboard, tmp_path)
    assert (ending.code, ending.termination_message["status"]) == (0, "STOPPED")
    assert dashboard.requests == [*[("GET", PATH), ("POST", f"{PATH}/stop")] * 2, ("GET", PATH)]


@pytest.mark.parametrize("status", ["SUCCEEDED", "FAILED", "STOPPED", None])
def test_a_job_that_has_ended_or_is_unknown_is_left_alone(world, tmp_path, status):
    dashboard = Dashboard((200, {"status": status}) if status else (404, b"unknown"))
    ending = child_job.run(suspend(world)[1], dashboard, tmp_path)
    assert (ending.code, ending.termination_message["status"], dashboard.requests) == (0, status, [("GET", PATH)])


def test_a_failing_dashboard_is_not_taken_for_a_stopped_job(world, tmp_path):
    dashboard = Dashboard((500, b"trouble"), None, STOPPED)
    ending = child_job.run(suspend(world)[1], dashboard, tmp_path)
    assert (ending.code, ending.termination_message["status"], dashboard.answers) == (0, "STOPPED", [])


def test_the_id_reaches_ray_as_typed(world, tmp_path):
    dashboard = Dashboard(RUNNING, STOPPED)
    world.node.answers = False  # the world's Ray does not unquote a path
    child_job.run(suspend(world, "a/b $(PATH)")[1], dashboard, tmp_path)
    assert ("POST", "/api/jobs/a%2Fb%20%24%28PATH%29/stop") in dashboard.requests


def test_the_hooks_learn_the_outcome_from_it_where_they_cannot_ask_ray(world, tmp_path):
    run, stopper = suspend(world)
    ending = child_job.run(stopper, Dashboard(RUNNING, (200, {"status": "SUCCEEDED"})), tmp_path)
    world.node.answers = False
    world.node.end_helper(stopper, "Complete", ending.termination_message)
    world.run(5)
    assert run.outcome == ("Complete", "SUCCEEDED", None)
