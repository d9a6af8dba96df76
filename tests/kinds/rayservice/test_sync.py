import pytest

from metaray.kinds.raycluster.template import hashes
from metaray.kube import kinds, labels
from metaray.kube.kinds import JOB, POD, RAY_CLUSTER, SERVICE
from tests.manifests import cluster_spec, group, head, names, serve_config, service, template
from tests.world import Handle, World

NEW_SPEC = {"headGroupSpec": {"rayStartParams": {"num-cpus": "1"}}}


def serving(world, manifest=None):
    shop = world.apply(manifest or service())
    world.run(5)
    assert shop.condition("Ready")["status"] == "True"
    return shop


def side(shop, which="active"):
    return shop.status.get(f"{which}ServiceStatus", {}).get("rayClusterName")


def selected(world):
    return world.store.get(SERVICE, "shop-serve-svc")["spec"]["selector"][labels.CLUSTER]


def reason(shop, type):
    return tuple(shop.condition(type)[key] for key in ("status", "reason"))


@pytest.mark.parametrize("knows_config_id", [True, False])
def test_a_service_rolls_out_sends_its_config_once_and_rests(world, knows_config_id):
    world.node.knows_config_id = knows_config_id
    shop = serving(world)
    assert (shop.status["serviceStatus"], shop.status["numServeEndpoints"], side(shop, "pending")) == (
        "Running",
        1,
        None,
    )
    assert shop.status["activeServiceStatus"]["applicationStatuses"] == {"shop": {"status": "RUNNING"}}
    assert (selected(world), world.head["metadata"]["labels"][labels.SERVE]) == (side(shop), "true")
    assert (world.writes_during(60), len(world.node.puts), world.all(JOB)) == ([], 1, [])

    shop.patch(serveConfigV2=serve_config(2))
    world.run(5)
    assert [config["applications"][0]["args"]["price"] for _, config in world.node.puts] == [1, 2]
    assert len(world.written("create", RAY_CLUSTER)) == 0


def test_an_older_ray_that_rewrites_the_config_does_not_get_it_again_and_again(world):
    world.node.knows_config_id = False
    shop = serving(world)
    world.node.runs_helpers = False
    shop.patch(serveConfigV2=serve_config(2))
    world.node.runs_helpers = True
    world.node.step()
    world.node.ray(side(shop)).serve["applications"][0] = {"name": "shop", "import_path": "rewritten"}
    world.run(60)
    assert (len(world.node.puts), reason(shop, "ServeConfigApplied")) == (2, ("True", "Applied"))


def test_a_head_that_lost_its_state_gets_the_config_again(world):
    shop = serving(world)
    world.delete(world.head)
    world.run(10)
    assert (len(world.node.puts), reason(shop, "Ready")) == (2, ("True", "NonZeroServeEndpoints"))


def test_a_new_cluster_gets_the_new_config_and_then_the_traffic(world):
    shop = serving(world, service(rayClusterDeletionDelaySeconds=20))
    old = side(shop)
    world.node.application = {"status": "DEPLOYING"}
    shop.patch(rayClusterConfig=NEW_SPEC, serveConfigV2=serve_config(2))
    world.run(30)
    new = side(shop, "pending")
    assert (selected(world), reason(shop, "UpgradeInProgress")) == (old, ("True", "BothActivePendingClustersExist"))
    assert [cluster for cluster, _ in world.node.puts] == [old, new]

    world.node.application = {"status": "RUNNING"}
    world.run(3)
    assert selected(world) == side(shop) == new


def test_a_cluster_whose_applications_run_but_that_has_no_endpoint_gets_no_traffic(world):
    shop = serving(world)
    old = side(shop)
    world.node.proxy_answers = lambda cluster: cluster == old
    shop.patch(rayClusterConfig=NEW_SPEC)
    world.run(30)
    assert (selected(world), "to answer on its serve port" in shop.condition("UpgradeInProgress")["message"]) == (
        old,
        True,
    )
    world.node.proxy_answers = lambda cluster: True
    world.run(3)
    assert selected(world) == side(shop) != old


def test_the_old_cluster_lives_for_the_delay_even_across_restarts(world):
    shop = serving(world, service(rayClusterDeletionDelaySeconds=20))
    old = side(shop)
    shop.patch(rayClusterConfig=NEW_SPEC)
    while side(shop) == old:
        world.run(0.1)
    for _ in range(4):
        world.loop.restart()
        world.run(5)
        assert old in names(world.all(RAY_CLUSTER))
    world.run(4)
    assert (names(world.all(RAY_CLUSTER)), reason(shop, "UpgradeInProgress")) == (
        [side(shop)],
        ("False", "NoPendingCluster"),
    )


