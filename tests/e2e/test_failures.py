"""Each cause, really caused. With an older Ray, in `E2E_RAY_VERSION`, the causes are the same."""

import time

import pytest

from metaray.kube import labels
from metaray.kube.kinds import POD, RAY_CLUSTER, RAY_JOB
from tests.e2e.kube import new_namespace, until
from tests.manifests import cluster, cluster_spec, group, job, template

SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
GROW = "[(x.append(bytearray(b'a') * 20 * 2**20), __import__('time').sleep(0.05)) for x in [[]] for _ in range(9999)]"
QUICK_EXIT = {"terminationGracePeriodSeconds": 3}


def python(code):
    return f'python -c "{code}"'


def task(body):
    return python(f"import ray, time; ray.get(ray.remote(max_retries=0)(lambda: {body}).remote())")


def last_attempt(kube, name):
    status = kube.finished(name)
    print(name, status["attempts"])
    assert status["cause"] == status["attempts"][-1]["cause"]
    return status["attempts"][-1]


@pytest.fixture(scope="module")
def shared(running_operator):
    """Tasks run on the worker, which has 1 GiB."""
    with new_namespace() as kube:
        worker = group(template=template(QUICK_EXIT, resources={"limits": {"cpu": "2", "memory": "1Gi"}}))
        head = {"rayStartParams": {"num-cpus": "0"}, "template": template(QUICK_EXIT)}
        kube.create(cluster(worker, headGroupSpec=head))
        yield kube


@pytest.fixture
def ray(shared):
    until(
        lambda: (
            shared.status(RAY_CLUSTER, "demo").get("state") == "ready"
            and "cause" not in shared.status(RAY_CLUSTER, "demo")
        ),
        "Ray",
    )
    return shared


def test_an_error_has_its_whole_traceback_and_a_rule_ends_the_retries(ray):
    policy = {"rules": [{"action": "FailJob", "onExitCodes": [1]}]}
    deep = "f = [lambda: {}['price']]; [f.append(eval('lambda: f[%d]()' % n)) for n in range(20)]; f[-1]()"
    ray.create(job("error", entrypoint=python(deep), backoffLimit=3, failurePolicy=policy, **SHARED))
    attempt = last_attempt(ray, "error")
    assert (attempt["number"], attempt["cause"], attempt["exitCode"]) == (1, "AppError", 1)
    assert (attempt["message"].endswith("KeyError: 'price'"), "Traceback" in attempt["logTail"].split()) == (True, True)


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        (
            "env",
            {"runtimeEnvYAML": "working_dir: file:///nowhere.zip", "submissionMode": "HTTPMode"},
            "RuntimeEnvFailed",
        ),
        (
            "refused",
            {"runtimeEnvYAML": "working_dir: /nowhere", "submitterConfig": {"backoffLimit": 0}},
            "SubmissionFailed",
        ),
        ("late", {"entrypoint": "echo epoch 1; sleep 99", "activeDeadlineSeconds": 12}, "DeadlineExceeded"),
        ("killed", {"entrypoint": python("import os; os.kill(os.getpid(), 9)")}, "Unknown"),
        (
            "stopped",
            {"entrypoint": "ray job stop --no-wait --address http://127.0.0.1:8265 mine; sleep 99", "jobId": "mine"},
            "Stopped",
        ),
    ],
)
def test_a_plain_cause(ray, name, fields, cause):
    ray.create(job(name, **fields, **SHARED))
    assert last_attempt(ray, name)["cause"] == cause


@pytest.mark.parametrize(
    ("victim", "entrypoint", "limit"),
    [("worker", task(GROW), "1Gi"), ("head", python(GROW), "3Gi")],
    ids=["task", "driver"],
)
def test_rays_monitor_kills(ray, victim, entrypoint, limit):
    (pod,) = ray.pods(f"{labels.NODE_TYPE}={victim}")
    ray.create(job(victim, entrypoint=entrypoint, **SHARED))
    attempt = last_attempt(ray, victim)
    assert attempt["cause"] == "OutOfMemory"
    assert f"pod {pod['metadata']['name']}, whose memory limit is {limit}" in attempt["message"]


