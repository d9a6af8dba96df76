import pytest

from metaray.api.base import timestamp
from metaray.kube.kinds import POD, RAY_CLUSTER
from metaray.reconcile.facts import RayReply
from tests.kinds.rayservice.test_sync import serving
from tests.manifests import cluster_spec, group, holds, service, template
from tests.world import Handle
from tests.world.node import UNREADY

LONG_AGO = "2029-01-01T00:00:00Z"
RAY = {"name": "ray", "ready": False, "state": {"running": {"startedAt": LONG_AGO}}}


def with_an_unready_worker(world, *containers, **fields):
    shop = serving(world, service(rayClusterConfig=cluster_spec(group(2, **fields))))
    worker = world.workers[0]
    world.node.set_status(worker, conditions=UNREADY, containerStatuses=[RAY, *containers])
    world.run(1)
    return shop, Handle(world, (RAY_CLUSTER.key, world.one(RAY_CLUSTER)["metadata"]["name"])), worker["metadata"]


def troubles(handle):
    return [type for type in ("Waiting", "Reconciling", "Stalled") if holds(handle.object, type)]


def test_a_worker_without_a_replica_is_no_fault_and_no_wait(world, metaray):
    shop, cluster, worker = with_an_unready_worker(world)
    assert (troubles(shop), troubles(cluster), holds(shop.object, "UpToDate")) == ([], [], True)
    assert (cluster.status["readyWorkerReplicas"], cluster.status["idleWorkers"]) == (1, [worker["name"]])
    assert world.writes_during(30) == []
    told = metaray("why", "-n", "team", "rayservice/shop").output
    assert ("2 of 2 workers" in told, "no Serve replica" in told, "Not ready" in told) == (True, True, False)


@pytest.mark.parametrize(("has_started", "cause"), [(True, "PodNotReady"), (False, "Starting")])
def test_one_that_ray_has_lost_is_noticed_at_once_and_one_that_has_yet_to_join_is_awaited(world, has_started, cause):
    _, cluster, worker = with_an_unready_worker(world)
    ray = RAY | {"started": has_started, "state": {"running": {"startedAt": timestamp(world.store.now)}}}
    world.node.set_status(world.workers[0], containerStatuses=[ray])
    ask = world.node.ask
    no_nodes = RayReply(200, {"data": {"result": {"result": []}}})
    world.node.ask = lambda query: no_nodes if query.path.startswith("api/v0/nodes") else ask(query)
    world.run(11)
    assert (cluster.status["cause"], worker["name"] in cluster.status["reason"]) == (cause, True)


def test_one_with_a_replica_has_half_a_minute_for_its_proxy(world):
    _, cluster, worker = with_an_unready_worker(world)
    replicas = [{"state": "RUNNING", "node_id": worker["uid"]}]
    world.node.application = {"status": "RUNNING", "deployments": {"Shop": {"replicas": replicas}}}
    world.run(11)
    assert (cluster.status["cause"], "Serve proxy" in cluster.status["reason"]) == ("Starting", True)
    world.run(35)
    assert cluster.status["cause"] == "PodNotReady"


def test_rays_last_word_holds_only_through_a_short_silence(world):
    _, cluster, _ = with_an_unready_worker(world)
    world.node.answers = False
    world.run(20)
    assert troubles(cluster) == []
    world.run(30)
    assert cluster.status["cause"] == "PodNotReady"


def test_an_unready_sidecar_is_still_a_fault(world):
    _, cluster, _ = with_an_unready_worker(world, RAY | {"name": "mesh"})
    assert cluster.status["cause"] == "PodNotReady"


@pytest.mark.parametrize(("path", "is_idle"), [("/-/healthz", True), ("/warm", False)])
def test_a_probe_of_the_users_is_excused_only_if_it_asks_the_proxy(world, path, is_idle):
    probed = template(readinessProbe={"httpGet": {"path": path, "port": 8000}})
    _, cluster, _ = with_an_unready_worker(world, template=probed)
    assert (holds(cluster.object, "Ready"), len(world.all(POD))) == (is_idle, 3)
