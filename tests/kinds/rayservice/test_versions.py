import pytest

from metaray.kube import labels
from metaray.kube.kinds import JOB, POD, RAY_CLUSTER, SECRET
from tests.kinds.rayservice.test_sync import NEW_SPEC, reason, selected, serving, side
from tests.manifests import cluster_spec, group, holds, names, serve_config, service

BAD, SLOW = 13, 14
NEW_CLUSTER = {"serveConfigUpdate": "NewCluster"}


def by_price(ray, app):
    price = app.get("args", {}).get("price")
    if price == BAD:
        return {"status": "DEPLOY_FAILED", "message": "ValueError: no such price"}
    return {"status": "DEPLOYING" if price == SLOW else "RUNNING"}


@pytest.fixture(autouse=True)
def prices_decide(world):
    world.node.application_of = by_price


def outcomes(shop):
    return {version["number"]: version["outcome"] for version in shop.status["versions"]}


def prices(world):
    return [config["applications"][0]["args"]["price"] for _, config in world.node.puts]


def change(shop, price, seconds=5, **fields):
    shop.patch(serveConfigV2=serve_config(price), **fields)
    shop.world.run(seconds)


@pytest.mark.parametrize("knows_config_id", [True, False])
def test_a_config_that_fails_is_taken_back_and_the_spec_stays(world, knows_config_id):
    world.node.knows_config_id = knows_config_id
    shop = serving(world)
    change(shop, BAD)
    assert (prices(world), shop.object["spec"]["serveConfigV2"]) == ([1, BAD, 1], serve_config(BAD))
    assert (outcomes(shop), shop.status["specVersion"], shop.status["servingVersion"]) == (
        {1: "Served", 2: "Failed"},
        2,
        1,
    )
    stalled = shop.condition("Stalled")
    assert (stalled["reason"], stalled["message"]) == (
        "ApplicationFailed",
        "Version 2 has failed, and version 1 serves. Application shop is DEPLOY_FAILED. ValueError: no such price",
    )
    assert [reason(shop, type) for type in ("Ready", "UpToDate", "ServeConfigApplied", "ApplicationsRunning")] == [
        ("True", "NonZeroServeEndpoints"),
        ("False", "ApplicationFailed"),
        ("False", "RolledBack"),
        ("True", "Running"),
    ]
    assert world.writes_during(60) == []


@pytest.mark.parametrize("loss", ["status", "head", "both", "cluster", "suspension"])
def test_a_failed_config_is_not_tried_again_whatever_is_lost(world, loss):
    shop = serving(world)
    change(shop, BAD)
    if loss in ("status", "both"):
        shop.wipe_status()
    if loss in ("head", "both"):
        world.delete(world.head)
    if loss == "cluster":
        world.delete(world.one(RAY_CLUSTER))
    if loss == "suspension":
        shop.patch(suspend=True)
        shop.patch(suspend=False)
    world.run(15)
    assert (prices(world).count(BAD), world.node.ray(side(shop)).serve["applications"][0]["args"]) == (1, {"price": 1})
    assert (shop.status["servingVersion"], shop.status["cause"]) == (1, "ApplicationFailed")


@pytest.mark.parametrize("how", ["edit", "annotation", "there and back"])
def test_a_failed_config_is_tried_again_once_the_user_asks(world, how):
    shop = serving(world)
    change(shop, BAD)
    if how == "edit":
        shop.patch(rayClusterDeletionDelaySeconds=5)
    elif how == "annotation":
        shop.change(lambda obj: obj["metadata"].update(annotations={labels.RETRY_VERSION: "2"}))
    else:
        change(shop, 1)
        assert (shop.status["specVersion"], holds(shop.object, "UpToDate"), shop.condition("Stalled")) == (
            1,
            True,
            None,
        )
        change(shop, BAD)
    world.run(30)
    assert (prices(world), outcomes(shop)) == ([1, BAD, 1, BAD, 1], {1: "Served", 2: "Failed", 3: "Failed"})


def test_the_rollback_can_be_turned_off(world):
    shop = serving(world, service(upgradeStrategy={"rollbackOnFailure": False}))
    change(shop, BAD, 30)
    assert (prices(world), "servingVersion" in shop.status) == ([1, BAD], False)
    assert f"RayCluster {side(shop)} has it" in shop.condition("Stalled")["message"]
    world.node.application_of = lambda ray, app: {"status": "RUNNING"}
    world.run(5)
    assert (outcomes(shop), holds(shop.object, "UpToDate")) == ({1: "Served", 2: "Served"}, True)


