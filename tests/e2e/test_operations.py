"""Rolling updates, draining, disruption budgets, idle suspension and shared clusters, on real Ray."""

import pytest

from metaray.kube import labels
from metaray.kube.kinds import DISRUPTION_BUDGET, POD, RAY_CLUSTER, RAY_JOB
from tests.e2e.kube import until
from tests.manifests import RAY_RELEASE, cluster, condition, group, head, job, names, template

NO_CPU = {"rayStartParams": {"num-cpus": "0"}}
SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
LIST_JOBS = """
from ray.job_submission import JobSubmissionClient
for job in JobSubmissionClient().list_jobs():
    print(job.submission_id, job.status)"""
LONG_TASK = """python -c "
import ray, time
ray.init()
def work():
    print('task begun', flush=True); time.sleep(45); return 'task done'
print(ray.get(ray.remote(max_retries=0)(work).remote()))" """


def set_template(kube, pod):
    kube.patch(RAY_CLUSTER, "demo", [{"op": "replace", "path": "/spec/workerGroupSpecs/0/template", "value": pod}])


def evict(kube, name):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    return kube.http.post(f"{kube.path(POD, name)}/eviction", json=eviction).status_code


def test_workers_roll_beside_the_autoscaler_and_stop_at_a_bad_template(kube):
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0}}
    workers = group(2, minReplicas=2, maxReplicas=4, template=template({"terminationGracePeriodSeconds": 2}))
    kube.create(cluster(workers, upgradeStrategy=strategy, enableInTreeAutoscaling=True))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    heads, old = names(kube.heads()), names(kube.workers())

    set_template(kube, template({"nodeSelector": {"example.com/pool": "none"}}))
    until(lambda: "not scheduled" in condition(kube.get(RAY_CLUSTER, "demo"), "RollingUpdate")["message"], "the cause")
    assert (len(kube.workers()), set(old) < set(names(kube.workers()))) == (3, True)

    version = kube.get(RAY_CLUSTER, "demo")["metadata"]["resourceVersion"]
    set_template(kube, template(env=[{"name": "RELEASE", "value": "2"}]))
    until(lambda: "outdatedPods" not in kube.status(RAY_CLUSTER, "demo"), "the end of the update")
    assert min(obj["status"]["readyWorkerReplicas"] for _, obj in kube.history(RAY_CLUSTER, version)) == 2
    assert (names(kube.heads()), len(kube.workers()), set(old) & set(names(kube.workers()))) == (heads, 2, set())


@pytest.mark.parametrize("cause", ["scale-down", "eviction"])
def test_a_draining_worker_finishes_its_task(kube, cause):
    workers = group(gracefulDrain=True, template=template({"terminationGracePeriodSeconds": 300}))
    kube.create(cluster(workers, headGroupSpec=head(**NO_CPU)))
    kube.create(job(entrypoint=LONG_TASK, **SHARED))
    kube.wait(RAY_JOB, "job", jobStatus="RUNNING")
    until(lambda: "task begun" in kube.kubectl("logs", "job/job"), "the task")
    (worker,) = names(kube.workers())
    assert kube.scale("demo", 0) if cause == "scale-down" else evict(kube, worker) == 201
    assert kube.finished("job")["jobStatus"] == "SUCCEEDED"
    until(lambda: not kube.get(POD, worker), "the worker to go before its grace period ends", 60)


def test_budgets_refuse_evictions(kube):
    workers = group(2, disruptionBudget={"maxUnavailable": 1})
    kube.create(cluster(workers, headGroupSpec=head(disruptionBudget={"maxUnavailable": 0})))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    until(lambda: sum(b["status"]["currentHealthy"] for b in kube.list(DISRUPTION_BUDGET)) == 3, "the budgets")
    assert [evict(kube, name) for name in names(kube.heads()) + names(kube.workers())] == [429, 201, 429]


@pytest.mark.skipif(RAY_RELEASE < (2, 61), reason="this Ray's autoscaler does not read idleTerminationOptions")
def test_an_idle_cluster_suspends_itself_and_can_be_resumed(kube):
    kube.create(cluster(group(0), enableInTreeAutoscaling=True, idleTerminationOptions={"timeoutSeconds": 15}))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    assert "spec.idleSuspend" in kube.wait(RAY_CLUSTER, "demo", state="suspended")["reason"]
    assert kube.list(POD) == []
    kube.patch(RAY_CLUSTER, "demo", {"spec": {"idleSuspend": False}})
    kube.wait(RAY_CLUSTER, "demo", state="ready")


def test_jobs_on_a_shared_cluster_are_suspended_retried_and_timed_out(kube):
    kube.create(cluster())
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    kube.create(job("held", entrypoint="sleep 600", jobId="held", **SHARED))
    kube.create(job("late", entrypoint="sleep 600", jobId="late", activeDeadlineSeconds=25, **SHARED))
    kube.create(job("again", entrypoint='test "$METARAY_JOB_ATTEMPT" = 2', jobId="again", backoffLimit=2, **SHARED))
    kube.wait(RAY_JOB, "held", jobStatus="RUNNING")
    kube.patch(RAY_JOB, "held", {"spec": {"suspend": True}})
    kube.kubectl("wait", "--for=condition=Suspended", "rayjob/held", "--timeout=2m")
    kube.patch(RAY_JOB, "held", {"spec": {"suspend": False}})
    kube.wait(RAY_JOB, "held", jobStatus="RUNNING")
    kube.kubectl("wait", "--for=condition=Complete", "rayjob/again", "--timeout=2m")
    kube.wait(RAY_JOB, "late", reason="DeadlineExceeded", jobStatus="STOPPED")

    in_ray = set(kube.python_in(kube.heads()[0], LIST_JOBS).splitlines())
    assert in_ray >= {"held STOPPED", "held-2 RUNNING", "late STOPPED", "again FAILED", "again-2 SUCCEEDED"}
