import pytest

from metaray.kube import labels
from metaray.kube.kinds import POD
from tests.manifests import cluster, group, head, names, template
from tests.world.node import READY

NEW = template(image="new")


def rolling(*groups, pace=None, **fields):
    return cluster(*groups, upgradeStrategy={"type": "RollingUpdate", "rollingUpdate": pace or {}}, **fields)


def images(world):
    return sorted(pod["spec"]["containers"][0]["image"] == "new" for pod in world.workers)


def watch_counts(world):
    """The number of ready workers and of all workers, after every round of syncs."""
    counts = []

    def note():
        counts.append((sum(pod["status"].get("conditions") == READY for pod in world.workers), len(world.workers)))

    world.after_each_step = note
    return counts


@pytest.mark.parametrize(
    ("replicas", "pace", "own", "fewest_ready", "most"),
    [
        (10, {}, {}, 8, 13),
        (1, {}, {}, 1, 2),
        (4, {"maxSurge": 0, "maxUnavailable": 2}, {}, 2, 4),
        (4, {"maxSurge": 0, "maxUnavailable": 2}, {"maxUnavailable": 0, "maxSurge": "100%"}, 4, 8),
        (3, {"maxSurge": 0}, {}, 2, 3),
    ],
)
def test_every_worker_is_replaced_within_the_limits(world, replicas, pace, own, fewest_ready, most):
    demo = world.apply(rolling(group(replicas, rollingUpdate=own), pace=pace))
    counts = watch_counts(world)
    demo.patch_group(template=NEW)
    assert images(world) == [True] * replicas
    assert (min(ready for ready, _ in counts), max(total for _, total in counts)) == (fewest_ready, most)
    assert (len(world.written("delete", POD)), demo.condition("RollingUpdate")["status"]) == (replicas, "False")
    assert world.writes_during(600) == []


def test_the_head_is_left_alone_and_counted_as_outdated(world):
    demo = world.apply(rolling(group(2)))
    demo.patch(headGroupSpec=head(template=NEW))
    assert (world.written("delete", POD), demo.status["outdatedPods"]) == ([], 1)


def test_it_stops_while_new_pods_are_unready_and_a_revert_drops_only_those(world):
    demo = world.apply(rolling(group(4)))
    world.node.starts_pods = False
    demo.patch_group(template=NEW)
    world.run(3600)
    assert images(world) == [False] * 3 + [True] * 2
    assert "3 of the 5 pods of group small are outdated. Waiting for pod" in demo.condition("RollingUpdate")["message"]
    kept = names(pod for pod in world.workers if pod["status"]["phase"] == "Running")
    demo.patch_group(template=template())
    assert (images(world), set(kept) < set(names(world.workers))) == ([False] * 4, True)


def test_a_scale_down_in_a_stuck_update_keeps_ready_pods(world):
    demo = world.apply(rolling(group(8)))
    world.node.starts_pods = False
    demo.patch_group(template=NEW)
    demo.patch_group(replicas=2)
    assert images(world) == [False, False, True]


def test_the_hosts_of_a_replica_move_together(world):
    demo = world.apply(rolling(group(2, numOfHosts=3)))

    def replicas_are_whole():
        by_replica = {}
        for pod in world.workers:
            by_replica.setdefault(pod["metadata"]["labels"][labels.REPLICA_NAME], []).append(pod["spec"]["containers"])
        assert len(by_replica) >= 2
        assert all(hosts == [hosts[0]] * 3 for hosts in by_replica.values())

    world.after_each_step = replicas_are_whole
    demo.patch_group(template=NEW)
    assert images(world) == [True] * 6


def test_beside_the_autoscaler_it_stays_within_the_maximum_and_follows_its_changes(world):
    demo = world.apply(rolling(group(2, maxReplicas=2), enableInTreeAutoscaling=True))
    counts = watch_counts(world)
    world.node.starts_pods = False
    demo.patch_group(template=NEW)
    old = next(pod for pod in world.workers if pod["status"]["phase"] == "Running")
    demo.patch_group(replicas=1, scaleStrategy={"workersToDelete": names([old])})
    assert (images(world), max(total for _, total in counts)) == ([True], 2)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (rolling(pace={"maxSurge": "many"}), "spec.upgradeStrategy.rollingUpdate.maxSurge: must be a whole number"),
        (rolling(group(rollingUpdate={"maxUnavailable": -1})), "workerGroupSpecs[0].rollingUpdate.maxUnavailable"),
        (rolling(pace={"maxSurge": 0, "maxUnavailable": "0%"}), "maxUnavailable: cannot be 0 when maxSurge is 0"),
        (cluster(group(rollingUpdate={"maxSurge": 1})), "rollingUpdate: needs upgradeStrategy.type RollingUpdate"),
    ],
)
def test_a_bad_pace_is_named(world, manifest, message):
    assert message in world.apply(manifest).condition("SpecValid")["message"]
