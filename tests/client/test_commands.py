"""`metaray wait`, `stop` and `rerun`, the filters of `list`, and the signals that end `run`."""

import json
import os
import signal
import threading

import pytest

from metaray.cli.list import _changes
from metaray.cli.terminal import Terminal
from metaray.client import listing, readiness, stopping
from metaray.kube import labels
from metaray.kube.kinds import CONFIG_MAP, RAY_JOB, SECRET
from tests.manifests import cluster, cronjob, group, job, pool, pooled_job
from tests.world import Handle
from tests.world.endings import exits

pytestmark = pytest.mark.usefixtures("kubectl")
SWEEP = {"labels": {"sweep": "a"}}
SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}


def named(world, text):
    return Handle(world, (RAY_JOB.key, text.strip().removeprefix("rayjob/")))


def test_wait_exits_as_run_would_have(world, metaray):
    world.apply(cluster())
    world.apply(job("good", SWEEP, **SHARED)).end_in_ray(then=15)
    exits(world.apply(job("bad", SWEEP, **SHARED)), 42, "boom")
    world.apply(job("invalid", entrypoint="", runtimeEnvYAML="a: ["))
    expected = {"good": 0, "rayjob/bad": 42, "invalid": 1, "absent": 1, "job good bad": 42, "-l sweep=a": 42}
    assert {words: metaray("wait", *words.split()).exit_code for words in expected} == expected
    assert "(ValidationFailed): spec." in metaray("wait", "invalid").stderr
    followed = metaray("logs", "-f", "bad")
    assert (followed.exit_code, "metaray wait rayjob/bad" in followed.stderr) == (0, True)


@pytest.mark.parametrize("command", ["wait", "stop", "rerun"])
def test_no_selector_means_all_or_none(world, metaray, command):
    world.apply(pooled_job())
    codes = [metaray(command, *words).exit_code for words in ([], ["-l", ""], ["-l", " "], ["job", "-l", "a"])]
    missed = metaray(command, "-l", "sweep=b")
    assert (codes, missed.exit_code, "matches sweep=b" in missed.stderr) == ([2] * 4, 1, True)
    assert world.one(RAY_JOB)["status"]["jobDeploymentStatus"] == "Initializing"


def test_wait_takes_no_earlier_spec_for_the_present_one(world, api, metaray):
    demo = world.apply(cluster(group(1)))
    world.apply(pool())
    world.apply(cronjob())
    assert metaray("wait", "cluster/demo", "pool/small", "cronjob/cron").stdout.count("is ready") == 3
    world.store.edit(demo.object, lambda obj: obj["spec"]["workerGroupSpecs"][0].update(replicas=2))
    late = metaray("wait", "cluster/demo", "--timeout=1")
    assert (late.exit_code, "has not handled its latest spec" in late.stderr) == (124, True)


@pytest.mark.parametrize(
    ("manifest", "why"),
    [(cluster(suspend=True), "suspended"), (cluster(group(1, minReplicas=-1)), "invalid"), (cluster(), "quota")],
)
def test_wait_ends_where_a_cluster_cannot_become_ready(world, metaray, monkeypatch, manifest, why):
    monkeypatch.setattr(readiness, "STALL_SECONDS", 0)
    world.store.refusals = {"Pod": "exceeded quota"}
    world.apply(manifest)
    world.run(10)
    done = metaray("wait", "cluster/demo")
    assert (done.exit_code, why in done.stderr) == (1, True), done.output


def test_stop_says_what_became_of_each_job_and_can_be_repeated(world, metaray):
    world.apply(cluster())
    world.apply(job("done", SWEEP, **SHARED)).end_in_ray(then=15)
    world.apply(job("runs", SWEEP, **SHARED, backoffLimit=3))
    other = world.apply(job("other", **SHARED))
    for _ in range(2):
        done = metaray("stop", "-l", "sweep=a")
        assert (done.exit_code, done.stdout) == (0, "rayjob/done had already succeeded\nrayjob/runs is stopped\n")
    assert list(world.node.running_jobs()) == [other.status["jobId"]]
    assert (metaray("wait", "runs").exit_code, metaray("stop", "cluster/demo").exit_code) == (1, 2)


def test_stop_claims_nothing_while_the_driver_may_run(world, metaray, kubectl, monkeypatch):
    monkeypatch.setattr(stopping, "UNHANDLED_SECONDS", 0)
    world.apply(cluster())
    world.apply(job(**SHARED))
    kubectl.has_an_operator = world.node.runs_helpers = False
    ignored = metaray("stop", "job")
    assert (ignored.exit_code, ignored.stdout, "too old to know" in ignored.stderr) == (1, "", True)
    world.run()
    slow = metaray("stop", "job", "--timeout=1")
    assert (slow.exit_code, slow.stdout, "job-stop" in slow.stderr) == (124, "", True)


