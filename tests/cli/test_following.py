"""`metaray logs`, and the following that `run` shares with it."""

import threading

import pytest

from metaray.cli import following
from metaray.cli.terminal import connected
from tests.cli.pod_log import OWN, PodLog
from tests.manifests import job, pooled_job
from tests.world.endings import exits

PREAMBLE = [
    "2030-01-01 00:00:00,000\tINFO job_manager.py:1 -- Runtime env is setting up.",
    "Running entrypoint for job a: x",
]


def meanwhile(api, log, action):
    def wait_and_act():
        assert log.asked.acquire(timeout=20) and log.asked.acquire(timeout=20)
        with api.lock:
            action()

    threading.Thread(target=wait_and_act, daemon=True).start()


def follow(api, run):
    with connected({"kubeconfig": api.kubeconfig, "context": None, "namespace": "team"}) as client:
        return following.run(client.job(run.object["metadata"]["name"]), client.terminal)


def test_no_line_is_lost_or_repeated_through_broken_streams_and_a_retry(world, api, capfd):
    run = world.apply(job(backoffLimit=1))
    first = ["same", "same", "same", "same", "é \x1b[1m", "", "end of 1"]

    def retry():
        exits(run, 3, "\n".join([*PREAMBLE, *first]))
        world.run(30)
        second = PodLog(world, api, [*PREAMBLE, "same", f"{OWN}Waiting for Ray", "end of 2"])
        meanwhile(api, second, lambda: exits(run, 42, "\n".join([*PREAMBLE, "same", "end of 2", "only in Ray"])))

    meanwhile(api, PodLog(world, api, [*PREAMBLE, *first]), retry)
    assert follow(api, run) == 42
    out, err = capfd.readouterr()
    assert out.split("\n") == [*first, "same", "end of 2", "only in Ray", ""]
    assert "Attempt 1 has ended (AppError)" in err
    cause, advice, _ = err.splitlines()[-3:]
    assert cause == f"The job did not succeed (AppError): {run.status['attempts'][-1]['message']}"
    assert "The driver exited with code 42" in cause
    assert advice == "What to do: mend the program, and run it again."


def test_a_submitters_successor_repeats_nothing_and_an_outage_only_delays(world, api, capfd):
    run = world.apply(job())

    def replace_in_an_outage():
        api.refusal = 503, {"message": "starting"}
        world.run(5)
        successor = PodLog(world, api, [*PREAMBLE, "a", "b", "c"])
        meanwhile(api, successor, lambda: run.end_in_ray(then=15))
        threading.Timer(0.6, setattr, (api, "refusal", None)).start()

    meanwhile(api, PodLog(world, api, [*PREAMBLE, "a", "b"]), replace_in_an_outage)
    assert (follow(api, run), capfd.readouterr().out) == (0, "a\nb\nc\n")


def test_a_wait_is_told_once_and_a_deletion_ends_it(world, api, capfd):
    run = world.apply(pooled_job())

    def delete():
        with api.lock:
            run.delete()

    threading.Timer(1, delete).start()
    assert follow(api, run) == 1
    created, waiting, deleted = capfd.readouterr().err.splitlines()
    assert (created, deleted) == ("Created rayjob/job", "The job was deleted before it ended")
    assert "small" in waiting


def test_logs_prints_what_the_submitter_holds_and_else_the_end_that_the_status_holds(world, api, metaray):
    run = world.apply(job(shutdownAfterJobFinishes=True))
    PodLog(world, api, [*PREAMBLE, "first", "last", f"{OWN}Job a ended as FAILED"])
    exits(run, 1, "last\n")
    assert metaray("logs", "rayjob/job").output == "first\nlast\n"
    api.extra.clear()
    world.store.delete(*world.saved_outputs())
    done = metaray("logs", "-f", "job")
    assert (done.stdout, "Some lines may be missing at the start" in done.stderr) == ("last\n", True)


NOTE = "Running entrypoint for job a: echo a"


@pytest.mark.parametrize(
    ("lines", "output"),
    [
        ([NOTE, "exit 1", "a", "b"], "a\nb\n"),
        (["a", NOTE, "exit 1", "b"], "a\nb\n"),
        ([f"a{NOTE}", "exit 1", "b"], "ab\n"),
        ([NOTE, "exit 1", NOTE], f"{NOTE}\n"),
        (["a", "Running entrypoint for job b: other"], "a\nRunning entrypoint for job b: other\n"),
    ],
    ids=["first", "late", "inside a line", "printed by the driver", "of another job"],
)
def test_rays_copy_of_the_command_is_left_out_wherever_it_comes(world, api, metaray, lines, output):
    world.apply(job(entrypoint="echo a\nexit 1"))
    PodLog(world, api, [PREAMBLE[0], *lines])
    assert metaray("logs", "rayjob/job").output == output


@pytest.mark.parametrize(
    ("target", "complaint"), [("job/absent", "not found in the namespace team"), ("cluster/a", "only a RayJob")]
)
def test_logs_names_a_wrong_target(metaray, target, complaint):
    assert complaint in metaray("logs", target).stderr
