import pytest

from metaray.kube.kinds import RAY_CLUSTER
from tests.manifests import cluster_spec, group, service


@pytest.mark.parametrize("resumed", [False, None])
def test_a_service_whose_cluster_is_created_suspended_serves_once_that_is_lifted(world, resumed):
    shop = world.apply(service(rayClusterConfig=cluster_spec(suspend=True)))
    assert (world.pods("head"), shop.condition("Waiting")["reason"]) == ([], "Suspended")
    shop.patch(rayClusterConfig={"suspend": resumed})
    world.run(5)
    assert (shop.status["serviceStatus"], len(world.written("create", RAY_CLUSTER))) == ("Running", 1)


def test_a_suspension_that_another_has_set_or_lifted_on_the_cluster_stays(world):
    shop = world.apply(service(rayClusterConfig=cluster_spec(group(maxReplicas=2), suspend=True)))
    world.store.edit(world.one(RAY_CLUSTER), lambda obj: obj["spec"].update(suspend=False))
    shop.patch(rayClusterConfig={"workerGroupSpecs": [group(maxReplicas=3)]})
    world.run(5)
    assert shop.status["serviceStatus"] == "Running"


def test_a_groups_suspension_reaches_the_running_cluster(world):
    shop = world.apply(service(rayClusterConfig=cluster_spec(group())))
    for suspend, workers in ((True, 0), (False, 1)):
        shop.patch(rayClusterConfig=cluster_spec(group(suspend=suspend)))
        assert len(world.workers) == workers


def test_a_config_without_applications_is_explained(world):
    shop = world.apply(service(serveConfigV2="applications: []"))
    world.run(5)
    waiting = shop.condition("Waiting")
    assert (waiting["reason"], "lists no application" in waiting["message"]) == ("InvalidServeConfig", True)
