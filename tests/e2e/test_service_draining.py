"""On real Ray: an old cluster finishes its requests, and a dead sidecar freezes nothing."""

import json
import time

from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.rayservice import sender_job
from metaray.kube.kinds import CONFIG_MAP, EVENT, POD, RAY_CLUSTER, RAY_SERVICE
from tests.e2e.kube import until
from tests.e2e.serving import Load, config, create_shop, shop_template
from tests.e2e.test_services import NEW_SPEC, message, side
from tests.manifests import IMAGE, cluster, cluster_spec, condition, group, service

APPLICATION = """
import asyncio, os
from ray import serve
from ray.serve.generated.serve_pb2 import UserDefinedResponse
from starlette.responses import StreamingResponse

async def released():
    while not os.path.exists("/tmp/release"):
        await asyncio.sleep(0.1)

@serve.deployment(ray_actor_options={"num_cpus": 0.1}, max_ongoing_requests=50, graceful_shutdown_timeout_s=2)
class Shop:
    def reconfigure(self, config):
        self.price = str(config["price"])
    async def stream(self):
        yield "streamed "
        await released()
        yield self.price
    async def __call__(self, request):
        if not hasattr(request, "url"):
            return UserDefinedResponse(greeting=self.price)
        if request.url.path == "/stream":
            return StreamingResponse(self.stream())
        if request.url.path == "/slow":
            await released()
        return self.price
app = Shop.bind()
"""
CLIENT = """
import collections, http.client, json, sys, threading, time
answers, host = collections.Counter(), sys.argv[1]

def repeat(name, ask, times):
    for _ in range(times):
        try:
            answers[f"{name} {ask()}"] += 1
        except Exception as error:
            answers[f"{name} failed: {error!r}"] += 1
        time.sleep(0.05)

def over_http(path):
    connection = http.client.HTTPConnection(host, 8000)
    def ask():
        try:
            connection.request("GET", path)
            return connection.getresponse().read().decode()
        except Exception:
            connection.close()
            raise
    return ask

def over_grpc():
    import grpc
    from ray.serve.generated import serve_pb2, serve_pb2_grpc
    stub = serve_pb2_grpc.UserDefinedServiceStub(grpc.insecure_channel(f"{host}:9000"))
    return lambda: stub.__call__(serve_pb2.UserDefinedMessage()).greeting

for name in sys.argv[2:]:
    ask = over_grpc() if name == "grpc" else over_http("/" + name)
    threading.Thread(target=repeat, args=(name, ask, 10**6 if name in ("kept", "grpc") else 1)).start()
    time.sleep(0.2)
while True:
    print(json.dumps(dict(answers)), flush=True)
    time.sleep(0.5)
"""
PORTS = {"dashboard": 8265, "gcs-server": 6379, "serve": 8000, "serve-grpc": 9000}
SERVICER = "ray.serve.generated.serve_pb2_grpc.add_UserDefinedServiceServicer_to_server"
DELETED = {"metadata": {"deletionTimestamp": ""}}
WITHOUT_RESTARTS = {"rayVersion": "2.55.0", "enableInTreeAutoscaling": True, "autoscalerOptions": {"version": "v2"}}


def slow_config(price, replicas=1):
    written = json.loads(config(price)) | {"grpc_options": {"grpc_servicer_functions": [SERVICER]}}
    written["applications"][0]["deployments"][0]["num_replicas"] = replicas
    return json.dumps(written)


def slow_shop(kube, replicas=1, **fields):
    """Returns the name of the cluster that serves."""
    kube.create(CONFIG_MAP.new("code", data={"shop.py": APPLICATION}))
    template = shop_template()
    template["spec"]["containers"][0]["ports"] = [{"name": name, "containerPort": port} for name, port in PORTS.items()]
    spec = cluster_spec(headGroupSpec={"template": template}, authOptions={"mode": "token"})
    kube.create(service(serveConfigV2=slow_config(1, replicas), rayClusterConfig=spec, **fields))
    kube.wait(RAY_SERVICE, "shop", 300, serviceStatus="Running")
    return side(kube)["rayClusterName"]


