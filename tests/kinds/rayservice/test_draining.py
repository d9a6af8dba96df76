import pytest

from metaray.kube.kinds import JOB, RAY_CLUSTER
from tests.kinds.rayservice.test_incremental import accept, incremental, weights
from tests.kinds.rayservice.test_sync import NEW_SPEC, reason, serving, side
from tests.manifests import names, service
from tests.reconcile.test_events import messages


def busy_old_cluster(world, limit=30, requests=2):
    manifest = service(rayClusterDeletionDelaySeconds=2, upgradeStrategy={"drainTimeoutSeconds": limit})
    shop = serving(world, manifest)
    old = side(shop)
    world.node.ray(old).requests = requests
    shop.patch(rayClusterConfig=NEW_SPEC)
    run_until(world, lambda: side(shop) != old)
    return shop, old


def run_until(world, is_done):
    for _ in range(100):
        if is_done():
            return
        world.run(0.5)
    raise AssertionError("it did not happen")


def exists(world, cluster):
    return cluster in names(world.all(RAY_CLUSTER))


def test_the_old_cluster_goes_once_its_requests_have_ended_and_the_service_is_well_meanwhile(world):
    shop, old = busy_old_cluster(world, limit=900)
    world.run(12)
    shop.wipe_status()
    world.run(4)
    assert reason(shop, "Draining") == ("True", "RequestsInProgress")
    assert f"{old} stays to finish 2 requests" in shop.condition("Draining")["message"]
    assert [shop.condition(type)["status"] for type in ("Ready", "UpToDate")] == ["True", "True"]
    assert [shop.condition(type) for type in ("Waiting", "Reconciling", "Stalled")] == [None] * 3
    world.node.ray(old).requests = 0
    world.run(3)
    assert (exists(world, old), world.all(JOB), shop.condition("Draining")) == (False, [], None)
    assert messages(world, shop, "DrainTimedOut") == []


def test_the_limit_cuts_with_one_warning_and_an_outage_does_not_count(world):
    shop, old = busy_old_cluster(world, limit=20)
    world.run(5)
    world.outage(3600)
    world.run(10)
    assert exists(world, old)
    world.run(8)
    warning = f"RayCluster {old} is deleted, since drainTimeoutSeconds (20) has passed. That cuts 2 requests"
    assert (exists(world, old), messages(world, shop, "DrainTimedOut")) == (False, [warning])


def test_requests_that_cannot_be_counted_are_waited_for(world):
    shop, old = busy_old_cluster(world, limit=15, requests=0)
    world.node.answers = False
    world.run(12)
    assert (exists(world, old), reason(shop, "Draining")) == (True, ("True", "RequestsUnknown"))
    world.run(5)
    (warning,) = messages(world, shop, "DrainTimedOut")
    assert (exists(world, old), warning.endswith("so some may be cut. Ray does not answer")) == (False, True)


@pytest.mark.parametrize(("limit", "requests"), [(0, 2), (1, 0), (900, 0)])
def test_without_requests_or_with_no_time_for_them_it_goes_after_the_delay(world, limit, requests):
    shop, old = busy_old_cluster(world, limit, requests)
    world.run(3)
    assert (exists(world, old), reason(shop, "Draining")) == (True, ("True", "DeletionDelay"))
    world.run(2.5)
    assert (exists(world, old), messages(world, shop, "DrainTimedOut")) == (False, [])


def test_a_cluster_in_which_no_ray_runs_has_no_requests(world):
    _, old = busy_old_cluster(world)
    world.node.starts_pods = False
    world.delete(world.node.ray(old).head)
    world.run(6)
    assert not exists(world, old)


@pytest.mark.parametrize("had_traffic", [True, False])
def test_after_a_rollback_only_a_cluster_that_had_traffic_is_waited_for(world, had_traffic):
    manifest = incremental(step=50, interval=2)
    manifest["spec"]["rayClusterDeletionDelaySeconds"] = 0
    shop = serving(world, manifest)
    accept(world)
    spec = shop.object["spec"]
    world.node.application = {"status": "RUNNING" if had_traffic else "DEPLOYING"}
    shop.patch(rayClusterConfig=NEW_SPEC)
    new = side(shop, "pending")
    run_until(world, lambda: world.node.ray(new).serve and bool(dict(weights(world))[new]) == had_traffic)
    world.node.ray(new).requests = 1
    shop.change(lambda obj: obj.update(spec=spec))
    run_until(world, lambda: not side(shop, "pending"))
    world.run(8 if had_traffic else 0.5)
    assert exists(world, new) == had_traffic
