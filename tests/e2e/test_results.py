"""Downloads with the real kubectl, from real Ray."""

from metaray.clients.kubectl import Kubectl
from metaray.kube.kinds import CONFIG_MAP, RAY_CLUSTER, RAY_JOB
from metaray.protocol.objects import Object
from metaray.results.fetching import fetch
from tests.e2e.kube import until
from tests.manifests import cluster, condition, group, head, job, template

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
