"""The Python client, `wait`, `stop`, `rerun` and `list`, with the real kubectl and on one real Ray."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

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
SCRIPT = """
import sys
from metaray.client import Client
for name in ("tied", "free"):
    Client(sys.argv[1]).run(["x"], pool="small", name=name, no_working_dir=True, stop_on_exit=name == "tied")
"""
DRIVERS = """
import ray, psutil
print(sum(process.info["cmdline"] == ["python", "main.py"] for process in psutil.process_iter(["cmdline"])))
"""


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


def test_ctrl_c_on_a_terminal_and_the_end_of_a_script_stop_the_jobs_that_ask_for_it(kube):
    kube.create(pool(spare=0, maxClusters=0))
    command = [Path(sys.executable).with_name("metaray"), "run", "-n", kube.namespace, "--pool=small", "--name=typed"]
    command += ["--no-working-dir", "--stop-on-exit", "--", "x"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as following:
        assert following.stderr.readline() == "Created rayjob/typed\n"
        assert "small" in following.stderr.readline()
        os.killpg(following.pid, signal.SIGINT)  # kubectl gets it too
        said = following.stderr.read()
    assert (following.returncode, said.endswith("rayjob/typed is stopped\n")) == (130, True), said
    done = subprocess.run([sys.executable, "-c", SCRIPT, kube.namespace], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    kube.wait(RAY_JOB, "tied", 30, cause="Stopped")
    kube.wait(RAY_JOB, "free", 30, jobDeploymentStatus="Initializing")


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
    assert kube.python_in(kube.heads()[0], DRIVERS) == "1\n"
    following.send_signal(signal.SIGTERM)
    assert (following.wait(90), "rayjob/ci is stopped" in following.stderr.read()) == (143, True)
    assert kube.status(RAY_JOB, "ci")["jobStatus"] == "STOPPED"
    assert kube.python_in(kube.heads()[0], DRIVERS) == "0\n"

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
