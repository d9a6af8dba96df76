from metaray.kube import labels
from metaray.kube.kinds import RAY_CLUSTER, SERVICE
from tests.kinds.rayservice.test_draining import run_until
from tests.kinds.rayservice.test_incremental import incremental
from tests.kinds.rayservice.test_sync import NEW_SPEC, reason, serving, side
from tests.manifests import cluster_spec, group, head, names, serve_config, service, template
from tests.reconcile.test_events import messages

WITHOUT_RESTARTS = {"rayVersion": "2.55.0", "enableInTreeAutoscaling": True, "autoscalerOptions": {"version": "v2"}}


def without_autoscaler(world, *groups, **fields):
    shop = serving(world, service(rayClusterConfig=cluster_spec(*groups, **WITHOUT_RESTARTS), **fields))
    world.node.end_sidecar(world.head)
    return shop


def price(world, cluster):
    return world.node.ray(cluster).serve["applications"][0]["args"]["price"]


def test_beside_a_crashing_sidecar_a_config_is_sent_and_taken_back(world):
    pod = template()
    pod["spec"]["containers"].append({"name": "logs", "image": "logs"})
    spec = cluster_spec(group(1), headGroupSpec=head(template=pod, serviceType="NodePort"))
    shop = serving(world, service(rayClusterConfig=spec))
    name, head_service = world.head["metadata"]["name"], f"{side(shop)}-head-svc"
    world.node.end_sidecar(world.head, "logs", 1)
    shop.patch(serveConfigV2=serve_config(2))
    world.run(4)
    assert (shop.status["servingVersion"], shop.status["numServeEndpoints"]) == (2, 1)
    assert f"gets no requests. Container logs of pod {name} exited with 1" in shop.condition("Waiting")["message"]
    assert world.store.get(SERVICE, head_service)["spec"]["publishNotReadyAddresses"]

    world.node.application_of = lambda ray, app: {"status": "DEPLOY_FAILED" if app["args"]["price"] == 3 else "RUNNING"}
    shop.patch(serveConfigV2=serve_config(3))
    world.run(8)
    assert (price(world, side(shop)), names([world.head])) == (2, [name])


def test_while_workers_answer_a_new_cluster_brings_the_autoscaler_back(world):
    shop = without_autoscaler(world, group(1), rayClusterDeletionDelaySeconds=0)
    old, old_head = side(shop), world.head
    world.node.starts_pods = False
    world.run(15)
    assert (side(shop), reason(shop, "UpToDate"), shop.condition("Stalled")) == (old, ("True", "Serving"), None)
    assert "Its container autoscaler has ended for good" in shop.condition("Waiting")["message"]

    shop.patch(serveConfigV2=serve_config(2))  # it does not wait for a cluster that may never start
    world.run(4)
    assert (price(world, old), names([world.node.ray(old).head])) == (2, names([old_head]))
    world.node.starts_pods = True
    run_until(world, lambda: old not in names(world.all(RAY_CLUSTER)))
    assert (price(world, side(shop)), shop.condition("Waiting"), messages(world, shop, "NotReady")) == (2, None, [])
    assert [version["rayClusterName"] for version in shop.status["versions"]] == [old, side(shop)]


def test_three_new_clusters_are_tried_in_a_day(world):
    shop = without_autoscaler(world, group(1), upgradeStrategy={"progressDeadlineSeconds": 3})
    world.node.starts_pods = False
    world.run(20)
    assert (len(messages(world, shop, "ReplacingRayCluster")), names(world.all(RAY_CLUSTER))) == (3, [side(shop)])
    assert "3 new clusters were tried" in shop.condition("Stalled")["message"]


def test_with_upgrades_off_a_head_that_workers_need_stays(world):
    shop = without_autoscaler(world, group(1), upgradeStrategy={"type": "None"})
    before = names([world.head])
    world.run(15)
    assert (names([world.head]), reason(shop, "Stalled")) == (before, ("True", "ContainerFailed"))


def test_a_cluster_that_answers_nobody_gets_a_new_head(world):
    shop = without_autoscaler(world)
    old, before = side(shop), names([world.head])
    world.run(5)
    assert "so it gets no requests" in shop.condition("Ready")["message"]
    world.run(15)
    assert (side(shop), names([world.head]) != before, reason(shop, "UpToDate")) == (old, True, ("True", "Serving"))


def test_a_worker_with_a_dead_sidecar_is_replaced_only_when_no_pod_answers(world):
    pod = template({"restartPolicy": "Never"})
    pod["spec"]["containers"].append({"name": "logs", "image": "logs"})
    spec = cluster_spec(group(2, template=pod))
    shop = serving(world, service(rayClusterConfig=spec, excludeHeadPodFromServeSvc=True))
    first, second = before = world.workers
    world.node.end_sidecar(first, "logs")
    world.run(12)
    assert (names(world.workers), reason(shop, "Stalled")) == (names(before), ("True", "ContainerFailed"))
    world.node.end_sidecar(second, "logs")
    world.run(14)
    assert (set(names(world.workers)) & set(names(before)), shop.status["numServeEndpoints"]) == (set(), 2)


def bounds(world, cluster):
    (workers,) = world.store.get(RAY_CLUSTER, cluster)["spec"]["workerGroupSpecs"]
    return workers["minReplicas"], workers["maxReplicas"]


def workers(least, most):
    return {"workerGroupSpecs": [group(1, minReplicas=least, maxReplicas=most)]}


def test_bounds_that_are_edited_during_an_upgrade_reach_the_cluster_that_serves(world):
    shop = serving(world, service(rayClusterConfig=cluster_spec(**workers(1, 4))))
    old, spec = side(shop), shop.object["spec"]
    world.node.starts_pods = False
    shop.patch(rayClusterConfig=NEW_SPEC | workers(1, 9))
    assert bounds(world, old) == (1, 4)  # these were meant for the new pods
    for edit, expected in (((2, 9), (2, 4)), ((6, 9), (6, 9)), ((6, 7), (6, 7))):
        shop.patch(rayClusterConfig=workers(*edit))
        assert (bounds(world, old), bounds(world, side(shop, "pending"))) == (expected, edit)
    shop.change(lambda obj: obj.update(spec=spec))
    assert bounds(world, old) == (1, 4)


def test_bounds_reach_it_while_only_the_config_gets_a_new_cluster(world):
    strategy = {"serveConfigUpdate": "NewCluster"}
    shop = serving(world, service(rayClusterConfig=cluster_spec(**workers(1, 4)), upgradeStrategy=strategy))
    world.node.starts_pods = False
    shop.patch(rayClusterConfig=workers(1, 9), serveConfigV2=serve_config(2))
    assert (bool(side(shop, "pending")), bounds(world, side(shop))) == (True, (1, 9))


def test_the_first_incremental_upgrade_gives_the_old_cluster_the_service_that_the_route_names(world):
    spec = incremental()["spec"]
    shop = serving(world, service(rayClusterConfig=spec["rayClusterConfig"]))
    shop.patch(rayClusterConfig=NEW_SPEC, upgradeStrategy=spec["upgradeStrategy"])
    assert world.store.get(SERVICE, f"{side(shop)}-serve-svc")["spec"]["selector"][labels.CLUSTER] == side(shop)
