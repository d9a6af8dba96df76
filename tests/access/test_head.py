"""Which pod and container a command goes into, and what it says where there is none."""

import pytest

from metaray.access import head
from metaray.cli.reading import with_advice
from metaray.clients.blocking import opened
from metaray.clients.errors import Unreadable
from metaray.kube.kinds import RAY_CLUSTER, RAY_CLUSTER_POOL, RAY_CRON_JOB, RAY_JOB, RAY_SERVICE
from tests.manifests import cluster, cluster_spec, cronjob, group, job, pool, pooled_job, service
from tests.world.endings import exits


@pytest.fixture
def find(api):
    with opened(api.kubeconfig, None) as client:
        yield lambda kind, name: client.run(head.find(client.reader, kind, "team", name))


@pytest.fixture
def refusal(find):
    def text(kind, name):
        with pytest.raises(head.NoHead) as raised:
            find(kind, name)
        return with_advice(raised.value)

    return text


def test_a_job_leads_to_its_own_cluster_a_shared_one_or_the_one_from_its_pool(world, find):
    world.apply(cluster(group()))
    world.apply(pool())
    shared = job("shared", clusterSelector={"ray.io/cluster": "demo"})
    for manifest in (job("own"), shared, pooled_job("pooled")):
        run = world.apply(manifest)
        found = find(RAY_JOB, manifest["metadata"]["name"])
        labels = found.pod.metadata.labels
        assert (labels["ray.io/cluster"], labels["ray.io/node-type"]) == (run.status["rayClusterName"], "head")
    assert find(RAY_CLUSTER, "demo") == find(RAY_JOB, "shared")


def test_a_retried_job_leads_to_its_present_attempt(world, find):
    run = world.apply(job(backoffLimit=1))
    first = find(RAY_JOB, "job")
    exits(run, 1, "KeyError\n", then=40)
    assert first.pod.name != find(RAY_JOB, "job").pod.name == world.head["metadata"]["name"]


def test_a_service_leads_to_its_active_cluster_while_another_starts(world, find):
    shop = world.apply(service())
    world.run(10)
    world.node.starts_pods = False
    shop.patch(rayClusterConfig=cluster_spec(rayVersion="2.62.0"))
    assert shop.status["pendingServiceStatus"]["rayClusterName"]
    assert find(RAY_SERVICE, "shop").cluster == shop.status["activeServiceStatus"]["rayClusterName"]


@pytest.mark.parametrize("is_ours", [True, False])
def test_rays_container_is_found_behind_a_meshs(world, find, is_ours):
    world.apply(cluster())
    world.head["spec"]["containers"].insert(0, {"name": "istio-proxy"})
    if not is_ours:
        world.head["metadata"]["annotations"].clear()
    assert find(RAY_CLUSTER, "demo").container["name"] == "ray"


def test_a_queued_job_says_what_it_waits_for(world, refusal):
    world.apply(pool(maxClusters=1))
    world.apply(pooled_job("first"))
    world.apply(pooled_job())
    text = refusal(RAY_JOB, "job")
    assert text.startswith("RayJob/job has no head now. ")
    assert ("small" in text, "metaray why rayjob/job -n team" in text) == (True, True)


def test_a_finished_job_has_a_head_until_it_is_cleaned_up(world, find, refusal):
    world.apply(job(shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=60)).end_in_ray()
    assert find(RAY_JOB, "job").pod.name == world.head["metadata"]["name"]
    world.run(90)
    text = refusal(RAY_JOB, "job")
    assert text.startswith("RayJob/job has ended, and its head is gone. ")
    assert "metaray logs rayjob/job" in text


@pytest.mark.parametrize(
    ("kind", "manifest"),
    [(RAY_CLUSTER, cluster(suspend=True)), (RAY_JOB, job(suspend=True, shutdownAfterJobFinishes=True))],
)
def test_what_is_suspended_comes_with_the_command_that_resumes_it(world, refusal, kind, manifest):
    world.apply(manifest)
    text = refusal(kind, manifest["metadata"]["name"])
    assert ("suspended" in text, "Resume it: kubectl patch" in text) == (True, True)


def test_a_head_that_does_not_run_says_why(world, refusal):
    world.node.starts_pods = False
    world.apply(cluster())
    assert "does not run. Try again when it has started" in refusal(RAY_CLUSTER, "demo")
    waiting = {"name": "ray", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    world.node.set_status(world.head, containerStatuses=[waiting])
    assert "waits in ImagePullBackOff" in refusal(RAY_CLUSTER, "demo")


def test_a_cron_job_and_a_pool_say_what_to_name_instead(world, refusal):
    world.apply(pool())
    world.apply(cronjob())
    assert "Name a job that runs on it" in refusal(RAY_CLUSTER_POOL, "small")
    assert "Name one of its jobs, when one runs" in refusal(RAY_CRON_JOB, "cron")
    world.run(605)
    assert f"such as rayjob/{world.one(RAY_JOB)['metadata']['name']}" in refusal(RAY_CRON_JOB, "cron")


def test_a_pod_that_may_not_be_read_is_not_taken_for_absent(world, api, find):
    world.apply(cluster())
    api.special[f"/api/v1/namespaces/team/pods/{world.head['metadata']['name']}"] = 403, {"message": "forbidden"}
    with pytest.raises(Unreadable, match="forbidden"):
        find(RAY_CLUSTER, "demo")
