import pytest

from metaray.kube import labels
from metaray.kube.kinds import CONFIG_MAP, JOB, RAY_CLUSTER, RAY_JOB
from tests.manifests import cluster, job


def rule(policy, seconds, **condition):
    return {"policy": policy, "condition": {"ttlSeconds": seconds, **(condition or {"jobStatus": "SUCCEEDED"})}}


def left(world):
    return len(world.workers), len(world.all(RAY_CLUSTER)), len(world.all(RAY_JOB))


def test_shutdown_takes_the_cluster_after_the_ttl_and_leaves_the_submitters_log(world):
    world.apply(job(shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=10)).end_in_ray(then=9)
    assert left(world) == (1, 1, 1)
    world.run(1)
    assert (left(world), len(world.all(JOB))) == ((0, 0, 1), 1)


def test_rules_are_carried_out_in_stages_and_none_early(world):
    rules = [rule("DeleteWorkers", 15), rule("DeleteCluster", 35), rule("DeleteSelf", 55), rule("DeleteNone", 0)]
    world.apply(
        job(deletionStrategy={"deletionRules": [*rules, rule("DeleteSelf", 0, jobStatus="FAILED")]})
    ).end_in_ray(then=4)
    seen = []
    for _ in range(6):
        world.run(10)
        seen.append(left(world))
    assert seen == [(1, 1, 1), (0, 1, 1), (0, 1, 1), (0, 0, 1), (0, 0, 1), (0, 0, 0)]


def test_a_rule_on_the_deployment_status_covers_a_deadline(world):
    world.apply(
        job(
            activeDeadlineSeconds=5,
            deletionStrategy={"deletionRules": [rule("DeleteCluster", 0, jobDeploymentStatus="Failed")]},
        )
    )
    world.run(6)
    assert left(world) == (0, 0, 1)


@pytest.mark.parametrize(
    ("outcome", "expected"), [("SUCCEEDED", (0, 0, 0)), ("FAILED", (0, 1, 1)), ("STOPPED", (1, 1, 1))]
)
def test_the_older_pair_of_policies_follows_rays_status(world, outcome, expected):
    strategy = {"onSuccess": {"policy": "DeleteSelf"}, "onFailure": {"policy": "DeleteWorkers"}}
    world.apply(job(deletionStrategy=strategy)).end_in_ray(outcome, then=5)
    assert left(world) == expected
    assert world.writes_during(60) == []


def test_a_job_on_a_shared_cluster_deletes_only_itself(world):
    world.apply(cluster())
    strategy = {"deletionRules": [rule("DeleteSelf", 0)]}
    world.apply(job(clusterSelector={labels.CLUSTER: "demo"}, deletionStrategy=strategy)).end_in_ray(then=5)
    assert left(world) == (0, 1, 0)


def test_a_job_under_another_controller_frees_the_rest_and_says_why_it_stays(world):
    uid = world.store.create(CONFIG_MAP.new("flow"))["metadata"]["uid"]
    owner = {"kind": "Workflow", "name": "flow", "uid": uid, "controller": True}
    run = world.apply(job(metadata={"ownerReferences": [owner]}, deleteAfterJobFinishes=True))
    run.end_in_ray(then=5)
    assert (left(world), world.all(JOB)) == ((0, 0, 1), [])
    assert "Workflow flow" in run.condition("DeletionBlocked")["message"]


def test_a_copied_expiry_label_deletes_nothing(world):
    run = world.apply(job(metadata={"labels": {labels.EXPIRED: "true"}}))
    world.run(60)
    assert (run.outcome[0], run.object["metadata"]["labels"], run.object["metadata"]["ownerReferences"]) == (
        "Running",
        {},
        [],
    )


def test_a_ttl_that_is_raised_is_honoured_while_the_cache_still_has_the_old_one(world):
    run = world.apply(job(deleteAfterJobFinishes=True, ttlSecondsAfterFinished=10))
    run.end_in_ray()
    world.lag(RAY_JOB)
    run.patch(ttlSecondsAfterFinished=1000)
    world.run(100)
    world.catch_up()
    assert left(world) == (1, 1, 1)
