"""A RayService's ports, its workers without a replica and its keys in Redis, on real Ray."""

import json

from metaray.kube.kinds import CONFIG_MAP, POD, RAY_CLUSTER, RAY_SERVICE, SERVICE
from tests.e2e.kube import until
from tests.e2e.serving import APPLICATION, Load, config, create_shop, shop_template
from tests.manifests import cluster_spec, group, holds, service

FREEZE_THE_RAYLET = """
import ray, psutil  # Ray brings its own psutil
(raylet,) = [process for process in psutil.Process(1).children(recursive=True) if process.name() == "raylet"]
raylet.suspend()
"""


def active(kube):
    return kube.status(RAY_SERVICE, "shop").get("activeServiceStatus", {}).get("rayClusterName")


def wait_until_up_to_date(kube):
    until(lambda: holds(kube.get(RAY_SERVICE, "shop"), "UpToDate"), "the service to be up to date", 240)


def on_port(port, price):
    return json.dumps(json.loads(config(price)) | {"http_options": {"port": port}})


def test_serve_and_the_dashboard_on_other_ports_and_no_request_fails_when_serves_changes(kube):
    kube.create(CONFIG_MAP.new("code", data={"shop.py": APPLICATION}))
    head = {"rayStartParams": {"num-cpus": "0", "dashboard-port": "8300"}, "template": shop_template()}
    spec = cluster_spec(group(template=shop_template()), headGroupSpec=head)
    kube.create(service(serveConfigV2=on_port(9000, 1), rayClusterConfig=spec, rayClusterDeletionDelaySeconds=2))
    load = Load(kube, port=9000)
    kube.wait(RAY_SERVICE, "shop", 240, numServeEndpoints=2)
    load.wait_for("1")

    old = active(kube)
    kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": on_port(9100, 2)}})
    load.wait_for("2")
    until(lambda: not kube.get(RAY_CLUSTER, old), "the old cluster to go")
    kube.wait(RAY_SERVICE, "shop", numServeEndpoints=2)
    wait_until_up_to_date(kube)
    load.wait_for("2", load.answers["2"] + 20)
    print(load.answers)
    assert set(load.answers) == {"1", "2"}
    call = "import urllib.request; print(urllib.request.urlopen('http://shop-serve-svc:9100').read().decode())"
    assert kube.python_in(kube.heads()[0], call).strip() == "2"


def test_a_worker_without_a_replica_is_not_waited_for_until_its_ray_breaks(kube, metaray):
    head = {"rayStartParams": {"num-cpus": "0"}, "template": shop_template()}
    create_shop(kube, group(2, template=shop_template()), cluster_fields={"headGroupSpec": head})
    wait_until_up_to_date(kube)
    name = active(kube)
    kube.wait(RAY_CLUSTER, name, readyWorkerReplicas=1)
    until(lambda: holds(kube.get(RAY_CLUSTER, name), "Ready"), "the cluster to be ready")
    (idle,) = kube.status(RAY_CLUSTER, name)["idleWorkers"]
    for obj in (kube.get(RAY_SERVICE, "shop"), kube.get(RAY_CLUSTER, name)):
        assert [type for type in ("Ready", "Waiting", "Reconciling", "Stalled") if holds(obj, type)] == ["Ready"]
    _, out, _ = metaray("why", "rayservice/shop")
    print(out)
    assert ("2 of 2 workers" in out, "no Serve replica" in out, "Not ready" in out) == (True, True, False)

    kube.python_in(kube.get(POD, idle), FREEZE_THE_RAYLET)
    assert idle in kube.waiting(RAY_CLUSTER, name, "PodNotReady", 180)
    print(metaray("why", "rayservice/shop")[1])
    assert not holds(kube.get(RAY_CLUSTER, name), "Ready")


def test_the_old_clusters_cleanup_leaves_the_new_ones_keys_although_the_prefix_is_fixed(kube):
    server = {"name": "redis", "image": "redis:7.4", "command": ["redis-server", "--protected-mode", "no"]}
    kube.create(POD.new("redis", {"app": "redis"}, spec={"containers": [server]}))
    kube.create(SERVICE.new("redis", spec={"selector": {"app": "redis"}, "ports": [{"port": 6379}]}))
    store = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379", "externalStorageNamespace": "mine"}}
    create_shop(kube, cluster_fields=store, rayClusterDeletionDelaySeconds=0)
    wait_until_up_to_date(kube)

    def prefixes():
        return {key.partition("@")[0] for key in kube.kubectl("exec", "redis", "--", "redis-cli", "KEYS", "*").split()}

    old = active(kube)
    assert prefixes() == {f"RAYmine-{old}"}
    change = {"headGroupSpec": {"rayStartParams": {"num-cpus": "3"}}}
    kube.patch(RAY_SERVICE, "shop", {"spec": {"rayClusterConfig": change}})
    until(lambda: not kube.get(RAY_CLUSTER, old), "the old cluster to go", 240)
    assert prefixes() == {f"RAYmine-{active(kube)}"}
    wait_until_up_to_date(kube)
    kube.delete(RAY_SERVICE, "shop")
    until(lambda: not kube.list(RAY_CLUSTER), "the new cluster to go")
    assert prefixes() == set()
