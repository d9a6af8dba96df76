"""One cluster for one attempt: from the pool to the job, and away."""

import pytest

from metaray.kinds.raycluster.features import auth_options
from metaray.kube import kinds, labels
from metaray.kube.kinds import RAY_CLUSTER, RAY_JOB
from tests.manifests import cluster_spec, cronjob, env_of, group, names, pool, pooled_job
from tests.world.endings import exits, is_evicted
from tests.world.store import controller_of

HAND_OVER = "/raycluster/hand-over"


def counts(small):
    return tuple(small.status[key] for key in ("ready", "inUse", "queued"))


def held_by(world, run):
    return world.store.get(RAY_CLUSTER, run.status["rayClusterName"])


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode"])
def test_a_job_takes_the_spare_at_once_and_its_cluster_goes_with_its_end(world, mode):
    small = world.apply(pool())
    spare, head = world.one(RAY_CLUSTER), world.head
    run = world.apply(pooled_job(submissionMode=mode))
    assert (run.status["rayClusterName"], run.outcome[1]) == (spare["metadata"]["name"], "RUNNING")
    assert (controller_of(held_by(world, run))["kind"], head in world.pods("head")) == ("RayJob", True)
    assert (counts(small), world.writes_during(60)) == ((1, 1, 0), [])
    run.end_in_ray(then=5)
    assert (run.outcome[0], held_by(world, run), counts(small)) == ("Complete", None, (1, 0, 0))


def test_in_interactive_mode_the_cluster_waits_for_its_user(world):
    world.apply(pool())
    run = world.apply(pooled_job(submissionMode="InteractiveMode"))
    assert (run.outcome[0], bool(run.status["dashboardURL"])) == ("Waiting", True)


def test_a_retry_and_a_resumption_each_take_a_fresh_cluster(world):
    world.apply(pool(rayClusterSpec=cluster_spec(group(), enableInTreeAutoscaling=True, networkPolicy={})))
    run = world.apply(pooled_job(failurePolicy={"rules": [{"action": "Ignore", "onCauses": ["Disrupted"]}]}))
    is_evicted(world, run.ray.head)
    world.run(30)
    run.patch(suspend=True)
    world.run(2)
    assert len(world.all(RAY_CLUSTER)) == 1
    run.patch(suspend=False)
    used = [attempt["rayClusterName"] for attempt in run.status["attempts"]]
    assert (len(set(used)), run.outcome[1], len(world.all(RAY_CLUSTER))) == (3, "RUNNING", 2)


@pytest.mark.parametrize(
    ("fields", "kept"),
    [
        ({"shutdownAfterJobFinishes": True, "ttlSecondsAfterFinished": 60}, True),
        (
            {
                "deletionStrategy": {
                    "deletionRules": [
                        {"policy": "DeleteCluster", "condition": {"jobStatus": "FAILED", "ttlSeconds": 60}}
                    ]
                }
            },
            True,
        ),
        (
            {
                "deletionStrategy": {
                    "deletionRules": [{"policy": "DeleteSelf", "condition": {"jobStatus": "SUCCEEDED"}}]
                }
            },
            False,
        ),
    ],
)
def test_only_the_jobs_own_settings_keep_its_cluster_longer(world, fields, kept):
    world.apply(pool())
    run = world.apply(pooled_job(**fields))
    exits(run, 1, "")
    assert bool(held_by(world, run)) == kept
    world.run(60)
    assert not held_by(world, run)


def test_editing_or_deleting_the_pool_leaves_a_running_job_alone(world):
    small = world.apply(pool())
    run = world.apply(pooled_job())
    before = held_by(world, run), run.ray.head
    small.patch(rayClusterSpec=cluster_spec(group()), maxClusters=0)
    small.delete()
    assert (world.all(RAY_CLUSTER), world.head, run.outcome[1]) == ([before[0]], before[1], "RUNNING")


@pytest.mark.parametrize("stale", [[RAY_CLUSTER], [RAY_JOB], [kinds.RAY_CLUSTER_POOL], []])
def test_many_jobs_get_different_clusters_under_stale_caches_and_a_lost_status(world, stale):
    small = world.apply(pool(spare=2))
    runs = [world.apply(pooled_job("first"))]
    world.lag(*stale)
    runs += [world.apply(pooled_job(f"job-{number}")) for number in range(4)]
    small.wipe_status()
    runs[0].wipe_status()
    world.catch_up()
    assert (len({run.status["rayClusterName"] for run in runs}), len(world.written("create", RAY_CLUSTER))) == (5, 7)
    assert (list(world.node.submissions.values()), counts(small)) == ([1] * 5, (2, 5, 0))


