"""Jobs from Python."""

import asyncio
import base64
import gc
import io
import os
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import click
import pytest

from metaray.client import (
    BadCommand,
    BadOption,
    Client,
    Closed,
    DeployOptions,
    KubectlError,
    NotFound,
    PartlyStarted,
    PoolOptions,
    RunOptions,
    Timeout,
    relay,
)
from metaray.kube import labels
from metaray.kube.kinds import RAY_JOB, SECRET
from metaray.run import archive, packing
from tests.cli.pod_log import PodLog
from tests.manifests import cluster, job, pool, pooled_job
from tests.world import Handle
from tests.world.endings import exits
from tools import reference

TRAIN = ["python", "train.py"]


@pytest.fixture
def closed_pool(world):
    world.apply(pool(spare=0, maxClusters=0))


def handle(world, started):
    return Handle(world, (RAY_JOB.key, started.name))


def code_of(world, started):
    (source,) = handle(world, started).object["spec"]["workingDirFrom"]
    (part,) = world.store.get(SECRET, source["secret"]["name"])["data"].values()
    zipped = zipfile.ZipFile(io.BytesIO(base64.b64decode(part)))
    return {name: zipped.read(name).decode() for name in zipped.namelist()}


def threads():
    return [thread for thread in threading.enumerate() if thread.name == "metaray"]


def test_a_job_is_run_followed_and_judged_in_a_running_loop_and_nothing_is_printed(world, api, client, capfd):
    world.apply(cluster())

    async def cell():
        started = client.run(TRAIN, cluster="demo", name="job", working_dir=".", timeout=timedelta(hours=1))
        with api.lock:
            world.run(5)
            PodLog(world, api, ["a", "é"])
            exits(handle(world, started), 42, "a\né\n")
        return list(started.logs(follow=True)), started.wait()

    lines, result = asyncio.run(cell())
    assert (lines, result.succeeded, result.exit_code, result.cause) == (["a\n", "é\n"], False, 42, "AppError")
    assert ("code 42" in result.message, [attempt.number for attempt in result.attempts]) == (True, [1])
    assert (world.one(RAY_JOB)["spec"]["activeDeadlineSeconds"], capfd.readouterr()) == (3600, ("", ""))


def test_threads_share_a_client(world, client, closed_pool):
    def start_and_stop(number):
        return client.run([*TRAIN, str(number)], pool="small").stop().cause

    with ThreadPoolExecutor(4) as workers:
        assert list(workers.map(start_and_stop, range(4))) == ["Stopped"] * 4
    assert len(threads()) == 1


def test_a_loop_packs_and_looks_up_once_and_misses_no_edit(world, client, kubectl, closed_pool, folder, monkeypatch):
    packings, archives = [], archive.archives
    monkeypatch.setattr(archive, "archives", lambda *given: packings.append(1) or archives(*given))
    kubectl.has_an_operator = False

    def run():
        return code_of(world, client.run(TRAIN, pool="small"))

    assert ([run(), run(), run()], len(packings), kubectl.calls) == ([{"train.py": "one"}] * 3, 1, ["get"])
    (folder / "new").write_text("x")
    assert run() == {"train.py": "one", "new": "x"}
    (folder / ".rayignore").write_text("new\n.rayignore")
    assert run() == {"train.py": "one"}
    monkeypatch.setattr(packing, "_stamps", lambda groups: {folder / "train.py": (2**63, 2**63)})  # a coarse clock
    run()
    (folder / "train.py").write_text("two")
    assert run() == {"train.py": "two"}