@pytest.mark.parametrize("state", ["UNHEALTHY", "DEPLOY_FAILED"])
def test_an_application_that_ran_and_breaks_is_not_a_failed_update(world, state):
    shop = serving(world)
    change(shop, 2)
    world.node.application_of = lambda ray, app: {"status": state}
    world.run(30)
    assert (prices(world), outcomes(shop), shop.status["cause"]) == (
        [1, 2],
        {1: "Served", 2: "Served"},
        "ApplicationFailed",
    )


def test_an_application_that_was_broken_before_does_not_fail_the_update_of_another(world):
    other = "- {name: other, import_path: 'other:app'}\n"
    shop = serving(world, service(serveConfigV2=serve_config(1) + other))
    world.node.application_of = lambda ray, app: {"status": "DEPLOY_FAILED" if app["name"] == "other" else "RUNNING"}
    shop.patch(serveConfigV2=serve_config(2) + other)
    world.run(10)
    assert (prices(world), outcomes(shop)) == ([1, 2], {1: "Served", 2: "Served"})


def test_a_field_sends_every_config_to_a_new_cluster_and_a_failed_one_goes_with_its_cause_kept(world):
    shop = serving(world, service(upgradeStrategy=NEW_CLUSTER, rayClusterDeletionDelaySeconds=0))
    first = side(shop)
    change(shop, BAD, 10)
    assert (names(world.all(RAY_CLUSTER)), selected(world), prices(world)) == ([first], first, [1, BAD])
    assert "no such price" in shop.status["versions"][1]["message"]
    assert world.writes_during(60) == []
    change(shop, 2, 10)
    assert (names(world.all(RAY_CLUSTER)), selected(world)) == ([side(shop)], side(shop))
    assert ([cluster for cluster, _ in world.node.puts].count(first), shop.status["servingVersion"]) == (1, 3)


def test_a_first_cluster_whose_application_fails_goes_too(world):
    shop = world.apply(service(serveConfigV2=serve_config(BAD)))
    world.run(10)
    assert (world.all(POD), world.writes_during(60)) == ([], [])
    assert shop.condition("Stalled")["message"].startswith("Version 1 has failed, and no version serves.")
    change(shop, 2)
    assert (outcomes(shop), holds(shop.object, "UpToDate")) == ({1: "Failed", 2: "Served"}, True)


@pytest.mark.parametrize(("strategy", "seconds"), [({}, 3600), ({"progressDeadlineSeconds": 100}, 100)])
def test_a_pending_cluster_goes_after_the_deadline_in_which_an_outage_does_not_count(world, strategy, seconds):
    shop = serving(world, service(upgradeStrategy=strategy))
    world.node.starts_pods = False
    shop.patch(rayClusterConfig=NEW_SPEC)
    world.outage(2 * seconds)
    assert len(world.all(RAY_CLUSTER)) == 2
    for _ in range(seconds // 10 if strategy else seconds // 120):
        world.outage(10 if strategy else 120)
    world.run(3)
    assert (names(world.all(RAY_CLUSTER)), shop.status["cause"]) == ([side(shop)], "ProgressDeadlineExceeded")
    assert f"within {seconds} seconds. RayCluster shop-" in shop.condition("Stalled")["message"]


def test_a_config_that_never_starts_in_place_is_taken_back_at_the_deadline(world):
    shop = serving(world, service(upgradeStrategy={"progressDeadlineSeconds": 20}))
    change(shop, SLOW, 30)
    assert (prices(world), shop.status["servingVersion"]) == ([1, SLOW, 1], 1)


def test_the_cluster_with_the_traffic_gets_its_own_config_again_during_an_upgrade(world):
    shop = serving(world)
    old, head = side(shop), world.head
    change(shop, SLOW, rayClusterConfig=NEW_SPEC)
    world.delete(head)
    world.run(10)
    assert world.node.ray(old).serve["applications"][0]["args"] == {"price": 1}
    assert (holds(shop.object, "Ready"), shop.status["servingVersion"], side(shop)) == (True, 1, old)


def test_the_last_version_comes_back_when_nothing_serves_and_the_new_one_is_stuck(world):
    shop = serving(world)
    world.node.starts_pods = False
    shop.patch(rayClusterConfig=NEW_SPEC)
    (stuck,) = (pod for pod in world.all(POD) if pod["status"]["phase"] == "Pending")
    waiting = {"name": "ray", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}}
    world.node.set_status(stuck, containerStatuses=[waiting])
    world.delete(world.store.get(RAY_CLUSTER, side(shop)))
    world.run(65)
    world.node.starts_pods = True
    world.run(5)
    assert (outcomes(shop), shop.status["servingVersion"]) == ({1: "Served", 2: "Failed"}, 1)
    assert world.one(RAY_CLUSTER)["spec"]["headGroupSpec"]["rayStartParams"] == {}


