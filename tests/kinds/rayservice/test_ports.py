import json

import pytest

from metaray.kube import labels
from metaray.kube.kinds import HTTP_ROUTE, NETWORK_POLICY, POD, RAY_CLUSTER, SERVICE
from metaray.reconcile.facts import RayReply
from tests.kinds.rayservice.test_incremental import incremental
from tests.kinds.rayservice.test_sync import reason, serving, side
from tests.manifests import cluster_spec, group, head, names, service, template
from tests.world import World

GRPC = {"grpc_servicer_functions": ["shop_pb2_grpc.add_ShopServicer_to_server"]}


def config(port=None, **options):
    http = {"http_options": {"port": port}} if port is not None else {}
    return json.dumps({"applications": [{"name": "shop", "import_path": "shop:app"}], **http, **options})


def declaring(**ports):
    return template(ports=[{"name": name.replace("_", "-"), "containerPort": port} for name, port in ports.items()])


def own_ports(*ports):
    return {"spec": {"ports": list(ports)}}


def offered(world, name="shop-serve-svc"):
    ports = world.store.get(SERVICE, name)["spec"]["ports"]
    return {port["name"]: (port["port"], port.get("targetPort", port["port"])) for port in ports}


def listen_as_serve_does(world):
    """A proxy answers on the port of the first config that its Ray got, and Ray reports that one."""
    node, first = world.node, {}
    ask, ask_proxy = node.ask, node.ask_proxy

    def port_of(ray):
        if not ray or not ray.serve:
            return None
        return first.setdefault(ray.head["metadata"]["uid"], ray.serve.get("http_options", {}).get("port", 8000))

    def ask_ray(query):
        reply, port = ask(query), port_of(node.ray_behind(f"{query.service}.{query.namespace}"))
        is_about_serve = port and reply.code == 200 and query.path.startswith("api/serve")
        return RayReply(200, reply.body | {"http_options": {"port": port}}) if is_about_serve else reply

    def ask_on_port(query):
        cluster = world.store.get(POD, query.pod)["metadata"]["labels"][labels.CLUSTER]
        return ask_proxy(query) if query.port == port_of(node.ray(cluster)) else RayReply(error="no answer")

    node.ask, node.ask_proxy = ask_ray, ask_on_port
    return world


@pytest.fixture
def world():
    return listen_as_serve_does(World())


@pytest.mark.parametrize(
    ("text", "head_template"),
    [
        (config(9000), template()),
        (config("9000"), declaring(serve=9000)),
        (config(9000), declaring(dashboard=8265)),
        (config(), declaring(serve=9000)),
    ],
)
def test_probes_the_heads_check_and_the_service_follow_the_port_wherever_it_is_named(text, head_template):
    world = World()
    asked, ask_proxy = set(), world.node.ask_proxy
    world.node.ask_proxy = lambda query: asked.add(query.port) or ask_proxy(query)
    spec = cluster_spec(group(), headGroupSpec=head(template=head_template))
    shop = serving(world, service(serveConfigV2=text, rayClusterConfig=spec))
    probe = world.workers[0]["spec"]["containers"][0]["readinessProbe"]["exec"]["command"][-1]
    assert ("localhost:9000/-/healthz" in probe, asked, offered(world)) == (True, {9000}, {"serve": (9000, 9000)})
    assert [int(sent["http_options"]["port"]) for _, sent in world.node.puts] == [9000]
    assert (reason(shop, "UpToDate"), world.writes_during(10)) == (("True", "Serving"), [])


def test_grpc_is_offered_only_where_serve_starts_it(world):
    shop = serving(world, service(serveConfigV2=config(grpc_options={"port": 9001})))
    assert offered(world) == {"serve": (8000, 8000)}
    shop.patch(serveConfigV2=config(grpc_options=GRPC | {"port": 9001}))
    world.run(5)
    assert offered(world) == {"serve": (8000, 8000), "serve-grpc": (9001, 9001)}
    assert offered(world, "shop-head-svc")["serve-grpc"] == (9001, 9001)


@pytest.mark.parametrize(
    ("options", "is_new"),
    [
        ({"http_options": {"request_timeout_s": 5}}, True),
        ({"proxy_location": "HeadOnly"}, True),
        ({"proxy_location": "EveryNode", "http_options": {"host": "0.0.0.0", "port": 8000}}, False),
    ],
)
def test_what_a_running_serve_would_ignore_gets_a_new_cluster(world, options, is_new):
    shop = serving(world, service(serveConfigV2=config()))
    old = side(shop)
    shop.patch(serveConfigV2=config(**options))
    world.run(5)
    assert (side(shop) != old, reason(shop, "UpToDate")) == (is_new, ("True", "Serving"))


def test_the_port_that_clients_call_keeps_its_name_and_leads_to_serve_through_a_change(world):
    shop = serving(world, service(serveConfigV2=config()))
    old, seen = side(shop), set()

    def look():
        selected = world.store.get(SERVICE, "shop-serve-svc")["spec"]["selector"][labels.CLUSTER]
        seen.add((selected == old, offered(world)["serve"]))

    world.after_each_step = look
    shop.patch(serveConfigV2=config(9000))
    world.run(5)
    assert seen == {(True, (8000, 8000)), (False, (8000, 9000))}
    assert offered(world) == {"serve": (8000, 9000), "serve-9000": (9000, 9000)}
    shop.patch(serveService=own_ports({"name": "serve", "port": 9000}))
    assert offered(world) == {"serve": (9000, 9000)}


