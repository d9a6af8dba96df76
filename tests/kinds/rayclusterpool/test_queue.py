"""Jobs that wait for a pool, and the spares that a pool keeps."""

from datetime import datetime
from itertools import pairwise

from metaray.kube import labels
from metaray.kube.kinds import EVENT, RAY_CLUSTER
from tests.manifests import cluster_spec, group, names, pool, pooled_job
from tests.world import Handle
from tests.world.store import key_of


def waits_for(run):
    return run.condition("Waiting")["reason"], run.condition("Waiting")["message"]


def cannot_pull(world):
    state = {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}
    for head in world.pods("head"):
        world.node.set_status(head, containerStatuses=[{"name": "ray", "state": state}])


def test_without_spares_it_is_a_queue_with_a_limit_and_the_oldest_goes_first(world):
    small = world.apply(pool(spare=0, maxClusters=1))
    assert world.all(RAY_CLUSTER) == []
    runs = []
    for name in ("c", "b", "a"):
        runs.append(world.apply(pooled_job(name)))
        world.run(2)
    place = "Waiting for a cluster of RayClusterPool small, at position 2 of its queue"
    assert waits_for(runs[2]) == (
        "Queued",
        f"{place}. The pool is at its limit, maxClusters: 1. It is held by rayjob/c",
    )
    assert (small.status["cause"], small.condition("Ready")["status"], small.condition("Stalled")) == (
        "PoolFull",
        "True",
        None,
    )
    sizes = set()
    world.after_each_step = lambda: sizes.add(len(world.all(RAY_CLUSTER)))
    for run in runs:
        assert [other.outcome[1] for other in runs].count("RUNNING") == 1
        run.end_in_ray(then=3)
    assert ([run.outcome[0] for run in runs], world.all(RAY_CLUSTER), max(sizes)) == (["Complete"] * 3, [], 1)
    assert sum(event["reason"] == "HandedOver" for event in world.all(EVENT) if "reason" in event) == 3


def test_a_missing_pool_is_named_and_serves_the_job_once_it_exists(world):
    run = world.apply(pooled_job())
    assert waits_for(run) == ("NotFound", "RayClusterPool small does not exist")
    world.apply(pool())
    assert run.outcome[1] == "RUNNING"


def test_a_waiting_job_learns_what_holds_up_the_pool_and_can_leave_the_queue(world):
    world.node.starts_pods = False
    small = world.apply(pool(spare=0))
    late, suspended, deleted = (world.apply(pooled_job(name, preRunningDeadlineSeconds=30)) for name in "abc")
    cannot_pull(world)
    world.run(3)
    assert (waits_for(late)[0], "no such image" in waits_for(late)[1]) == ("ImagePullFailed", True)
    suspended.patch(suspend=True)
    deleted.delete()
    world.run(30)
    assert (late.status["cause"], suspended.outcome[0], deleted.object) == ("DeadlineExceeded", "Suspended", None)
    assert (small.status["queued"], world.all(RAY_CLUSTER)) == (0, [])


def test_a_long_queue_writes_nothing_at_rest_and_little_when_a_job_ends(world):
    world.apply(pool(spare=0, maxClusters=1))
    first = world.apply(pooled_job("first"))
    world.run(1)
    runs = [Handle(world, key_of(world.store.create(pooled_job(f"job-{number:02}")))) for number in range(60)]
    world.run(2)
    assert waits_for(runs[-1])[1].endswith("behind at least 50 other jobs")
    assert world.writes_during(1) == []
    first.end_in_ray(then=2)
    world.loop.restart()
    world.run(1)
    rewritten = {name for verb, _, name in world.store.writes if verb == "status" and name.startswith("job-")}
    assert rewritten == {f"job-{number:02}" for number in (*range(11), 20, 50)}


def test_a_spare_that_is_not_ready_is_not_handed_out_even_if_the_cache_says_that_it_is(world):
    world.apply(pool(maxClusters=1, rayClusterSpec=cluster_spec(group())))
    world.lag(RAY_CLUSTER)
    world.node.starts_pods = False
    world.delete(world.workers[0])
    run = world.apply(pooled_job())
    assert labels.HOLDER not in world.one(RAY_CLUSTER)["metadata"]["labels"]
    world.node.starts_pods = True
    world.catch_up()
    assert run.outcome[1] == "RUNNING"