def test_reverting_the_spec_just_drops_the_pending_cluster(world):
    shop = serving(world)
    old, spec = side(shop), shop.object["spec"]
    world.node.starts_pods = False
    shop.patch(rayClusterConfig=NEW_SPEC)
    shop.change(lambda obj: obj.update(spec=spec))
    assert (names(world.all(RAY_CLUSTER)), side(shop), side(shop, "pending"), world.all(JOB)) == ([old], old, None, [])


def test_bounds_tolerations_and_new_groups_reach_the_live_cluster_and_the_autoscalers_replicas_stay(world):
    shop = serving(world, service(rayClusterConfig=cluster_spec(group(1, maxReplicas=5), enableInTreeAutoscaling=True)))
    live = Handle(world, (RAY_CLUSTER.key, side(shop)))
    live.patch_group(replicas=4)
    tolerant = template({"tolerations": [{"key": "spot"}]})
    shop.patch(
        rayClusterConfig={
            "workerGroupSpecs": [group(1, minReplicas=1, maxReplicas=9, template=tolerant), group(1, "more")]
        }
    )
    world.run(5)
    first, second = live.object["spec"]["workerGroupSpecs"]
    assert (first["replicas"], first["maxReplicas"], first["template"], second["groupName"]) == (4, 9, tolerant, "more")
    assert (len(world.all(RAY_CLUSTER)), len(world.workers), world.writes_during(30)) == (1, 5, [])


@pytest.mark.parametrize(
    ("settings", "fields"), [({}, {"upgradeStrategy": {"type": "None"}}), ({"enableZeroDowntime": False}, {})]
)
def test_without_upgrades_the_config_still_goes_to_the_old_cluster(settings, fields):
    world = World(**settings)
    shop = serving(world, service(**fields))
    before = world.one(RAY_CLUSTER)
    shop.patch(rayClusterConfig=NEW_SPEC, serveConfigV2=serve_config(2))
    world.run(5)
    assert (world.all(RAY_CLUSTER), len(world.node.puts)) == ([before], 2)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("applications: [", "spec.serveConfigV2: line 1"),
        ("applications: [{name: a}]", "import_path is required"),
        ("", "applications"),
    ],
)
def test_a_bad_config_is_explained_while_the_old_applications_serve_on(world, text, complaint):
    shop = serving(world)
    shop.patch(serveConfigV2=text)
    world.run(20)
    assert complaint in shop.condition("ServeConfigApplied")["message"]
    assert (shop.status["serviceStatus"], len(world.node.puts), world.writes_during(60)) == ("Running", 1, [])


def test_a_failed_applications_own_message_shows_in_the_conditions(world):
    world.node.application = {"status": "DEPLOY_FAILED", "message": "No module named 'shop'"}
    shop = world.apply(service())
    world.run(60)
    assert reason(shop, "ApplicationsRunning") == ("False", "DeployFailed")
    assert "No module named 'shop'" in shop.condition("Ready")["message"]
    assert (len(world.node.puts), world.store.get(SERVICE, "shop-serve-svc")) == (1, None)


def test_the_head_leaves_the_service_when_excluded_or_silent(world):
    shop = serving(world)
    shop.patch(excludeHeadPodFromServeSvc=True)
    world.run(6)
    assert (world.head["metadata"]["labels"][labels.SERVE], reason(shop, "Ready")) == (
        "false",
        ("False", "ZeroServeEndpoints"),
    )
    world.node.proxy_answers = lambda cluster: False
    shop.patch(excludeHeadPodFromServeSvc=False)
    world.run(6)
    assert world.head["metadata"]["labels"][labels.SERVE] == "false"


def test_the_serve_service_follows_the_users(world):
    base = {
        "metadata": {"labels": {"a": "1"}},
        "spec": {"ports": [{"name": "serve", "port": 80, "targetPort": 8000}, {"name": "x", "port": 1}]},
    }
    shop = serving(world, service(serveService=base))
    shop.patch(serveService={"metadata": {"labels": {"a": "2"}, "annotations": {"b": "3"}}})
    made = world.store.get(SERVICE, "shop-serve-svc")
    assert (made["metadata"]["labels"]["a"], made["metadata"]["annotations"]["b"]) == ("2", "3")
    assert [port["port"] for port in made["spec"]["ports"]] == [80]


