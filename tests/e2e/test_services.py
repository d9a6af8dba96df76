"""RayServices on real Ray."""

import pytest

from metaray.kube.kinds import GATEWAY, HTTP_ROUTE, RAY_CLUSTER, RAY_SERVICE, SERVICE_ACCOUNT
from tests.e2e.kube import until
from tests.e2e.serving import Load, config, create_shop, shop_template
from tests.manifests import condition, group, names

NEW_SPEC = {"headGroupSpec": {"rayStartParams": {"num-cpus": "3"}}}


def side(kube, which="active"):
    return kube.status(RAY_SERVICE, "shop").get(f"{which}ServiceStatus", {})


def message(kube, type):
    return (condition(kube.get(RAY_SERVICE, "shop"), type) or {}).get("message", "")


def test_no_request_fails_through_an_update_bad_configs_an_upgrade_and_a_restart(kube, restart_operator):
    create_shop(kube, rayClusterDeletionDelaySeconds=5)
    load = Load(kube)
    load.wait_for("1")
    kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": config(2)}})
    load.wait_for("2")
    for bad, complaint in (("applications: [", "line 1"), ("applications: [{name: shop}]", "import_path")):
        kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": bad}})
        until(lambda complaint=complaint: complaint in message(kube, "ServeConfigApplied"), "an explanation")

    old = side(kube)["rayClusterName"]
    kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": config(3), "rayClusterConfig": NEW_SPEC}})
    until(lambda: len(kube.heads()) == 2, "the new head")
    restart_operator()
    load.wait_for("3")
    until(lambda: not kube.get(RAY_CLUSTER, old) and len(kube.heads()) == 1, "the old cluster to go")
    load.wait_for("3", load.answers["3"] + 50)
    answers = load.answers
    print(f"{sum(answers.values())} requests: {answers}")
    assert (set(answers), side(kube)["rayClusterName"] != old) == ({"1", "2", "3"}, True)


def test_a_worker_serves_beside_an_autoscaling_head_and_a_failed_application_is_explained_and_taken_back(kube):
    kube.create(SERVICE_ACCOUNT.new("mine"))
    head = {"rayStartParams": {"num-cpus": "0"}, "template": shop_template()}
    head["template"]["spec"]["serviceAccountName"] = "mine"
    fields = {"enableInTreeAutoscaling": True, "headGroupSpec": head}
    create_shop(kube, group(1, minReplicas=1, maxReplicas=1, template=shop_template()), cluster_fields=fields)
    kube.wait(RAY_SERVICE, "shop", 300, serviceStatus="Running", numServeEndpoints=2)
    kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": config(1, "missing:app")}})
    until(lambda: "No module named 'missing'" in message(kube, "Stalled"), "the application's message")
    kube.wait(RAY_SERVICE, "shop", 60, specVersion=2, servingVersion=1)


def test_an_incremental_upgrade_moves_capacity_and_weights_in_steps(kube):
    """No gateway runs here, so the test reports the Gateway and the route as accepted."""
    if not kube.call("GET", f"/apis/{GATEWAY.api_version}"):
        pytest.skip("the Gateway API's CRDs are not installed")
    options = {"gatewayClassName": "none", "maxSurgePercent": 50, "stepSizePercent": 25, "intervalSeconds": 2}
    strategy = {"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": options}
    fields = {"enableInTreeAutoscaling": True, "workerGroupSpecs": []}
    create_shop(kube, cluster_fields=fields, upgradeStrategy=strategy, rayClusterDeletionDelaySeconds=0)
    kube.wait(RAY_SERVICE, "shop", 300, serviceStatus="Running")
    old, route = side(kube)["rayClusterName"], until(lambda: kube.get(HTTP_ROUTE, "shop-httproute"), "the route")

    def true(*types):
        return [
            {"type": t, "status": "True", "reason": t, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
            for t in types
        ]

    parent = {
        "parentRef": {"name": "shop-gateway"},
        "controllerName": "example.com/none",
        "conditions": true("Accepted", "ResolvedRefs"),
    }
    kube.patch(GATEWAY, "shop-gateway", {"status": {"conditions": true("Accepted", "Programmed")}}, "/status")
    kube.patch(HTTP_ROUTE, "shop-httproute", {"status": {"parents": [parent]}}, "/status")
    kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": config(2), "rayClusterConfig": NEW_SPEC}})
    until(lambda: side(kube)["rayClusterName"] != old and old not in names(kube.list(RAY_CLUSTER)), "the end", 400)

    events = kube.history(HTTP_ROUTE, route["metadata"]["resourceVersion"], seconds=5)
    weights = [[backend["weight"] for backend in obj["spec"]["rules"][0]["backendRefs"]] for _, obj in events]
    assert weights == [[100], [100, 0], [75, 25], [50, 50], [25, 75], [0, 100], [100]]
