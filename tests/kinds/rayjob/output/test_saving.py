"""An attempt's output outlives its cluster and its submitter."""

import random

import pytest

from metaray.kinds.rayjob.output import revision
from metaray.kinds.rayjob.output.excerpt import Excerpt
from metaray.kube.json import compact
from metaray.kube.kinds import CONTROLLER_REVISION, EVENT, JOB, RAY_CLUSTER, SECRET
from metaray.reconcile.draft import MAX_CHILD_BYTES
from tests.manifests import job
from tests.world import World
from tests.world.endings import exits, is_evicted, is_killed_for_memory

MODES = ["K8sJobMode", "HTTPMode", "SidecarMode"]
OWN = "[metaray submitter] "


def running(world, **fields):
    run = world.apply(job(shutdownAfterJobFinishes=True, **fields))
    world.run(5)
    run.ray.log = "first\nsecond\n"
    return run


def saved(world, run, number=1):
    name = run.status["attempts"][number - 1]["outputName"]
    return revision.output_in(world.store.get(CONTROLLER_REVISION, name))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("end", ["success", "suspension", "deadline"])
def test_it_is_saved_before_the_cluster_goes_and_goes_with_the_job(world, mode, end):
    run = running(world, submissionMode=mode)
    if end == "success":
        run.end_in_ray()
    else:
        run.patch(**({"suspend": True} if end == "suspension" else {"activeDeadlineSeconds": 1}))
    world.run(5)
    assert (saved(world, run), world.all(RAY_CLUSTER)) == (Excerpt(["first", "second"], 0, True), [])
    assert run.status["attempts"][0].get("logTail") == (None if end == "success" else "first\nsecond")
    assert world.writes_during(600) == []
    run.delete()
    assert world.all(CONTROLLER_REVISION) == []


@pytest.mark.parametrize("mode", MODES)
def test_each_attempt_has_its_own(world, mode):
    run = running(world, submissionMode=mode, backoffLimit=1)
    exits(run, 1, "one\n")
    exits(run, 1, "two\n")
    assert [saved(world, run, number).lines for number in (1, 2)] == [["one"], ["two"]]


@pytest.mark.parametrize("lose", [is_evicted, is_killed_for_memory])
def test_after_the_head_is_lost_it_comes_from_the_submitters_pod(world, lose):
    run = running(world, backoffLimit=1)
    world.node.add_pod(world.one(JOB), phase="Running")
    world.node.logs[f"pod-{world.one(JOB)['metadata']['uid']}"] = f"{OWN}The output of job a follows\nfirst\nsecond\n"
    world.node.runs_helpers = False
    lose(world, world.head)
    world.run(80)
    assert (run.status["attempt"], saved(world, run)) == (2, Excerpt(["first", "second"], 0, False))
    assert run.status["attempts"][0]["logTail"] == "first\nsecond"


def test_it_is_taken_from_a_head_that_is_being_drained_with_its_submitter(world):
    run = running(world)
    ray, world.node.ends_pods = run.ray, False
    world.node.ray = lambda cluster: ray  # it answers while its pod terminates
    is_evicted(world, world.head)
    del world.node.ray
    world.node.ends_pods = True
    world.run(80)
    assert (run.outcome[0], saved(world, run)) == ("Failed", Excerpt(["first", "second"], 0, False))
    assert run.status["attempts"][0]["logTail"] == "first\nsecond"


def test_one_failed_read_does_not_lose_it(world):
    run = running(world)
    world.node.answers = False
    run.end_in_ray(then=3)
    world.node.answers = True
    world.run(3)
    assert (saved(world, run).lines, world.all(RAY_CLUSTER)) == (["first", "second"], [])


def test_a_copy_that_is_refused_holds_the_cluster_up_only_briefly_and_is_reported(world):
    run = running(world)
    world.store.refusals[CONTROLLER_REVISION.name] = "exceeded quota"
    run.end_in_ray(then=12)
    assert (world.all(RAY_CLUSTER), "outputName" in run.status["attempts"][0]) == ([], False)
    assert "OutputNotSaved" in [event.get("reason") for event in world.all(EVENT)]


def test_a_lost_status_finds_it_again(world):
    run = running(world)
    run.end_in_ray(then=5)
    run.wipe_status()
    assert (saved(world, run).lines, len(world.saved_outputs())) == (["first", "second"], 1)


def test_with_record_log_tail_off_no_output_is_copied():
    world = World(recordLogTail=False)
    exits(running(world), 1, "private\n")
    assert (world.saved_outputs(), world.all(RAY_CLUSTER)) == ([], [])


def test_a_long_output_keeps_its_end_and_fits_into_a_child(world):
    noise = random.Random(1)
    lines = [f"{number} {noise.randbytes(20).hex()}" for number in range(30_000)]
    run = running(world)
    exits(run, 1, "\n".join(lines))
    output = saved(world, run)
    assert (output.lines, output.reaches_the_end, len(output.lines) > 5000) == (lines[output.start :], True, True)
    (copy,) = world.saved_outputs()
    assert len(compact(copy["data"])) < MAX_CHILD_BYTES - 4096


@pytest.mark.parametrize("data", [None, {}, {"gzip": "not base64"}, {"gzip": "AAAA"}])
def test_something_else_under_its_name_is_no_output(data):
    assert revision.output_in({"data": data}) is None


def test_the_values_of_env_from_are_not_copied_from_a_submitters_pod(world):
    world.store.create(SECRET.new("variables", stringData={"TOKEN": "hf_0123456789"}))
    run = running(world, envFrom=[{"secretRef": {"name": "variables"}}])
    world.node.add_pod(world.one(JOB), phase="Running")
    world.node.logs[f"pod-{world.one(JOB)['metadata']['uid']}"] = "logging in with hf_0123456789\n"
    world.node.runs_helpers = False
    is_evicted(world, world.head)
    world.run(80)
    assert saved(world, run).lines == [run.status["attempts"][0]["logTail"]] == ["logging in with [hidden:TOKEN]"]
