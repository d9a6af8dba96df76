"""Objects of all four kinds are made under each release, and go on under the checkout."""

import pytest

from metaray.kube import labels
from metaray.kube.kinds import JOB, RAY_CLUSTER, RAY_CRON_JOB, RAY_JOB, RAY_SERVICE
from tests.e2e.kube import until
from tests.e2e.light import light_cluster, light_group
from tests.e2e.serving import Load, config, create_shop
from tests.e2e_upgrade.checks import WAIT_FOR_THE_TEST, has_synced
from tests.manifests import cluster_spec, cronjob, job, names
from tests.upgrade import release
from tests.upgrade.statuses import losses

KINDS = (RAY_CLUSTER, RAY_JOB, RAY_SERVICE, RAY_CRON_JOB)


def create_all_kinds(kube):
    """Only two pods run Ray: the cron job shares the job's cluster, and the plain cluster's pods sleep."""
    kube.create(job(entrypoint=WAIT_FOR_THE_TEST, rayClusterSpec=cluster_spec()))
    create_shop(kube)
    kube.create(light_cluster(light_group(2), upgradeStrategy={"type": "Recreate"}))
    load = Load(kube)
    shared = {labels.CLUSTER: kube.wait(RAY_JOB, "job", 300, jobStatus="RUNNING")["rayClusterName"]}
    tick = {"entrypoint": "echo tick", "clusterSelector": shared}
    kube.create(cronjob("* * * * *", jobTemplate=tick, concurrencyPolicy="Forbid", successfulJobsHistoryLimit=99))
    kube.wait(RAY_CLUSTER, "demo", state="ready", readyWorkerReplicas=2)
    kube.wait(RAY_SERVICE, "shop", 300, serviceStatus="Running")
    load.wait_for("1")
    until(lambda: kube.status(RAY_CRON_JOB, "cron").get("lastSuccessfulTime"), "the first tick's job")
    return load


def statuses(kube):
    """The status of each object that should stand still, which the cron job and its running job do not."""
    return {
        f"{kind.name}/{obj['metadata']['name']}": obj.get("status", {})
        for kind in (RAY_CLUSTER, RAY_JOB, RAY_SERVICE)
        for obj in kube.list(kind)
        if labels.CRON_JOB not in obj["metadata"].get("labels", {}) or "endTime" in obj.get("status", {})
    }


def is_at_rest(kube, load):
    before = statuses(kube)
    load.wait_for("1", load.answers.get("1", 0) + 20)
    return statuses(kube) == before


def pods(kube):
    """The Ray pods and the job's submitter, each with its count of restarts."""
    return kube.identities(labels.CLUSTER) | kube.identities("job-name=job")


def ticks_that_succeeded(kube):
    ticks = kube.list(RAY_JOB, labels.CRON_JOB)
    return {*names(tick for tick in ticks if tick.get("status", {}).get("jobStatus") == "SUCCEEDED")}


@pytest.mark.parametrize("commit", release.COMMITS)
def test_everything_goes_on_under_the_checkout(released, checkout, kube):
    load = create_all_kinds(kube)
    until(lambda: is_at_rest(kube, load), "the statuses to rest")
    released.stop()
    old_statuses, old_cron = statuses(kube), kube.status(RAY_CRON_JOB, "cron")
    old_pods, old_clusters = pods(kube), names(kube.list(RAY_CLUSTER))
    old_jobs, submitter = set(names(kube.list(RAY_JOB))), kube.get(JOB, "job")
    assert len(old_pods) == 6, "three heads, two workers and the submitter"

    checkout.start()
    until(lambda: has_synced(*KINDS), "the checkout to sync every kind")
    for _ in range(5):
        assert losses(old_statuses, statuses(kube)) == []
        load.wait_for("1", load.answers.get("1", 0) + 20)
    assert pods(kube) == old_pods
    cron = kube.status(RAY_CRON_JOB, "cron")
    assert [key for key in ("lastScheduleTime", "lastSuccessfulTime") if cron.get(key, "") < old_cron[key]] == []
    assert {c["type"] for c in old_cron["conditions"]} <= {c["type"] for c in cron["conditions"]}

    kube.scale("demo", 3)
    kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": config(2)}})
    (head,) = kube.pods(f"{labels.CLUSTER}={old_statuses['RayJob/job']['rayClusterName']}")
    kube.python_in(head, "open('/tmp/end', 'w').close()")

    ended = kube.finished("job")
    assert (ended["jobDeploymentStatus"], ended["jobStatus"], ended["succeeded"]) == ("Complete", "SUCCEEDED", 1)
    assert ended["jobId"] == old_statuses["RayJob/job"]["jobId"]
    assert kube.python_in(head, "print(open('/tmp/runs').read())").split() == ["run"]
    assert kube.get(JOB, "job")["metadata"]["uid"] == submitter["metadata"]["uid"]
    kube.wait(RAY_CLUSTER, "demo", readyWorkerReplicas=3)
    load.wait_for("2")
    until(lambda: ticks_that_succeeded(kube) - old_jobs, "a job of a new tick to succeed")

    new_pods, answers = pods(kube), load.answers
    print(f"{sum(answers.values())} requests: {answers}")
    assert set(answers) == {"1", "2"}
    assert (old_pods.items() <= new_pods.items(), len(new_pods)) == (True, len(old_pods) + 1)
    assert names(kube.list(RAY_CLUSTER)) == old_clusters
    assert '"traceback"' not in checkout.log.read_text()