def test_demand_that_nothing_meets_is_told_to_the_job_that_has_it(ray):
    wants = {
        "gpu": "ray.remote(num_gpus=1)(lambda: 1).remote()",
        "gang": "ray.util.placement_group([{'CPU': 2}] * 2).ready()",
    }
    for name, reference in wants.items():
        ray.create(job(name, entrypoint=python(f"import ray; ray.init(); ray.get({reference})"), **SHARED))
    told = {name: ray.waiting(RAY_JOB, name, "InfeasibleDemand").partition(". No node")[0] for name in wants}
    assert told == {
        "gpu": "The job asks for {CPU: 1, GPU: 1}",
        "gang": "The job asks for a placement group (PACK) with 2 of {CPU: 2}",
    }
    assert "InfeasibleDemand" in ray.kubectl("get", "rayjob/gpu")
    ray.kubectl("delete", "rayjobs", *wants)


def test_an_evicted_worker_disrupts_the_job_whose_task_it_ran(ray):
    (worker,) = ray.workers()
    name = worker["metadata"]["name"]
    ray.create(job("evicted", entrypoint=task("(open('/tmp/busy', 'w'), time.sleep(999))"), **SHARED))
    until(lambda: "True" in ray.python_in(worker, "import os; print(os.path.exists('/tmp/busy'))"), "the task")
    ray.call(
        "POST",
        f"{ray.path(POD, name)}/eviction",
        {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}},
    )
    attempt = last_attempt(ray, "evicted")
    assert (attempt["cause"], f"Pod {name} was evicted" in attempt["message"]) == ("Disrupted", True)


def test_a_head_that_crashes_has_failed(kube):
    """It needs a new head: once the kernel has killed a driver in a container, any end of it counts as `OOMKilled`."""
    kube.create(cluster(headGroupSpec={"template": template(QUICK_EXIT)}))
    kube.create(job("crash", entrypoint="sleep 3; pkill -9 gcs_server; sleep 999", **SHARED))
    assert last_attempt(kube, "crash")["cause"] == "HeadFailed"
    assert kube.status(RAY_JOB, "crash")["jobStatus"] == "FAILED"


def test_a_job_fails_at_once_when_its_shared_cluster_is_deleted(ray):
    ray.create(job("orphan", entrypoint="sleep 999", **SHARED))
    ray.wait(RAY_JOB, "orphan", jobStatus="RUNNING")
    ray.delete(RAY_CLUSTER, "demo")
    assert ray.wait(RAY_JOB, "orphan", 30, jobDeploymentStatus="Failed")["cause"] == "Disrupted"


def test_a_deleted_head_is_not_counted_and_then_the_kernel_kills_the_next(kube):
    """Ray's monitor is off, and the memory is in a file, so the kernel has to end the whole container."""
    head = template(QUICK_EXIT, env=[{"name": "RAY_memory_monitor_refresh_ms", "value": "0"}])
    hog = "echo 1000 >/proc/1/oom_score_adj; head -c 4G /dev/zero >/dev/shm/hog; sleep 99"
    entrypoint = f'[ "$METARAY_JOB_ATTEMPT" = 1 ] && sleep 999; {hog}'
    policy = {"rules": [{"action": "Ignore", "onCauses": ["Disrupted"]}]}
    kube.create(
        job(entrypoint=entrypoint, failurePolicy=policy, rayClusterSpec=cluster_spec(headGroupSpec={"template": head}))
    )
    kube.wait(RAY_JOB, "job", jobStatus="RUNNING")
    time.sleep(3)
    kube.delete(POD, kube.heads()[0]["metadata"]["name"])
    attempt = last_attempt(kube, "job")
    status = kube.status(RAY_JOB, "job")
    assert ([a["cause"] for a in status["attempts"]], status["failed"]) == (["Disrupted", "OutOfMemory"], 1)
    assert attempt["message"].startswith("The kernel killed Ray for lack of memory")
