"""Pools, a queue and failed attempts are made under each release that has them, and go on under the checkout."""

import time
from datetime import datetime

import pytest

from metaray.kube import labels
from metaray.kube.kinds import RAY_CLUSTER, RAY_CLUSTER_POOL, RAY_JOB
from tests.e2e.kube import until
from tests.e2e.light import light_cluster
from tests.e2e_upgrade.checks import WAIT_FOR_THE_TEST, has_synced
from tests.manifests import cluster, job, names, pool, pooled_job
from tests.upgrade import release
from tests.upgrade.statuses import losses

LIGHT = light_cluster()["spec"]
QUEUE = ("c", "b", "a")
"""Oldest first, which is not the order of the names."""
IGNORING = {"rules": [{"action": "Ignore", "onExitCodes": [75]}]}


def create_pools(kube):
    """Of their pods, only that of the job `pooled` runs Ray. Its first attempt fails, and its second waits."""
    kube.create(pool("spares", rayClusterSpec=LIGHT, spare=2))
    kube.create(pool("full", rayClusterSpec=LIGHT, spare=0, maxClusters=1))
    for name in QUEUE:
        kube.create(pooled_job(name, "full", submissionMode="InteractiveMode"))
        time.sleep(1.1)  # a creation time has whole seconds
    kube.create(pool("real", spare=0))
    entrypoint = f'[ "$METARAY_JOB_ATTEMPT" = 2 ] || exit 75; {WAIT_FOR_THE_TEST}'
    kube.create(pooled_job("pooled", "real", entrypoint=entrypoint, failurePolicy=IGNORING))
    kube.wait(RAY_CLUSTER_POOL, "spares", ready=2)
    kube.wait(RAY_CLUSTER_POOL, "full", inUse=1, queued=2)
    kube.wait(RAY_JOB, "pooled", 300, attempt=2, jobStatus="RUNNING")


def create_a_job_between_retries(kube):
    """Five attempts fail, and the sixth is due 40 s after the last."""
    kube.create(cluster())
    entrypoint = 'echo $METARAY_JOB_ATTEMPT >> /tmp/runs; [ "$METARAY_JOB_ATTEMPT" = 6 ] || exit 3'
    retrying = {"backoffLimit": 5, "failurePolicy": IGNORING, "clusterSelector": {labels.CLUSTER: "demo"}}
    kube.create(job("retried", entrypoint=entrypoint, **retrying))
    kube.wait(RAY_JOB, "retried", 400, failed=5, cause="RetryBackOff")


def statuses(kube):
    """The status of each object that should stand still, which the job between retries does not."""
    return {
        f"{kind.name}/{obj['metadata']['name']}": obj.get("status", {})
        for kind in (RAY_CLUSTER, RAY_JOB, RAY_CLUSTER_POOL)
        for obj in kube.list(kind)
        if obj["metadata"]["name"] != "retried"
    }


def pods(kube):
    """The Ray pods and the pooled job's submitter, each with its count of restarts."""
    return kube.identities(labels.CLUSTER) | kube.identities("job-name=pooled")


def head_of(kube, cluster_name):
    (head,) = kube.pods(f"{labels.CLUSTER}={cluster_name}")
    return head


def runs_in(kube, head):
    return kube.python_in(head, "print(open('/tmp/runs').read())").split()


def see_the_last_retry(kube, old_status):
    ended = kube.finished("retried")
    assert (ended["jobDeploymentStatus"], ended["attempt"], ended["failed"]) == ("Complete", 6, 5)
    *earlier, last = ended["attempts"]
    assert losses(old_status["attempts"], earlier) == []
    waited = datetime.fromisoformat(last["creationTime"]) - datetime.fromisoformat(earlier[-1]["endTime"])
    assert waited.seconds >= 40
    assert runs_in(kube, head_of(kube, "demo")) == ["1", "2", "3", "4", "5", "6"]


def see_the_pooled_job_end(kube, old_status):
    head = head_of(kube, old_status["rayClusterName"])
    assert runs_in(kube, head) == ["run"]
    kube.python_in(head, "open('/tmp/end', 'w').close()")
    ended = kube.finished("pooled")
    assert (ended["jobDeploymentStatus"], ended["jobId"]) == ("Complete", old_status["jobId"])
    assert (ended["attempt"], ended["ignoredFailures"], ended["attempts"][0]["exitCode"]) == (2, 1, 75)
    until(lambda: not kube.get(RAY_CLUSTER, old_status["rayClusterName"]), "the job's cluster to go")


def see_the_queue_move(kube):
    for name in QUEUE:
        kube.wait(RAY_JOB, name, jobDeploymentStatus="Waiting")
        assert [other for other in QUEUE if kube.status(RAY_JOB, other).get("rayClusterName")] == [name]
        kube.delete(RAY_JOB, name)
        until(lambda name=name: not kube.get(RAY_JOB, name), "the job to go")


def see_an_old_spare_handed_over(kube, old_clusters):
    kube.create(pooled_job("new", "spares", submissionMode="InteractiveMode"))
    assert kube.wait(RAY_JOB, "new", jobDeploymentStatus="Waiting")["rayClusterName"] in old_clusters
    kube.wait(RAY_CLUSTER_POOL, "spares", ready=2, inUse=1)


@pytest.mark.parametrize("commit", [commit for commit in release.COMMITS if release.has_pools(commit)])
def test_pools_and_attempts_go_on_under_the_checkout(released, checkout, kube):
    create_pools(kube)
    create_a_job_between_retries(kube)
    released.stop()
    old_statuses, old_retried = statuses(kube), kube.status(RAY_JOB, "retried")
    old_pods, old_clusters = pods(kube), names(kube.list(RAY_CLUSTER))
    assert (len(old_pods), old_retried["attempt"]) == (6, 5), "five heads and a submitter, and no sixth attempt yet"

    checkout.start()
    until(lambda: has_synced(RAY_CLUSTER, RAY_JOB, RAY_CLUSTER_POOL), "the checkout to sync every kind")
    assert losses(old_statuses, statuses(kube)) == []
    see_the_last_retry(kube, old_retried)
    assert losses(old_statuses, statuses(kube)) == []
    assert (pods(kube), names(kube.list(RAY_CLUSTER))) == (old_pods, old_clusters)

    see_the_pooled_job_end(kube, old_statuses["RayJob/pooled"])
    see_the_queue_move(kube)
    see_an_old_spare_handed_over(kube, old_clusters)
    assert '"traceback"' not in checkout.log.read_text()