@pytest.mark.parametrize("name", ["serve", "http"])
def test_the_users_target_port_moves_only_with_the_traffic(world, name):
    shop = serving(world, service(serveService=own_ports({"name": name, "port": 80, "targetPort": 8000})))
    world.node.application = {"status": "DEPLOYING"}
    shop.patch(serveConfigV2=config(9000), serveService=own_ports({"name": name, "port": 80, "targetPort": 9000}))
    assert offered(world)[name] == (80, 8000)
    world.node.application = {"status": "RUNNING"}
    world.run(5)
    assert offered(world)[name] == (80, 9000)


def test_a_port_of_the_users_leads_to_serve_unless_it_is_a_sidecars(world):
    with_sidecar = template()
    with_sidecar["spec"]["containers"].append({"name": "tls", "image": "tls", "ports": [{"containerPort": 8443}]})
    spec = cluster_spec(headGroupSpec=head(template=with_sidecar))
    shop = serving(world, service(rayClusterConfig=spec, serveService=own_ports({"name": "serve", "port": 80})))
    assert offered(world) == {"serve": (80, 8000)}
    shop.patch(serveService=own_ports({"name": "serve", "port": 443, "targetPort": 8443}))
    assert (offered(world), shop.condition("Stalled")) == ({"serve": (443, 8443)}, None)


def test_a_wrong_target_port_is_reported_and_cuts_no_client_off(world):
    shop = serving(world)
    shop.patch(serveService=own_ports({"name": "serve", "port": 8000, "targetPort": 7000}))
    assert "spec.serveService.spec.ports[0].targetPort" in shop.condition("Stalled")["message"]
    assert offered(world) == {"serve": (8000, 8000)}


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"serveConfigV2": config("high")}, "http_options.port must be a whole number"),
        ({"serveConfigV2": config(70000)}, "http_options.port must be a whole number"),
        ({"serveConfigV2": config(http_options=[])}, "http_options must be a mapping"),
        ({"serveConfigV2": config(8080)}, "set metrics-export-port"),
        ({"serveConfigV2": config(9000, grpc_options=GRPC)}, "grpc_options.port are both 9000"),
        (
            {"serveConfigV2": config(9000), "rayClusterConfig": cluster_spec(group(template=declaring(serve=8000)))},
            "workerGroupSpecs[0].template.spec.containers[0].ports[0].containerPort: is 8000, but http_options.port",
        ),
        (
            {"serveConfigV2": config(9000), "serveService": own_ports({"port": 80, "targetPort": 8000})},
            "spec.serveService.spec.ports[0].targetPort: is 8000, but http_options.port",
        ),
        (
            {"rayClusterConfig": cluster_spec(headGroupSpec=head(template=declaring(dashboard=8300)))},
            "is 8300, but Ray's dashboard listens on 8265",
        ),
    ],
)
def test_ports_that_cannot_work_are_refused_by_their_field(world, fields, complaint):
    shop = world.apply(service(**fields))
    assert complaint in shop.condition("Stalled")["message"]
    assert world.all(RAY_CLUSTER) == []


def test_without_upgrades_the_service_stays_with_the_port_that_serve_has_and_says_so(world):
    shop = serving(world, service(upgradeStrategy={"type": "None"}))
    shop.patch(serveConfigV2=config(9000))
    world.run(5)
    assert offered(world) == {"serve": (8000, 8000)}
    assert "Port 9000 needs a new cluster" in shop.condition("UpToDate")["message"]
    world.delete(world.head)
    world.run(10)
    assert (offered(world)["serve"], shop.status["numServeEndpoints"]) == ((8000, 9000), 1)


def test_a_cluster_without_our_notes_keeps_its_pods_and_the_port_that_ray_reports(world):
    shop = serving(world, service(upgradeStrategy={"type": "None"}))
    shop.patch(serveConfigV2=config(9000))
    world.run(5)
    pods = names(world.all(POD))

    def forget(cluster):
        for key in (labels.SERVE_PORTS, labels.SERVE_OPTIONS):
            del cluster["metadata"]["annotations"][key]

    world.store.edit(world.one(RAY_CLUSTER), forget)
    shop.patch(upgradeStrategy=None)
    world.run(10)
    assert (names(world.all(POD)), offered(world)) == (pods, {"serve": (8000, 8000)})


def test_the_route_leads_to_serves_port(world):
    manifest = incremental()
    manifest["spec"]["serveConfigV2"] = config(9000)
    shop = serving(world, manifest)
    (backend,) = world.one(HTTP_ROUTE)["spec"]["rules"][0]["backendRefs"]
    assert (backend["port"], offered(world, f"{side(shop)}-serve-svc")) == (9000, {"serve": (9000, 9000)})


def test_the_head_service_and_the_network_policy_follow_ray_start_params():
    world = World(featureGates="RayClusterNetworkPolicy=true")
    moved = {"dashboard-port": "8300", "port": "6400", "metrics-export-port": "9090", "ray-client-server-port": "10100"}
    spec = cluster_spec(headGroupSpec=head(rayStartParams=moved, serviceType="NodePort"), networkPolicy={})
    serving(world, service(serveConfigV2=config(8080), rayClusterConfig=spec))
    ports = {name: port for name, (port, _) in offered(world, "shop-head-svc").items()}
    assert ports == {"client": 10100, "dashboard": 8300, "gcs-server": 6400, "metrics": 9090, "serve": 8080}
    assert world.one(NETWORK_POLICY)["spec"]["ingress"][1]["ports"] == [{"protocol": "TCP", "port": 8300}]