def test_a_rerun_has_its_own_copies_and_nothing_of_the_earlier_run(world, metaray, folder):
    world.apply(cluster())
    world.store.create(SECRET.new("shared", data={"B": "Mg=="}))
    options = ["--cluster=demo", "-d", "-o", "json", "--label=sweep=a", "-e", "A=1", "--secret=shared"]
    first = named(world, json.loads(metaray("run", *options, "--", "x").stdout)["name"])
    name = first.object["metadata"]["name"]
    sent = [secret["data"] for secret in world.all(SECRET) if secret["metadata"]["name"].startswith(name)]
    metaray("stop", name)
    (folder / "train.py").write_text("two")
    second = named(world, metaray("rerun", name).stdout)
    first.delete()
    world.run(10)
    metadata = second.object["metadata"]
    assert [secret["data"] for secret in world.all(SECRET) if metadata["name"] in secret["metadata"]["name"]] == sent
    assert (second.outcome[:2], len(sent), len(metadata["name"])) == (("Running", "RUNNING"), 2, len(name))
    assert (metadata["labels"], labels.STOP in metadata["annotations"]) == ({"sweep": "a"}, False)
    assert second.object["spec"]["envFrom"][0] == {"secretRef": {"name": "shared"}}
    assert name not in json.dumps([second.object["spec"], metadata["annotations"]])


def test_a_job_from_a_manifest_or_a_cron_job_is_run_again(world, metaray):
    world.apply(cronjob("* * * * *"))
    world.run(61)
    again = named(world, metaray("rerun", world.one(RAY_JOB)["metadata"]["name"]).stdout).object["metadata"]
    assert ("ownerReferences" in again, "cronjob" in json.dumps(again).lower()) == (False, False)
    tracked = {"labels": {"kustomize.toolkit.fluxcd.io/name": "x"}}
    first = world.apply(job("mine", tracked, jobId="id", workingDirFrom=[{"configMap": {"name": "code"}}]))
    owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "mine", "uid": first.object["metadata"]["uid"]}
    code = CONFIG_MAP.new("code", data={"a.py": "1"})
    world.store.create(code | {"metadata": code["metadata"] | {"ownerReferences": [owner]}})
    second = named(world, metaray("rerun", "mine", "--name=next").stdout).object
    copy = world.store.get(CONFIG_MAP, second["spec"]["workingDirFrom"][0]["configMap"]["name"])
    assert (copy["data"], copy["metadata"]["ownerReferences"][0]["name"]) == ({"a.py": "1"}, "next")
    assert ("jobId" in second["spec"], "labels" in second["metadata"]) == (False, False)


def test_only_the_latest_failure_of_each_job_is_run_again_and_waited_for(world, metaray):
    world.apply(cluster())
    world.apply(job("good", SWEEP, **SHARED)).end_in_ray(then=15)
    exits(world.apply(job("bad", SWEEP, **SHARED)), 1, "boom")
    world.apply(job("unwanted", SWEEP, **SHARED))
    metaray("stop", "unwanted")

    def rerun():
        return metaray("rerun", "--failed", "-l", "sweep=a").stdout

    second = named(world, rerun())
    assert (second.object["metadata"]["name"][:4], rerun()) == ("bad-", "")
    exits(second, 1, "boom")
    third = named(world, rerun())
    second.delete()
    named(world, "unwanted").delete()
    third.end_in_ray(then=15)
    assert (rerun(), metaray("wait", "-l", "sweep=a").exit_code) == ("", 0)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.parametrize("stops", [False, True])
def test_a_signal_stops_the_job_only_if_that_was_asked_for(world, metaray, monkeypatch, number, code, stops):
    assert threading.current_thread() is threading.main_thread()
    world.apply(pool(spare=0, maxClusters=0))
    monkeypatch.setattr(Terminal, "note", lambda *_: os.kill(os.getpid(), number))
    done = metaray("run", "--pool=small", *(["--stop-on-exit"] if stops else []), "--", "x")
    assert (done.exit_code, world.one(RAY_JOB)["status"]["cause"] == "Stopped") == (code, stops)
    assert ("is stopped" if stops else "To wait for its exit code: metaray wait") in done.stderr


def test_list_by_kind_label_and_state(world, metaray):
    world.apply(cluster(metadata=SWEEP))
    world.apply(job("runs", SWEEP, **SHARED, entrypoint="python a.py\n--lr 1"))
    world.apply(job("done", **SHARED)).end_in_ray(then=15)

    def names(*words):
        return sorted(row["name"] for row in json.loads(metaray("list", *words, "-o", "json").stdout)["items"])

    assert (names("jobs"), names("-l", "sweep=a")) == (["done", "runs"], ["demo", "runs"])
    assert (names("--state=ready,complete"), names("job", "-l", "sweep", "--state=Failed")) == (["demo", "done"], [])
    assert "python a.py --lr 1" in metaray("list", "-o", "wide").stdout
    assert [metaray("list", word).exit_code for word in ("pods", "--state=Done")] == [2, 2]


def test_a_watched_row_that_leaves_the_wanted_state_is_printed_once_more_and_not_as_deleted(world, api, client):
    run, reading = world.apply(job()), client._session.api

    def rows():
        return reading.run(listing.read(reading.reader, "team", listing.filter_of(["jobs"], "", ["Running"])))

    before = rows()
    run.end_in_ray(then=15)
    after = rows()
    assert ([row.state.word for row in _changes(before, after)], _changes(after, rows())) == (["Complete"], [])