def test_the_initializing_timeout_is_final(world):
    world.node.starts_pods = False
    shop = world.apply(service(metadata={"annotations": {"ray.io/initializing-timeout": "1m"}}))
    world.run(60)
    assert (reason(shop, "Ready"), side(shop, "pending")) == (("False", "InitializingTimeout"), None)
    world.node.starts_pods = True
    shop.patch(rayClusterConfig=NEW_SPEC)
    world.run(70)
    assert (reason(shop, "Ready"), world.all(RAY_CLUSTER)) == (("False", "InitializingTimeout"), [])


def test_suspension_is_carried_through_and_resuming_starts_afresh(world):
    shop = serving(world)
    first = Handle(world, (RAY_CLUSTER.key, side(shop)))
    first.change(lambda obj: obj["metadata"].update(finalizers=["example.com/hold"]))
    shop.patch(suspend=True)
    shop.patch(suspend=False)
    assert (shop.condition("Suspending")["status"], side(shop)) == ("True", None)
    first.change(lambda obj: obj["metadata"].pop("finalizers"))
    world.run(5)
    assert (reason(shop, "Suspended"), shop.status["serviceStatus"]) == (("False", "RayServiceResumed"), "Running")
    assert side(shop) != first.key[1]

    shop.patch(suspend=True)
    assert {c["reason"] for c in shop.status["conditions"] if c["type"] != "Waiting"} == {"SuspendComplete"}
    assert shop.status["cause"] == "Suspended"
    assert (world.all(SERVICE), world.all(POD), world.writes_during(60)) == ([], [], [])


@pytest.mark.parametrize("is_upgrading", [False, True])
def test_a_wiped_status_costs_no_cluster_and_sends_nothing_again(world, is_upgrading):
    shop = serving(world)
    if is_upgrading:
        world.node.application = {"status": "DEPLOYING"}
        shop.patch(rayClusterConfig=NEW_SPEC)
        world.run(5)
    before = side(shop), side(shop, "pending"), names(world.all(POD)), len(world.node.puts)
    shop.wipe_status()
    world.run(100)
    assert (side(shop), side(shop, "pending"), names(world.all(POD)), len(world.node.puts)) == before


def test_a_cluster_with_another_operators_hash_is_kept_and_stamped_anew(world):
    shop = serving(world)
    theirs = {hashes.OPERATOR_VERSION: "v1.7.0", "ray.io/hash-without-replicas-and-workers-to-delete": "THEIRS"}
    live = Handle(world, (RAY_CLUSTER.key, side(shop)))
    live.change(lambda obj: obj["metadata"].update(annotations=theirs))
    world.run(30)
    assert (len(world.all(RAY_CLUSTER)), live.object["metadata"]["annotations"][hashes.OPERATOR_VERSION]) == (
        1,
        "metaray",
    )


def test_a_deleted_active_cluster_is_replaced_and_deleting_the_service_takes_all(world):
    shop = serving(world)
    old = side(shop)
    world.delete(world.one(RAY_CLUSTER))
    world.run(5)
    assert selected(world) == side(shop) != old
    shop.delete()
    assert (shop.object, world.all(POD), world.all(SERVICE)) == (None, [], [])


def test_an_invalid_edit_is_explained_and_changes_no_child(world):
    shop = serving(world)
    before = world.all(RAY_CLUSTER), world.all(SERVICE)
    shop.patch(upgradeStrategy={"type": "Rolling"}, rayClusterConfig=NEW_SPEC)
    assert (reason(shop, "Ready"), "spec.upgradeStrategy.type" in shop.condition("Ready")["message"]) == (
        ("False", "ValidationFailed"),
        True,
    )
    assert (world.all(RAY_CLUSTER), world.all(SERVICE)) == before


@pytest.mark.parametrize("fills_defaults", [True, False])
def test_a_group_without_num_of_hosts_gets_its_worker_beside_an_autoscaling_head(world, fills_defaults):
    world.store.fills_defaults = fills_defaults
    world.store.create(kinds.SERVICE_ACCOUNT.new("mine"))
    own_head = head(rayStartParams={"num-cpus": "0"}, template=template({"serviceAccountName": "mine"}))
    serving(
        world,
        service(
            rayClusterConfig=cluster_spec(group(1, minReplicas=1), headGroupSpec=own_head, enableInTreeAutoscaling=True)
        ),
    )
    assert len(world.workers) == 1
