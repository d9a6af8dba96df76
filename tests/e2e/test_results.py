"""Downloads with the real kubectl, from real Ray."""

import subprocess

from metaray.clients.kubectl import Kubectl
from metaray.kube.kinds import CONFIG_MAP, RAY_CLUSTER, RAY_JOB
from metaray.protocol.objects import Object
from metaray.results.fetching import fetch
from tests.e2e.kube import until
from tests.manifests import IMAGE, cluster, condition, group, head, job, pool, template

TASK = """import os, ray, helper
open("out", "w").write(ray.get(ray.remote(num_cpus=0)(helper.greet).remote()))
"""
CODE = {"task.py": TASK, "helper.py": "def greet(): return 'from a task'", "old": "uploaded"}


def test_each_job_of_a_shared_cluster_has_its_own_results_wherever_its_driver_ran(kube, tmp_path):
    forgetful = template(env=[{"name": "RAY_RUNTIME_ENV_WORKING_DIR_CACHE_SIZE_GB", "value": "0"}])
    worker = group(rayStartParams={"resources": """'{"far": 1}'"""})
    kube.create(cluster(worker, headGroupSpec=head(template=forgetful)))
    kube.create(CONFIG_MAP.new("code", data=CODE))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    code = {"workingDirFrom": [{"configMap": {"name": "code"}}]}
    saves_when_stopped = "trap 'echo stopped > out; exit' TERM; sleep 600 & wait"
    jobs = {
        "task": ("from a task", {"entrypoint": "python task.py", **code}),
        "far": ("small", {"entrypoint": "hostname > out", "entrypointResources": '{"far": 1}', **code}),
        "bare": ("head", {"entrypoint": "hostname > out; exit 3", "submissionMode": "HTTPMode"}),
        "late": ("stopped", {"entrypoint": saves_when_stopped, "activeDeadlineSeconds": 35, **code}),
    }
    for name, (_, fields) in jobs.items():
        kube.create(job(name, clusterSelector={"ray.io/cluster": "demo"}, download={"paths": ["out", "old"]}, **fields))
    for name, (text, _) in jobs.items():
        kube.finished(name, 90)
        (tmp_path / name).mkdir()
        finished = Object.model_validate(kube.get(RAY_JOB, name))
        fetched = fetch(Kubectl(namespace=kube.namespace), finished, tmp_path / name)
        print(finished.status["message"], fetched)
        assert text in (tmp_path / name / "out").read_text()
        assert ([problem.split()[0] for problem in fetched.problems], fetched.notes) == (["old"], [])
    until(lambda: condition(kube.get(RAY_JOB, "late"), "AwaitingDownload")["reason"] == "Incomplete", "the report", 10)


def test_results_come_back_from_a_pool_whose_cluster_waits_for_that_and_then_goes(kube, tmp_path, metaray):
    kube.create(pool(maxClusters=1))
    (tmp_path / "last-run").write_text("earlier")
    program = "mkdir out; head -c 1073741824 /dev/urandom > out/big; sha256sum out/big > sum; exit 3"
    paths = ["--download=out", "--download=last-run", "--download=sum"]
    assert metaray("run", "-d", "--pool=small", "--name=one", *paths, "--", "sh", "-c", program)[0] == 0
    used = kube.finished("one")["rayClusterName"]
    kube.waiting(RAY_JOB, "one", "AwaitingDownload")
    assert "metaray wait" in metaray("why", "rayjob/one")[1]
    code, _, err = metaray("wait", "rayjob/one")
    assert (code, "% of 1024.0 MiB" in err, "last-run was not downloaded" in err) == (3, True, True)
    subprocess.run(["sha256sum", "--check", "sum"], cwd=tmp_path, check=True)
    (tmp_path / "out/big").unlink()
    until(lambda: not kube.get(RAY_CLUSTER, used), "the cluster to go", 30)


def test_run_downloads_from_its_own_cluster_what_the_last_attempt_wrote_without_a_working_directory(tmp_path, metaray):
    program = "echo $METARAY_JOB_ATTEMPT >> n; echo printed; [ $METARAY_JOB_ATTEMPT = 2 ]"
    options = [f"--image={IMAGE}", "--no-working-dir", "--retries=1", "--download=n"]
    assert metaray("run", *options, "--", "sh", "-c", program)[:2] == (0, "printed\nprinted\n")
    assert (tmp_path / "n").read_text() == "2\n"
