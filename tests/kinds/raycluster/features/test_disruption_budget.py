import pytest

from metaray.kube import labels
from metaray.kube.kinds import DISRUPTION_BUDGET, POD, RAY_CLUSTER
from tests.manifests import cluster, cluster_spec, group, head, service


@pytest.mark.parametrize(
    ("budget", "hosts", "pods_to_keep"),
    [
        ({"maxUnavailable": 1}, 1, 4),
        ({"maxUnavailable": "25%"}, 1, 3),
        ({"maxUnavailable": 9}, 1, 0),
        ({"minAvailable": "50%"}, 1, 3),
        ({"minAvailable": 9}, 1, 5),
        ({"minAvailable": 3}, 4, 18),
        ({"minAvailable": 0}, 4, 0),
    ],
)
def test_a_groups_budget_is_a_number_of_pods(world, budget, hosts, pods_to_keep):
    world.apply(cluster(group(5, numOfHosts=hosts, disruptionBudget=budget), group(1, "other")))
    spec = world.one(DISRUPTION_BUDGET)["spec"]
    assert (spec["minAvailable"], len(world.store.all(POD, spec["selector"]["matchLabels"]))) == (
        pods_to_keep,
        5 * hosts,
    )


def test_budgets_follow_the_spec_and_restart_no_pod(world):
    demo = world.apply(cluster(group(2), upgradeStrategy={"type": "Recreate"}))
    demo.patch(headGroupSpec=head(disruptionBudget={"maxUnavailable": 0}))
    demo.patch_group(disruptionBudget={"maxUnavailable": 1}, replicas=4)
    kept = {b["metadata"]["labels"][labels.NODE_TYPE]: b["spec"]["minAvailable"] for b in world.all(DISRUPTION_BUDGET)}
    assert (kept, world.written("delete", POD)) == ({"head": 1, "worker": 3}, [])
    assert world.writes_during(600) == []
    demo.patch(headGroupSpec={"disruptionBudget": None})
    assert len(world.all(DISRUPTION_BUDGET)) == 1


def test_a_services_budget_reaches_its_live_cluster(world):
    shop = world.apply(service())
    shop.patch(rayClusterConfig=cluster_spec(headGroupSpec=head(disruptionBudget={"minAvailable": 1})))
    assert (len(world.written("create", RAY_CLUSTER)), len(world.all(DISRUPTION_BUDGET))) == (1, 1)


@pytest.mark.parametrize("budget", [{}, {"minAvailable": 1, "maxUnavailable": 1}, {"minAvailable": "101%"}])
def test_a_bad_budget_is_named(world, budget):
    demo = world.apply(cluster(group(disruptionBudget=budget)))
    assert demo.condition("SpecValid")["message"].startswith("spec.workerGroupSpecs[0].disruptionBudget")