def start_client(kube, *names):
    container = {"name": "client", "image": IMAGE, "command": ["python", "-c", CLIENT, "shop-serve-svc", *names]}
    time.sleep(2)  # kube-proxy
    kube.create(POD.new("client", spec={"containers": [container], "terminationGracePeriodSeconds": 0}))
    until(lambda: kube.status(POD, "client").get("phase") == "Running" and log(kube), "the client")


def log(kube):
    return kube.call("GET", f"{kube.path(POD, 'client')}/log?tailLines=1")


def answers(kube):
    return json.loads(log(kube))


def upgrade(kube, old):
    kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": slow_config(2), "rayClusterConfig": NEW_SPEC}})
    until(lambda: side(kube)["rayClusterName"] != old, "the switch", 300)
    return time.monotonic()


def head_of(kube, name):
    return next(pod for pod in kube.heads() if pod["metadata"]["labels"]["ray.io/cluster"] == name)


def release(kube, name):
    kube.python_in(head_of(kube, name), "open('/tmp/release', 'w')")
    return time.monotonic()


def seconds_until_deleted(kube, name, since):
    until(lambda: "deletionTimestamp" in (kube.get(RAY_CLUSTER, name) or DELETED)["metadata"], "the old cluster to go")
    print(f"RayCluster {name} went after {time.monotonic() - since:.1f} s")
    return time.monotonic() - since


def told(kube, reason):
    return [event["message"] for event in kube.list(EVENT) if event["reason"] == reason]


def is_true(kube, type):
    return (condition(kube.get(RAY_SERVICE, "shop"), type) or {}).get("status") == "True"


def test_long_requests_complete_and_kept_connections_move_without_a_failure(kube, restart_operator):
    old = slow_shop(kube, rayClusterDeletionDelaySeconds=2)
    start_client(kube, "slow", "stream", "kept", "grpc")
    switched = upgrade(kube, old)
    until(lambda: "finish 2 requests" in message(kube, "Draining"), "the count", 60)
    print(message(kube, "Draining"))
    restart_operator()
    time.sleep(max(switched + 35 - time.monotonic(), 0))
    assert {"kept 2", "grpc 2"} <= answers(kube).keys(), (answers(kube), message(kube, "Draining"))
    assert "finish 2 requests" in message(kube, "Draining")
    assert (is_true(kube, "Ready"), is_true(kube, "UpToDate"), is_true(kube, "Reconciling")) == (True, True, False)
    assert seconds_until_deleted(kube, old, release(kube, old)) < 15
    time.sleep(3)
    print(answers(kube))
    assert set(answers(kube)) == {"slow 1", "stream streamed 1", "kept 1", "kept 2", "grpc 1", "grpc 2"}
    assert (told(kube, "DrainTimedOut"), message(kube, "Draining")) == ([], "")


def test_the_limit_cuts_a_request_and_an_idle_cluster_goes_after_the_delay(kube):
    old = slow_shop(kube, rayClusterDeletionDelaySeconds=10, upgradeStrategy={"drainTimeoutSeconds": 25})
    start_client(kube, "slow")
    assert 23 < seconds_until_deleted(kube, old, upgrade(kube, old)) < 35
    (warning,) = until(lambda: told(kube, "DrainTimedOut"), "the warning", 10)
    assert warning.endswith("That cuts 1 request"), warning

    idle = side(kube)["rayClusterName"]
    kube.patch(RAY_SERVICE, "shop", {"spec": {"rayClusterConfig": {"headGroupSpec": {"rayStartParams": None}}}})
    until(lambda: side(kube)["rayClusterName"] != idle, "the second switch", 300)
    assert 10 < seconds_until_deleted(kube, idle, time.monotonic()) < 15


def test_replicas_that_a_lower_capacity_stops_finish_their_requests(kube):
    """It runs the sender as a step of an incremental upgrade does, so that it needs no Gateway."""
    name = slow_shop(kube, replicas=2)
    start_client(kube, *["slow"] * 8)
    order = {"address": "localhost:8265", "config": {"target_capacity": 50}, "finishSeconds": 900}
    head = head_of(kube, name)["metadata"]["name"]
    kube.kubectl("exec", head, "--", "python", "-c", program(*sender_job.MODULES), json.dumps(order))
    time.sleep(10)  # the deployment itself allows 2 s
    assert "STOPPING" in kube.kubectl("exec", head, "--", "serve", "status")
    release(kube, name)
    until(lambda: sum(answers(kube).values()) == 8, "the answers", 20)
    assert answers(kube) == {"slow 1": 8}


