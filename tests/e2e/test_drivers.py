"""A job's state is the truth about its driver, whatever fails it, is edited, or is away."""

import time

from metaray.kube import labels
from metaray.kube.kinds import JOB, RAY_CLUSTER, RAY_CRON_JOB, RAY_JOB
from tests.e2e.kube import until
from tests.manifests import cluster, cluster_spec, cronjob, holds, job

SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
SLEEP = "sleep 3601"
COUNT_SLEEPERS = "import subprocess; print(subprocess.run(['pgrep', '-fxc', 'sleep 3601'], stdout=-1).stdout.decode())"
RULES = [{"policy": "DeleteCluster", "condition": {"jobStatus": outcome}} for outcome in ("SUCCEEDED", "FAILED")]


def drivers(kube):
    return sum(int(kube.python_in(head, COUNT_SLEEPERS)) for head in kube.heads())


def running(kube, manifest):
    kube.create(manifest)
    kube.wait(RAY_JOB, manifest["metadata"]["name"], jobStatus="RUNNING")
    until(lambda: drivers(kube), "the driver")


def test_a_deadline_stops_the_driver_on_the_jobs_own_cluster_and_the_rules_for_a_failure_apply(kube):
    rules = [rule | {"condition": rule["condition"] | {"ttlSeconds": 15}} for rule in RULES]
    running(kube, job(entrypoint=SLEEP, rayClusterSpec=cluster_spec(), deletionStrategy={"deletionRules": rules}))
    version = kube.patch(RAY_JOB, "job", {"spec": {"activeDeadlineSeconds": 1}})["metadata"]["resourceVersion"]
    kube.wait(RAY_JOB, "job", jobDeploymentStatus="Failed", jobStatus="STOPPED")
    assert (drivers(kube), len(kube.list(RAY_CLUSTER))) == (0, 1)
    seen = [
        (obj["status"]["jobDeploymentStatus"], obj["status"]["jobStatus"]) for _, obj in kube.history(RAY_JOB, version)
    ]
    assert ("Failed", "RUNNING") in seen
    until(lambda: not kube.list(RAY_CLUSTER), "the cluster to go", 30)
    assert [found["metadata"]["name"] for found in kube.list(JOB)] == ["job"]


def test_on_a_shared_cluster_neither_edits_nor_a_used_id_mislead_a_job(kube):
    kube.create(cluster())
    running(kube, job("invalid", entrypoint=SLEEP, **SHARED))
    kube.patch(RAY_JOB, "invalid", {"spec": {"activeDeadlineSeconds": 3600}})
    until(lambda: "activeDeadlineSeconds" in kube.status(RAY_JOB, "invalid")["attemptSpec"], "the deadline")
    kube.patch(RAY_JOB, "invalid", {"spec": {"runtimeEnvYAML": "a: [", "clusterSelector": {labels.POOL: "small"}}})
    kube.waiting(RAY_JOB, "invalid", "InvalidSpec")
    kube.delete(RAY_JOB, "invalid")
    until(lambda: not kube.get(RAY_JOB, "invalid"), "the job to go", 60)
    assert drivers(kube) == 0

    kube.create(job("first", entrypoint="echo first", jobId="nightly", **SHARED))
    assert kube.finished("first")["jobStatus"] == "SUCCEEDED"
    kube.create(job("second", entrypoint="echo second", jobId="nightly", **SHARED))
    status = kube.finished("second")
    assert (status["reason"], status["message"].startswith("spec.jobId: ")) == ("SubmissionFailed", True)

    for name in ("one", "other"):
        kube.create(job(name, entrypoint="sleep 5", jobId="race", **SHARED))
    assert sorted(kube.finished(name)["jobDeploymentStatus"] for name in ("one", "other")) == ["Complete", "Failed"]


def test_a_job_that_is_deleted_or_is_starting_while_the_operator_is_away_loses_nothing_by_it(kube, operator):
    kube.create(cluster())
    running(kube, job("deleted", entrypoint=SLEEP, **SHARED))
    kube.create(
        job("starting", entrypoint="true", clusterSelector={labels.CLUSTER: "late"}, preRunningDeadlineSeconds=60)
    )
    kube.wait(RAY_JOB, "starting", jobDeploymentStatus="Initializing")
    operator.stop()
    kube.delete(RAY_JOB, "deleted")
    kube.patch(RAY_JOB, "starting", {"spec": {"clusterSelector": {labels.CLUSTER: "demo"}}})
    time.sleep(70)
    operator.start()
    assert kube.finished("starting")["jobStatus"] == "SUCCEEDED"
    until(lambda: not kube.get(RAY_JOB, "deleted"), "the job to go", 60)
    assert drivers(kube) == 0


def test_under_forbid_no_tick_starts_beside_the_driver_of_a_job_that_has_failed(kube):
    kube.create(cluster())
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    template = {"spec": {"entrypoint": SLEEP, "activeDeadlineSeconds": 65, **SHARED}}
    kube.create(cronjob("* * * * *", concurrencyPolicy="Forbid", jobTemplate=template))
    counts = []

    def second_job_runs():
        counts.append(drivers(kube))
        return [found.get("status", {}).get("jobStatus") for found in kube.list(RAY_JOB)] == ["STOPPED", "RUNNING"]

    until(second_job_runs, "the second job", 200)
    assert (max(counts), holds(kube.get(RAY_CRON_JOB, "cron"), "Ready")) == (1, True)


def test_an_edited_schedule_has_no_tick_before_the_edit(kube):
    kube.create(cronjob("@yearly", jobTemplate={"spec": {"entrypoint": "true", **SHARED}}))
    until(lambda: kube.status(RAY_CRON_JOB, "cron"), "the status")
    time.sleep(12)
    kube.patch(RAY_CRON_JOB, "cron", {"spec": {"schedule": "@every 10s"}})
    status = kube.wait(RAY_CRON_JOB, "cron", observedGeneration=2)
    assert (kube.list(RAY_JOB), status["nextScheduleTime"] > status["scheduleChangeTime"]) == ([], True)
    until(lambda: kube.list(RAY_JOB), "the first tick after the edit", 15)