@pytest.mark.parametrize("pool_goes_too", [False, True])
def test_a_job_that_goes_during_the_hand_over_leaks_no_cluster(world, pool_goes_too):
    small = world.apply(pool(spare=1, maxClusters=1))
    promised, world.loop.stalled = names(world.all(RAY_CLUSTER)), [HAND_OVER]
    world.apply(pooled_job()).delete()
    world.loop.stalled, world.loop.frozen[kinds.JANITOR.key] = (), []
    world.run(1)
    assert controller_of(world.one(RAY_CLUSTER)) is None
    if pool_goes_too:
        small.delete()
    world.catch_up()
    assert (set(promised) & set(names(world.all(RAY_CLUSTER))), len(world.all(RAY_CLUSTER))) == (
        set(),
        not pool_goes_too,
    )


@pytest.mark.parametrize("fields", [{"suspend": True}, {"activeDeadlineSeconds": 1}])
def test_a_cluster_that_arrives_after_its_attempt_is_deleted(world, fields):
    world.apply(pool())
    (promised,), world.loop.stalled = names(world.all(RAY_CLUSTER)), [HAND_OVER]
    run = world.apply(pooled_job(shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=600))
    run.patch(**fields)
    world.run(2)
    world.loop.stalled = ()
    world.run(3)
    assert (promised in names(world.all(RAY_CLUSTER)), dict(world.node.submissions)) == (False, {})


def test_a_copy_of_a_pools_cluster_is_neither_given_out_nor_deleted(world):
    small = world.apply(pool(maxClusters=1))
    copy = world.copy(world.one(RAY_CLUSTER), "mine")
    runs = [world.apply(pooled_job(name)) for name in ("a", "b")]
    small.patch(spare=0)
    assert (labels.HOLDER in copy.object["metadata"]["labels"], runs[1].status["cause"]) == (False, "Queued")


def test_the_janitor_keeps_a_cluster_that_somebody_has_labelled_as_expired(world):
    world.apply(pool())
    run = world.apply(pooled_job())

    def orphan(obj):
        obj["metadata"] |= {"ownerReferences": [], "labels": obj["metadata"]["labels"] | {labels.EXPIRED: "true"}}

    name = world.store.edit(held_by(world, run), orphan)["metadata"]["name"]
    world.store.remove(run.object)
    world.run(10)
    assert world.store.get(RAY_CLUSTER, name)["spec"]["headGroupSpec"]


def test_a_cluster_that_is_deleted_under_its_job_is_a_disruption(world):
    world.apply(pool())
    run = world.apply(pooled_job())
    world.delete(held_by(world, run))
    assert (run.outcome[0], run.status["cause"]) == ("Failed", "Disrupted")


def test_a_cron_jobs_jobs_use_the_pool(world):
    world.apply(pool())
    world.apply(cronjob(jobTemplate={"spec": pooled_job()["spec"]}))
    world.run(605)
    assert world.one(RAY_JOB)["status"]["rayClusterName"].startswith("small-")


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [
        (pooled_job(submissionMode="SidecarMode"), "cannot name a pool in SidecarMode: the submitter would have to be"),
        (pooled_job(pool="other/small"), "metaray.io/pool: must name a RayClusterPool of the job's own namespace"),
        (pool(rayClusterSpec=cluster_spec(suspend=True)), "spec.rayClusterSpec.suspend: is not allowed"),
        (
            pool(rayClusterSpec=cluster_spec(group(minReplicas=-1))),
            "workerGroupSpecs[0].minReplicas: cannot be negative",
        ),
        (pool(spare=1001), "spec.spare: must be from 0 to 1,000"),
    ],
)
def test_a_mistake_is_named(world, manifest, complaint):
    assert complaint in world.apply(manifest).condition("SpecValid")["message"]
    assert world.all(RAY_CLUSTER) == []


@pytest.mark.parametrize(
    ("fields", "mode"),
    [
        ({"rayVersion": "2.55.0"}, "token"),
        ({"rayVersion": "2.51.0"}, None),
        ({"rayVersion": "2.55.0", "authOptions": {"mode": "disabled"}}, None),
    ],
)
def test_a_spare_has_a_token_wherever_its_ray_has_one(world, fields, mode):
    world.apply(pool(rayClusterSpec=cluster_spec(**fields)))
    assert env_of(world.head["spec"]["containers"][0]).get("RAY_AUTH_MODE") == mode


def test_a_spare_that_runs_without_a_token_is_not_replaced_for_it(world, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr(auth_options, "with_token_where_possible", lambda written: written)
        world.apply(pool(rayClusterSpec=cluster_spec(rayVersion="2.55.0")))
    assert "RAY_AUTH_MODE" not in env_of(world.head["spec"]["containers"][0])
    assert world.writes_during(600) == []