def test_a_spare_that_stays_broken_is_replaced_with_a_growing_wait(world):
    world.node.starts_pods = False
    small, born = world.apply(pool()), set()
    for _ in range(50):
        cannot_pull(world)
        world.run(10)
        born |= {datetime.fromisoformat(c["metadata"]["creationTimestamp"]) for c in world.all(RAY_CLUSTER)}
    assert [(later - earlier).seconds for earlier, later in pairwise(sorted(born))] == [60, 120, 240]
    assert small.status["cause"] == "ImagePullFailed"


def test_a_slow_first_start_is_given_time(world):
    world.node.starts_pods = False
    world.apply(pool())
    world.run(800)
    assert len(world.written("create", RAY_CLUSTER)) == 1


def test_after_an_edit_no_job_gets_an_outdated_spare(world):
    small = world.apply(pool(spare=2))
    old = names(world.all(RAY_CLUSTER))
    world.store.edit(small.object, lambda obj: obj["spec"].update(rayClusterSpec=cluster_spec(group())))
    run = world.apply(pooled_job())
    assert (set(old) & set(names(world.all(RAY_CLUSTER))), run.outcome[1], len(world.workers)) == (set(), "RUNNING", 3)


def test_an_invalid_edit_keeps_the_spares_and_gives_none_out(world):
    small = world.apply(pool())
    small.patch(rayClusterSpec=cluster_spec(group(minReplicas=-1)))
    run = world.apply(pooled_job())
    assert (len(world.all(RAY_CLUSTER)), waits_for(run)[0]) == (1, "InvalidSpec")


def test_an_idle_pool_has_no_spares_until_the_next_job(world):
    small = world.apply(pool(spare=2, idleTimeoutSeconds=60))
    world.run(61)
    assert (world.all(RAY_CLUSTER), small.condition("Ready")["reason"], world.writes_during(60)) == ([], "Idle", [])
    run = world.apply(pooled_job())
    world.run(120)
    assert (run.outcome[1], small.status["ready"]) == ("RUNNING", 2)
    run.end_in_ray(then=65)
    assert world.all(RAY_CLUSTER) == []
    small.patch(spare=3)
    assert small.status["ready"] == 3


def test_a_refused_cluster_is_reported_to_the_pool_and_its_jobs(world):
    world.store.refusals["RayCluster"] = "exceeded quota: clusters"
    small, run = world.apply(pool()), world.apply(pooled_job())
    world.run(10)
    assert (small.status["cause"], run.status["cause"]) == ("QuotaExceeded", "QuotaExceeded")


def test_the_highest_priority_goes_first_preempts_nothing_and_can_be_changed_in_the_queue(world):
    world.apply(pool(spare=0, maxClusters=1))
    runs = {}
    for name, priority in (("holder", -9), ("low", -1), ("plain", 0), ("high", 5), ("late", 5), ("demoted", 9)):
        runs[name] = world.apply(pooled_job(name, priority=priority))
        world.run(2)
    runs["demoted"].patch(priority=None)
    runs["low"].patch(priority=6)
    world.run(3)
    assert "at position 1 of" in waits_for(runs["low"])[1]
    order = []
    for _ in runs:
        (running,) = (name for name, run in runs.items() if run.outcome[1] == "RUNNING")
        order.append(running)
        runs[running].end_in_ray(then=10)
    assert order == ["holder", "low", "high", "late", "plain", "demoted"]
    assert not [run for run in runs.values() if labels.QUEUE_PRIORITY in run.object["metadata"].get("annotations", {})]


def test_a_spare_at_a_scheduling_gate_keeps_its_place_and_its_time_starts_when_it_is_let_through(world):
    world.node.starts_pods = False
    world.apply(pool())
    spare = names(world.all(RAY_CLUSTER))

    def wait(reason, minutes):
        world.node.set_status(world.head, conditions=[{"type": "PodScheduled", "status": "False", "reason": reason}])
        world.run(minutes * 60)
        return names(world.all(RAY_CLUSTER))

    assert (wait("SchedulingGated", 20), wait("Unschedulable", 14)) == (spare, spare)
    assert wait("Unschedulable", 2) != spare
