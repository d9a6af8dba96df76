"""Helper pods run wherever the head does, and one that cannot is named in the status."""

import pytest

from metaray.kube import kinds, labels, quantity
from metaray.kube.kinds import JOB, LIMIT_RANGE, POD
from tests.manifests import cluster, cluster_spec, cronjob, group, head, job, service, template

REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}
COLLECTOR = {"historyServerOptions": {"collectorOptions": {"env": [{"name": "STORAGE_BACKEND", "value": "local"}]}}}


def with_head(pod, **fields):
    return cluster_spec(group(), headGroupSpec=head(template=pod), **fields)


def make_every_helper(world, spec):
    """The pod specs of a submitter of each mode, a stopper, a sender and a Redis cleaner."""
    made = []
    world.loop.on_create = made.append
    for mode in ("K8sJobMode", "HTTPMode", "SidecarMode"):
        world.apply(job(mode.lower(), submissionMode=mode, rayClusterSpec=spec))
    world.apply(service(rayClusterConfig=spec))
    demo = world.apply(cluster(**spec | REDIS))
    run = world.apply(job(clusterSelector={labels.CLUSTER: "demo"}))
    world.run(3)
    run.delete()
    world.run(3)
    world.node.runs_helpers = False
    demo.delete()
    helpers = [obj["spec"]["template"]["spec"] for obj in made if obj["kind"] == "Job"]
    assert len(helpers) == 6
    return helpers, [obj["spec"] for obj in made if obj["kind"] == "Pod"]


@pytest.mark.parametrize(
    "bounds",
    [
        {"min": {"cpu": "600m", "memory": "600Mi"}},
        {"max": {"cpu": "100m", "memory": "128Mi"}},
        {"min": {"cpu": "100m"}, "maxLimitRequestRatio": {"cpu": "2", "memory": "1.5"}},
    ],
)
def test_every_container_that_we_add_fits_the_limit_range(world, bounds):
    world.store.create(LIMIT_RANGE.new("bounds", spec={"limits": [{"type": "Container", **bounds}]}))
    helpers, pods = make_every_helper(world, with_head(template(), enableInTreeAutoscaling=True, **COLLECTOR))
    ours = [c for pod in helpers for c in pod["containers"]]
    ours += [c for pod in pods for c in (*pod["containers"][1:], *pod.get("initContainers", []))]
    assert {"wait-gcs-ready", "autoscaler", "ray-history-collector", "ray-job-submitter"} <= {c["name"] for c in ours}
    for container in ours:
        requests, limits = (quantity.of_container(container, side) for side in ("requests", "limits"))
        for name in ("cpu", "memory"):
            least, most, ratio = (
                quantity.parse(bounds.get(k, {}).get(name)) for k in ("min", "max", "maxLimitRequestRatio")
            )
            assert (least or 0) <= requests[name] <= limits[name] <= (most or limits[name]), container["name"]
            assert limits[name] <= requests[name] * (ratio or 100), container["name"]


def test_every_helper_has_the_heads_account_priority_and_platform(world):
    own = {"serviceAccountName": "puller", "priorityClassName": "high", "nodeSelector": {"kubernetes.io/arch": "arm64"}}
    helpers, _ = make_every_helper(world, with_head(template(own)))
    assert [own.items() <= pod.items() for pod in helpers] == [True] * 6
    assert [pod.get("automountServiceAccountToken") for pod in helpers[:-1]] == [False] * 5


def test_no_container_of_ours_mounts_a_bucket(world):
    volumes = [{"name": "bucket", "csi": {"driver": "fuse.example.com"}}]
    pod = template({"volumes": volumes}, volumeMounts=[{"name": "bucket", "mountPath": "/data"}])
    helpers, pods = make_every_helper(world, cluster_spec(group(template=pod), headGroupSpec=head(template=pod)))
    ours = [*(c for p in pods for c in p.get("initContainers", [])), *(c for p in helpers for c in p["containers"])]
    assert [c["name"] for c in ours if "bucket" in str(c.get("volumeMounts"))] == []


@pytest.mark.parametrize(
    "manifest", [job(), job(submissionMode="HTTPMode"), service(), cronjob("* * * * *"), cluster(**REDIS)]
)
def test_a_helper_that_a_quota_refuses_is_named_in_the_status(world, manifest):
    world.node.runs_helpers = False
    subject = world.apply(manifest)
    if manifest["kind"] == "RayCluster":
        subject.delete()
    world.run(61)
    helper = world.one(JOB)["metadata"]
    refusal = f'Error creating: pods "{helper["name"]}-x" is forbidden: exceeded quota: team'
    world.store.create(kinds.EVENT.new(helper["uid"], message=refusal))
    world.run(20)
    waiting = subject.condition("Waiting")
    assert (waiting["reason"], f"Job {helper['name']} has no pod" in waiting["message"]) == ("QuotaExceeded", True)


@pytest.mark.parametrize("end", ["Failed", "Complete"])
def test_a_config_that_never_arrives_is_sent_ever_more_slowly(world, end):
    world.node._send_config = lambda job, order: world.node.end_helper(job, end)
    shop = world.apply(service())
    world.run(1200)
    assert (5 < len(world.written("create", JOB)) < 20, shop.condition("ServeConfigApplied")["status"]) == (
        True,
        "False",
    )
    assert len(world.all(POD)) <= 2


def test_a_stop_that_never_works_is_repeated_ever_more_slowly(world):
    world.apply(cluster())
    run = world.apply(job(clusterSelector={labels.CLUSTER: "demo"}))
    world.run(3)
    world.node._run_helper = lambda job: job["metadata"]["name"] == "job-stop" and world.node.end_helper(job, "Failed")
    run.patch(suspend=True)
    world.run(1200)
    assert (5 < world.written("create", JOB).count("job-stop") < 12, run.outcome[0]) == (True, "Suspending")