def kill_autoscaler(kube, head):
    """A container's first process takes no SIGKILL from inside, but Python ends on SIGINT."""
    name = head["metadata"]["name"]
    kube.kubectl(
        "exec", name, "-c", "autoscaler", "--", "bash", "-c", "(sleep 0.5; kill -9 -1; kill -INT 1) >&- 2>&- &"
    )
    until(lambda: any("terminated" in c["state"] for c in kube.status(POD, name)["containerStatuses"]), "its end", 30)


def has_another_ready_head(kube, old):
    heads = [head for head in kube.heads() if head["metadata"]["uid"] != old["metadata"]["uid"]]
    return any((condition(head, "Ready") or {}).get("status") == "True" for head in heads)


def test_a_service_whose_autoscaler_is_dead_takes_a_config_and_gets_a_new_cluster(kube):
    worker = group(1, minReplicas=1, maxReplicas=1, template=shop_template())
    head = {"rayStartParams": {"num-cpus": "0"}, "template": shop_template(), "headService": {}}
    fields = WITHOUT_RESTARTS | {"headGroupSpec": head}
    create_shop(kube, worker, cluster_fields=fields, upgradeStrategy={"type": "None"}, rayClusterDeletionDelaySeconds=2)
    kube.wait(RAY_SERVICE, "shop", 300, serviceStatus="Running", numServeEndpoints=2)
    old, (head,), load = side(kube)["rayClusterName"], kube.heads(), Load(kube)
    load.wait_for("1")
    kill_autoscaler(kube, head)
    print(kube.waiting(RAY_SERVICE, "shop", "ContainerFailed"))
    kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": config(2)}})
    load.wait_for("2")
    kube.wait(RAY_SERVICE, "shop", servingVersion=2, numServeEndpoints=1)

    kube.patch(RAY_SERVICE, "shop", {"spec": {"upgradeStrategy": {"type": "NewCluster"}}})
    print(kube.waiting(RAY_SERVICE, "shop", "Updating"))
    until(lambda: not kube.get(RAY_CLUSTER, old), "the old cluster to go", 240)
    print(load.answers)
    assert (set(load.answers), has_another_ready_head(kube, head), is_true(kube, "UpToDate")) == (
        {"1", "2"},
        True,
        True,
    )


def test_a_lone_head_without_its_autoscaler_is_replaced_and_serves_the_new_config(kube):
    create_shop(kube, cluster_fields=WITHOUT_RESTARTS | {"workerGroupSpecs": []})
    kube.wait(RAY_SERVICE, "shop", 300, serviceStatus="Running")
    (head,) = kube.heads()
    kill_autoscaler(kube, head)
    kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": config(2)}})
    until(lambda: "gets no requests" in message(kube, "Ready"), "an explanation", 20)
    print(message(kube, "Ready"))
    until(lambda: has_another_ready_head(kube, head) and is_true(kube, "UpToDate"), "a new head")
    assert kube.status(RAY_SERVICE, "shop")["servingVersion"] == 2


def test_a_plain_cluster_gets_a_new_head_only_when_nothing_lives_in_ray(kube):
    kube.create(cluster(**WITHOUT_RESTARTS, workerGroupSpecs=[], authOptions={"mode": "token"}))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    (idle,) = kube.heads()
    kill_autoscaler(kube, idle)
    until(lambda: has_another_ready_head(kube, idle), "a new head", 120)
    (used,) = kube.heads()
    kube.python_in(used, "import ray; ray.init()")
    kill_autoscaler(kube, used)
    until(lambda: "has just ended" in kube.status(RAY_CLUSTER, "demo").get("reason", ""), "an explanation", 30)
    assert [head["metadata"]["uid"] for head in kube.heads()] == [used["metadata"]["uid"]]