def test_a_version_that_waits_for_a_cluster_goes_in_place_once_the_user_allows_it(world):
    shop = serving(world, service(upgradeStrategy=NEW_CLUSTER))
    old, world.node.starts_pods = side(shop), False
    change(shop, 2)
    shop.patch(upgradeStrategy={"serveConfigUpdate": "InPlace"})
    world.run(5)
    assert (names(world.all(RAY_CLUSTER)), outcomes(shop)) == ([old], {1: "Served", 2: "Served"})


def test_up_to_date_is_true_only_while_the_present_spec_has_the_traffic(world):
    shop = serving(world)
    seen = set()

    def look():
        if shop.status["observedGeneration"] == shop.object["metadata"]["generation"] and holds(
            shop.object, "UpToDate"
        ):
            has = world.node.ray(selected(world)).serve["applications"][0]["args"]["price"]
            seen.add(serve_config(has) == shop.object["spec"]["serveConfigV2"])

    world.after_each_step = look
    for price, fields in ((SLOW, {}), (2, {}), (BAD, {}), (3, {"rayClusterConfig": NEW_SPEC})):
        change(shop, price, **fields)
        assert holds(shop.object, "UpToDate") == (price in (2, 3))
    assert (seen, outcomes(shop)) == ({True}, {1: "Served", 2: "Abandoned", 3: "Served", 4: "Failed", 5: "Served"})


def test_up_to_date_waits_until_every_node_can_know_of_the_endpoints(world):
    shop = world.apply(service())
    while not holds(shop.object, "Ready"):
        world.run(0.1)
    world.run(1.5)
    assert "every node" in shop.condition("UpToDate")["message"]
    world.run(2.5)
    assert holds(shop.object, "UpToDate")


def test_up_to_date_is_false_for_a_cluster_that_is_not_upgraded(world):
    shop = serving(world, service(upgradeStrategy={"type": "None"}))
    change(shop, 2, rayClusterConfig=NEW_SPEC)
    assert (reason(shop, "UpToDate"), shop.condition("Waiting")) == (("False", "ClusterOutdated"), None)


def test_a_size_or_a_comment_is_no_new_version(world):
    shop = serving(world, service(rayClusterConfig=cluster_spec(group(1, maxReplicas=2))))
    shop.patch(serveConfigV2=serve_config(1) + "# cheap", rayClusterConfig=cluster_spec(group(1, maxReplicas=9)))
    world.run(5)
    assert (outcomes(shop), holds(shop.object, "UpToDate")) == ({1: "Served"}, True)


def test_five_versions_are_kept_and_the_last_two_that_served(world):
    shop = serving(world)
    for price in (2, 3):
        change(shop, price, 2)
    for number in range(6):
        shop.patch(serveConfigV2=f"applications: [{number}")
    kept = {2: "Served", 3: "Served"} | dict.fromkeys(range(5, 10), "Failed")
    records = world.store.all(SECRET, {labels.VERSION: None})
    assert (outcomes(shop), [int(record["metadata"]["labels"][labels.VERSION]) for record in records]) == (
        kept,
        [*kept],
    )
    shop.wipe_status()
    assert outcomes(shop) == kept


def test_a_record_that_was_edited_is_not_run(world):
    shop = serving(world, service(upgradeStrategy=NEW_CLUSTER))
    change(shop, BAD, 10)
    first, second = world.store.all(SECRET, {labels.VERSION: None})
    world.store.edit(first, lambda secret: secret.update(data=second["data"]))
    world.delete(world.head)
    world.run(10)
    assert prices(world) == [1, BAD]
    assert "version 1 cannot be sent again" in shop.condition("Stalled")["message"]


@pytest.mark.parametrize(
    ("application", "named"),
    [
        ("runtime_env: {working_dir: ./script}", "working_dir ./script of application a"),
        ("runtime_env: {py_modules: [lib]}", "py_modules lib of application a"),
        ("deployments: [{name: D, ray_actor_options: {runtime_env: {working_dir: .}}}]", "of deployment D"),
    ],
)
def test_a_local_path_is_named_at_once_and_starts_no_cluster(world, application, named):
    shop = world.apply(service(serveConfigV2=f"applications: [{{name: a, import_path: 'app:app', {application}}}]"))
    message = shop.condition("Stalled")["message"]
    assert (named in message, "workingDirFrom" in message, world.all(RAY_CLUSTER), world.all(JOB)) == (
        True,
        True,
        [],
        [],
    )


def test_the_hashes_that_a_service_stores_never_change(world):
    """Another value would give every running service a new cluster, or lose its versions."""
    shop = serving(world)
    options = world.one(RAY_CLUSTER)["metadata"]["annotations"][labels.SERVE_OPTIONS]
    assert (shop.status["versions"][0]["hash"], options) == ("222bf88dabf7f259", "4ee87bad5535d22c")
