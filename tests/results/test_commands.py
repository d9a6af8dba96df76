"""`--download` in `run`, `wait` and the client."""

import json
import threading

import pytest
import yaml

from metaray.client import Client, downloads
from metaray.results import fetching, heartbeat, request
from tests.world.store import NAMESPACE

FAILED = {"jobDeploymentStatus": "Failed", "attempts": [{"number": 1, "cause": "AppError", "exitCode": 3}]}


@pytest.fixture
def finish(cluster, api, monkeypatch):
    """Puts a finished job where both the API server and kubectl find it."""
    monkeypatch.chdir(cluster.laptop)

    def finished(command, *paths, name="job", **status):
        job = cluster.run(command, *paths, name=name, is_shared=True) | {"apiVersion": "ray.io/v1", "kind": "RayJob"}
        job["metadata"] |= {"namespace": NAMESPACE, "labels": {"sweep": "a"}, "resourceVersion": "1"}
        job["status"] |= {"jobStatus": "FAILED" if status else "SUCCEEDED"} | status
        (cluster.root / f"{name}.json").write_text(json.dumps(job))
        api.extra.append(job)
        return job

    return finished


@pytest.fixture
def client(api):
    with Client(NAMESPACE, kubeconfig=api.kubeconfig) as opened:
        yield opened


@pytest.mark.parametrize(("status", "exit_code"), [({}, 1), (FAILED, 3)])
def test_wait_brings_what_there_is_and_fails_for_the_rest(cluster, finish, metaray, status, exit_code):
    (cluster.laptop / "out").write_text("earlier")
    finish("echo 1 > out", "never", "out", **status)
    done = metaray("wait", "-n", NAMESPACE, "job")
    assert (done.exit_code, cluster.files) == (exit_code, {"out": "1\n"})
    assert "Downloaded out (1 file, 1 KiB)\nReplaced what was here: out\n" in done.stderr
    assert "never was not downloaded: the driver did not write it" in done.stderr


def test_the_results_of_several_jobs_go_into_a_folder_each(cluster, finish, metaray):
    for name in "ab":
        finish(f"echo {name} > out", "out", name=name)
    assert metaray("wait", "-n", NAMESPACE, "-l", "sweep=a").exit_code == 0
    assert cluster.files == {"a": None, "a/out": "a\n", "b": None, "b/out": "b\n"}


def test_a_result_names_what_has_arrived_and_a_replaced_file_is_a_warning(cluster, finish, client):
    (cluster.laptop / "out").write_text("earlier")
    finish("echo 1 > out", "out", "never")
    job = client.job("job")
    with pytest.warns(UserWarning, match="Replaced what was here: out"):
        result = job.wait()
    assert (result.succeeded, result.cause, result.downloaded) == (False, "DownloadFailed", [cluster.laptop / "out"])
    assert job.wait() == result


def test_a_job_is_downloaded_while_another_still_runs(cluster, finish, client, api, monkeypatch):
    finish("echo > out", "out", name="quick")
    slow, fetch = finish("true", "out", name="slow", jobDeploymentStatus="Running"), fetching.fetch

    def fetch_and_end_the_other(*arguments):
        try:
            return fetch(*arguments)
        finally:
            api.extra.remove(slow)

    monkeypatch.setattr(fetching, "fetch", fetch_and_end_the_other)
    results = client.wait([client.job("slow"), client.job("quick")], timeout=60)
    assert [result.cause for result in results.values()] == ["Deleted", ""]


def test_a_download_that_waits_for_its_turn_keeps_its_cluster(cluster, finish, client, monkeypatch):
    prolonged = threading.Event()
    monkeypatch.setattr(downloads, "_AT_ONCE", 1)
    monkeypatch.setattr(heartbeat, "period", lambda seconds: 0.001)
    monkeypatch.setattr(heartbeat, "report", lambda *told: prolonged.set())
    monkeypatch.setattr(fetching, "fetch", lambda *arguments: prolonged.wait(30) and fetching.Fetched())
    for name in "ab":
        finish("true", "out", name=name)
    client.wait("sweep=a")
    assert prolonged.is_set()


def test_run_writes_the_paths_into_the_job(finish, metaray):
    done = metaray("run", "--dry-run", "--pool=a", "--download=./out/", "--download=b", "--download-wait=2h", "true")
    assert next(yaml.safe_load_all(done.stdout))["spec"]["download"] == {"paths": ["out", "b"], "waitSeconds": 7200}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--download=../out"], "--download: '../out' must be a relative path"),
        (["--download=out", "--download-wait=5"], "--download-wait: must be at least 20"),
        (["--download=out", "--working-dir=s3://a/b.zip"], "other jobs write to the same folder"),
        (["--download=out"], "you may not create pods/exec"),
    ],
)
def test_run_refuses_before_it_creates_a_job(finish, metaray, monkeypatch, options, complaint):
    monkeypatch.setenv("DENIED", "exec")
    request.check_rights.cache_clear()
    done = metaray("run", "--cluster=demo", *options, "true")
    assert (done.exit_code != 0, "a job was created" in done.output) == (True, False)
    assert complaint in done.output