def test_an_edit_of_an_old_file_is_seen_although_its_time_and_size_stay(
    world, client, closed_pool, folder, monkeypatch
):
    monkeypatch.setattr(packing, "_RECENT_NANOSECONDS", -(10**10))
    client.run(TRAIN, pool="small")
    before = (folder / "train.py").stat()
    (folder / "train.py").write_text("two")
    os.utime(folder / "train.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert code_of(world, client.run(TRAIN, pool="small")) == {"train.py": "two"}


def test_a_batch_is_checked_whole_and_a_refusal_names_what_was_started(world, client, closed_pool):
    with pytest.raises(BadOption, match="--label"):
        client.run_many([TRAIN, {"command": TRAIN, "labels": {"a": "b c"}}], pool="small")
    assert not world.all(RAY_JOB)
    runs = [TRAIN, {"command": TRAIN, "name": "b", "labels": {"n": "2"}}, {"command": TRAIN, "name": "b"}]
    with pytest.raises(PartlyStarted, match=r"2 of 3 jobs were started.*AlreadyExists") as refused:
        client.run_many(runs, pool="small", labels={"sweep": "a"})
    assert [started.labels for started in refused.value.jobs] == [{"sweep": "a"}, {"sweep": "a", "n": "2"}]
    assert len(world.all(RAY_JOB)) == 2


@pytest.mark.parametrize("kind", ["RayJob", "Secret"])
def test_an_interrupt_in_the_moment_of_creation_leaves_no_job(world, client, kubectl, closed_pool, kind):
    def interrupt(obj):
        if obj["kind"] == kind:
            raise KeyboardInterrupt

    kubectl.after_creating = interrupt
    with pytest.raises(KeyboardInterrupt) as raised:
        client.run(TRAIN, pool="small")
    assert (world.all(RAY_JOB), "is deleted again" in raised.value.__notes__[0]) == ([], True)


def test_an_interrupt_spares_another_job_of_the_name_and_a_lost_answer_loses_no_job(
    world, client, kubectl, closed_pool
):
    def lose_the_answer(obj):
        if obj["kind"] == "RayJob":
            raise KubectlError("timeout")

    def interrupt(*_):
        raise KeyboardInterrupt

    kubectl.after_creating = lose_the_answer
    first = client.run(TRAIN, pool="small", name="one")
    assert code_of(world, first) == {"train.py": "one"}
    kubectl.create = interrupt
    with pytest.raises(KeyboardInterrupt):
        client.run(TRAIN, pool="small", name="one")
    assert first.refresh().state == "Initializing"


def test_closing_stops_only_the_jobs_that_ask_for_it(client, closed_pool):
    tied, free = client.run(TRAIN, pool="small", stop_on_exit=True), client.run(TRAIN, pool="small")
    client.close()
    assert (tied.refresh().cause, free.refresh().state) == ("Stopped", "Initializing")


def test_a_wait_gives_up_and_a_deletion_is_a_result_even_if_the_name_is_taken_again(world, api, client):
    run = world.apply(pooled_job())
    waiting = client.get("job")
    with pytest.raises(Timeout, match="rayjob/job: Initializing"):
        waiting.wait(0)
    with api.lock:
        run.delete()
        world.apply(pooled_job())
    assert (waiting.wait().cause, waiting.state) == ("Deleted", "Deleted")
    with pytest.raises(NotFound, match="another has its name"):
        waiting.rerun()


def test_nothing_outlives_an_abandoned_output_or_a_dropped_client(world, api, kubectl):
    world.apply(job())
    PodLog(world, api, ["a", "b"])
    own = Client(kubeconfig=api.kubeconfig)
    assert next(own.job("job").logs(follow=True)) == "a\n"

    async def other_tasks():
        for _ in range(500):
            if len(asyncio.all_tasks()) == 2:
                break
            await asyncio.sleep(0.01)
        return len(asyncio.all_tasks()) - 2

    assert own._session.api.run(other_tasks()) == 0
    del own
    gc.collect()
    assert not threads()


def test_closing_ends_a_call_in_another_thread(world, api, client):
    world.apply(job())
    PodLog(world, api, ["a"])
    lines = client.job("job").logs(follow=True)
    next(lines)
    client.close()
    with pytest.raises(Closed):
        list(lines)


def test_an_output_that_is_first_read_after_closing_gets_a_new_connection_and_warns_of_its_gap(world, api, client):
    world.apply(job())
    PodLog(world, api, ["a"])
    lines, earlier = client.job("job").logs(), client._session.api
    client.close()
    with pytest.warns(UserWarning, match="may be missing at the start"):
        assert (list(lines), lines.has_missed_lines) == (["a\n"], True)
    with pytest.raises(Closed):
        earlier.get(RAY_JOB, "team", "job")


def test_what_a_slow_reader_has_not_taken_keeps_its_order_outside_memory(monkeypatch):
    monkeypatch.setattr(relay, "_HELD_CHARACTERS", 1000)
    screen, taken = relay.Relay(), []
    for number in range(100):
        screen.output(b"%d" % number)
        assert len(screen._held) <= 10
        if number % 33 == 0:
            taken += screen.take()
    screen.end()
    while events := screen.take():
        taken += events
    assert [text for _, text in taken] == [str(number) for number in range(100)]


def test_list_gives_objects_that_can_be_acted_on(world, client):
    world.apply(cluster())
    world.apply(pooled_job("a", metadata={"labels": {"sweep": "x"}}))
    world.apply(job("b", metadata={"labels": {"sweep": "x"}})).end_in_ray(then=15)
    (done,) = client.list("job", selector={"sweep": "x"}, state="complete")
    assert (done.name, done.state, done.labels, done.outcome.succeeded) == ("b", "Complete", {"sweep": "x"}, True)
    assert client.get("cluster/demo") in client.list()
    assert (done.wait().exit_code, labels.STOP in str(world.all(RAY_JOB))) == (0, False)


@pytest.mark.parametrize(
    ("command", "options", "error", "complaint"),
    [
        ("python train.py", {}, BadCommand, "as a list"),
        (["x", 0.1], {}, BadOption, "0.1 must be a string"),
        (TRAIN, {"label": {}}, TypeError, "Did you mean 'labels'"),
        (TRAIN, {"env": {"A": 1}}, BadOption, "--env: 'A'"),
        (TRAIN, {"timeout": -1}, BadOption, "--timeout"),
        (TRAIN, {"image": "ray"}, BadCommand, "exactly one of"),
        (TRAIN, {"runtime_env": {"pip": {1}}}, BadOption, "--runtime-env"),
        (TRAIN, {}, BadOption, "there is no RayClusterPool small"),
    ],
)
def test_a_mistake_is_named(client, command, options, error, complaint):
    with pytest.raises(error, match=complaint):
        client.run(command, pool="small", **options)


@pytest.mark.parametrize(
    ("command", "keywords"), [("run", RunOptions), ("deploy", DeployOptions), ("pool create", PoolOptions)]
)
def test_each_option_of_a_command_has_a_keyword(command, keywords):
    renamed = {"filename": "template", "env_file": "env_files", "secret": "secrets", "label": "labels"}
    renamed |= {"volume": "volumes"}
    names = {renamed.get(p.name, p.name) for p in reference.commands()[command].params if isinstance(p, click.Option)}
    assert names - set(keywords.__annotations__) <= {
        "namespace",
        "context",
        "kubeconfig",
        "output",
        "dry_run",
        "detach",
    }
