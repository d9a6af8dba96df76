"""RayCronJobs on real Ray."""

from metaray.kube.kinds import RAY_CLUSTER, RAY_CRON_JOB, RAY_JOB
from tests.e2e.kube import until
from tests.manifests import cluster_spec, condition, cronjob, names


def test_a_tick_runs_its_job_and_the_history_limit_removes_it(kube):
    template = {"entrypoint": "echo done", "rayClusterSpec": cluster_spec()}
    kube.create(cronjob("* * * * *", jobTemplate=template, timeZone="Mars/Olympus", concurrencyPolicy="Forbid"))
    until(
        lambda: "spec.timeZone" in (condition(kube.get(RAY_CRON_JOB, "cron"), "Ready") or {}).get("message", ""), "why"
    )
    kube.patch(RAY_CRON_JOB, "cron", {"spec": {"timeZone": "Asia/Kathmandu"}})
    (active,) = until(lambda: kube.status(RAY_CRON_JOB, "cron").get("active"), "a tick")
    kube.patch(RAY_CRON_JOB, "cron", {"spec": {"suspend": True}})
    assert kube.finished(active["name"])["jobStatus"] == "SUCCEEDED"
    assert names(kube.list(RAY_JOB)) == [active["name"]]
    kube.patch(RAY_CRON_JOB, "cron", {"spec": {"successfulJobsHistoryLimit": 0}})
    until(lambda: not kube.list(RAY_JOB) + kube.list(RAY_CLUSTER), "the job to go")
    assert "lastSuccessfulTime" in kube.status(RAY_CRON_JOB, "cron")
