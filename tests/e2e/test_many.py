"""The Python client, `wait`, `stop`, `rerun` and `list`, with the real kubectl and on one real Ray."""

import asyncio
import json
import re
import signal
import subprocess
import sys

import psutil
import pytest

from metaray.client import Client, KubectlError, PartlyStarted, Timeout
from metaray.kube.kinds import RAY_JOB, SECRET
from tests.e2e.kube import until
from tests.manifests import ROOT, cluster, pool

TICKER = """
import os, time
print(os.environ["WORD"], flush=True)
while os.environ["WORD"] == "long":
    time.sleep(1)
raise SystemExit(7)
"""
PROCESSES = "import ray, psutil; print([process.info for process in psutil.process_iter(['cmdline'])])"


def kubectls():
    return [child for child in psutil.Process().children() if "kubectl" in child.name()]


def test_jobs_that_wait_for_a_pool_are_created_listed_and_stopped(kube, tmp_path, metaray):
    kube.create(pool(spare=0, maxClusters=0))
    (tmp_path / "main.py").write_text("")
    options = {"pool": "small", "working_dir": tmp_path, "labels": {"sweep": "a"}}
    with Client(kube.namespace) as client:
        first = client.run(["python", "main.py"], name="first", **options)
        (creator,) = kubectls()
        client.run_many([["echo", "one"], {"command": ["echo", "two"], "labels": {"n": "2"}}], **options)
        assert kubectls() == [creator]
        with pytest.raises(PartlyStarted, match="already exists") as refused:
            client.run_many([["echo", "three"], {"command": ["x"], "name": "first"}], **options)
        assert (len(refused.value.jobs), type(refused.value.__cause__)) == (1, KubectlError)
        with pytest.raises(Timeout, match="rayjob/first"):
            first.wait(1)
        assert [job.labels["n"] for job in client.list("job", selector="sweep=a,n")] == ["2"]
    assert not kubectls()
    assert "echo two" in metaray("list", "jobs", "-l", "n=2", "-o", "wide")[1]
    for command in ("list", "wait"):
        code, _, err = metaray(command, "-l", "a=(")
        assert (code, "--selector" in err) == (2, True)
    assert metaray("wait", "pool/small")[0] == 1
    code, out, _ = metaray("stop", "-l", "sweep=a")
    assert (code, out.count("is stopped")) == (0, 4)
    assert metaray("wait", "-l", "sweep=a")[0] == 1
    print(metaray("list")[1], metaray("why", "rayjob/first")[1])


def test_jobs_on_one_cluster_are_followed_stopped_and_run_again(kube, tmp_path, start, metaray):
    kube.create(cluster())
    (tmp_path / "main.py").write_text(TICKER)
    assert metaray("wait", "raycluster/demo", "--timeout=3m")[:2] == (0, "raycluster/demo is ready\n")
    client, main = Client(kube.namespace), ["python", "main.py"]

    async def in_a_notebook():
        job = client.run(main, cluster="demo", working_dir=tmp_path, env={"WORD": "long"}, retries=3)
        return job, next(job.logs(follow=True))

    long, line = asyncio.run(in_a_notebook())
    result = long.stop()
    assert (line, result.succeeded, result.cause, len(result.attempts)) == ("long\n", False, "Stopped", 1)
    assert (kube.status(RAY_JOB, long.name)["jobStatus"], list(long.logs())) == ("STOPPED", ["long\n"])

    following = start("run", "--cluster=demo", "--name=ci", "--stop-on-exit", "-e", "WORD=long", "--", *main)
    assert following.stdout.readline() == "long\n"
    following.send_signal(signal.SIGTERM)
    assert (following.wait(90), "rayjob/ci is stopped" in following.stderr.read()) == (143, True)
    assert kube.status(RAY_JOB, "ci")["jobStatus"] == "STOPPED"
    heads_processes = kube.python_in(kube.heads()[0]["metadata"]["name"], PROCESSES)
    assert "gcs_server" in heads_processes
    assert "main.py" not in heads_processes

    _, out, _ = metaray("run", "--cluster=demo", "-d", "-o", "json", "--label=s=b", "-e", "WORD=short", "--", *main)
    name = json.loads(out)["name"]
    assert metaray("wait", name)[0] == 7
    (again,) = metaray("rerun", "--failed", "-l", "s=b")[1].split()
    assert metaray("rerun", "--failed", name)[:2] == (0, "")
    kube.delete(RAY_JOB, name)
    until(lambda: not kube.list(SECRET, f"ray.io/originated-from-cr-name={name}"), "its Secrets to go", 30)
    assert metaray("wait", "-l", "s=b")[0] == 7
    assert metaray("logs", again)[1] == "short\n"
    client.close()

    example = [sys.executable, ROOT / "examples/sweep/sweep.py", "--cluster=demo", f"--namespace={kube.namespace}"]
    done = subprocess.run(example, capture_output=True, text=True, timeout=150, check=False)
    print(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"1\.5: AppError: .*\nThe best rate is 0\.3\n$", done.stdout)
