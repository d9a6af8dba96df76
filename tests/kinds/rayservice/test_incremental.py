from itertools import pairwise

import pytest

from metaray.kube.kinds import GATEWAY, HTTP_ROUTE, RAY_CLUSTER, SERVICE
from tests.kinds.rayservice.test_sync import NEW_SPEC, reason, serving, side
from tests.manifests import cluster_spec, group, names, serve_config, service


def incremental(surge=50, step=25, interval=5):
    options = {
        "gatewayClassName": "mesh",
        "maxSurgePercent": surge,
        "stepSizePercent": step,
        "intervalSeconds": interval,
    }
    return service(
        rayClusterConfig=cluster_spec(group(1), enableInTreeAutoscaling=True),
        upgradeStrategy={"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": options},
    )


def accept(world):
    true = [{"type": name, "status": "True"} for name in ("Accepted", "Programmed", "ResolvedRefs")]
    world.node.set_status(world.one(GATEWAY), conditions=true)
    world.node.set_status(world.one(HTTP_ROUTE), parents=[{"conditions": true}])


def weights(world):
    return [
        (b["name"].removesuffix("-serve-svc"), b["weight"])
        for b in world.one(HTTP_ROUTE)["spec"]["rules"][0]["backendRefs"]
    ]


def watch(world, until):
    """The time, the weights and Ray's real capacities, a few times a second. No cluster gets more than it can take."""
    seen = []
    while not until():
        world.run(0.25)
        shares = dict(weights(world))
        capacities = {name: world.node.ray(name).serve.get("target_capacity", 0) for name in shares}
        assert (sum(shares.values()), all(shares[name] <= capacities[name] for name in shares)) == (100, True)
        seen.append((world.store.now, shares, capacities))
        assert len(seen) < 2000
    return seen


@pytest.mark.parametrize(("surge", "step", "interval"), [(100, 100, 1), (50, 25, 5), (30, 20, 2)])
def test_traffic_moves_in_steps_within_the_surge_and_the_old_cluster_keeps_its_own_config(world, surge, step, interval):
    shop = serving(world, incremental(surge, step, interval))
    old = side(shop)
    assert (weights(world), world.store.get(SERVICE, "shop-serve-svc")) == ([(old, 100)], None)
    shop.patch(rayClusterConfig=NEW_SPEC, serveConfigV2=serve_config(2))
    world.run(20)
    new = side(shop, "pending")
    assert (weights(world), "Gateway shop-gateway" in shop.condition("UpgradeInProgress")["message"]) == (
        [(old, 100), (new, 0)],
        True,
    )

    accept(world)
    seen = watch(world, lambda: side(shop) == new)
    moves = [(now, b[new] - a[new]) for (_, a, _), (now, b, _) in pairwise(seen) if a[new] != b[new]]
    assert all(0 < size <= step for _, size in moves)
    assert all((later - earlier).total_seconds() >= interval - 1 for (earlier, _), (later, _) in pairwise(moves))
    assert max(sum(capacities.values()) for _, _, capacities in seen) <= 100 + surge
    assert {config["applications"][0]["args"]["price"] for cluster, config in world.node.puts if cluster == old} == {1}
    world.run(70)
    assert (weights(world), names(world.all(RAY_CLUSTER)), world.writes_during(20)) == ([(new, 100)], [new], [])


@pytest.mark.parametrize("reached", [0, 25, 75])
def test_a_reverted_spec_rolls_back(world, reached):
    shop = serving(world, incremental())
    old, spec = side(shop), shop.object["spec"]
    accept(world)
    shop.patch(rayClusterConfig=NEW_SPEC)
    watch(world, lambda: dict(weights(world)).get(side(shop, "pending"), -1) >= reached)
    shop.change(lambda obj: obj.update(spec=spec))
    watch(world, lambda: not side(shop, "pending"))
    world.run(70)
    assert (weights(world), names(world.all(RAY_CLUSTER)), shop.condition("RollbackInProgress")) == (
        [(old, 100)],
        [old],
        None,
    )
    assert world.node.ray(old).serve["target_capacity"] == 100


def test_a_rollback_is_cancelled_by_the_upgrades_spec_and_followed_by_a_third(world):
    shop = serving(world, incremental())
    accept(world)
    shop.patch(rayClusterConfig=NEW_SPEC)
    second = side(shop, "pending")
    watch(world, lambda: dict(weights(world)).get(second, 0) >= 75)
    shop.patch(rayClusterConfig={"headGroupSpec": {"rayStartParams": {"num-cpus": "3"}}})
    assert reason(shop, "RollbackInProgress") == ("True", "DesiredClusterSpecChanged")
    shop.patch(rayClusterConfig=NEW_SPEC)
    assert (shop.condition("RollbackInProgress"), side(shop, "pending")) == (None, second)
    shop.patch(rayClusterConfig={"headGroupSpec": {"rayStartParams": {"num-cpus": "3"}}})
    world.run(200)
    assert world.one(RAY_CLUSTER)["spec"]["headGroupSpec"]["rayStartParams"] == {"num-cpus": "3"}


def with_shared_gateway():
    manifest = incremental()
    options = manifest["spec"]["upgradeStrategy"]["clusterUpgradeOptions"]
    del options["gatewayClassName"]
    options["gatewayRef"] = {"name": "shared", "namespace": "edge", "sectionName": "http", "port": 80}
    return manifest, options


def test_a_route_attaches_to_an_existing_gateway_which_is_never_touched(world):
    manifest, options = with_shared_gateway()
    shop = world.apply(manifest)
    world.run(5)
    assert (world.all(GATEWAY), "edge/shared" in shop.condition("Waiting")["message"]) == ([], True)
    shared = world.store.create(GATEWAY.new("shared", spec={}))
    world.store.edit(shared, lambda obj: obj["metadata"].update(namespace="edge"))
    accept(world)
    gateway, old = world.one(GATEWAY), side(shop)
    shop.patch(rayClusterConfig=NEW_SPEC)
    world.run(60)
    assert world.one(HTTP_ROUTE)["spec"]["parentRefs"] == [options["gatewayRef"]]
    assert (side(shop) != old, shop.condition("Waiting")) == (True, None)
    shop.patch(suspend=True)
    assert world.all(GATEWAY) == [gateway]


def test_a_gateway_cannot_be_both_made_and_referred_to(world):
    manifest, options = with_shared_gateway()
    options["gatewayClassName"] = "mesh"
    assert "gatewayRef: cannot be combined" in world.apply(manifest).condition("SpecValid")["message"]


@pytest.mark.parametrize(("surge", "field"), [(0, "maxSurgePercent"), (50, "stepSizePercent")])
def test_an_upgrade_that_cannot_move_says_so_and_the_service_serves_on(world, surge, field):
    shop = world.apply(incremental(surge, step=0))
    world.run(5)
    accept(world)
    shop.patch(rayClusterConfig=NEW_SPEC)
    world.run(30)
    waiting = shop.condition("Waiting")
    assert (shop.status["serviceStatus"], waiting["reason"], f"{field}: is 0" in waiting["message"]) == (
        "Running",
        "InvalidSpec",
        True,
    )
