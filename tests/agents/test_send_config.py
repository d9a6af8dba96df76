"""The real command of the Job that sends a Serve config, against a stand-in for Ray's dashboard."""

import json

import pytest

from metaray.kube.kinds import GATEWAY, HTTP_ROUTE, JOB
from tests.agents import child_job
from tests.manifests import cluster_spec, group, serve_config, service
from tests.world import World

SHOP = {"name": "shop", "import_path": "shop:app", "args": {"price": 1}}


class Serve:
    """Fails the first GETs and PUTs with the given answers. None is a connection that breaks."""

    def __init__(self, config=None, failed_gets=(), failed_puts=()):
        self.config, self.puts = config or {}, []
        self.failures = {"GET": list(failed_gets), "PUT": list(failed_puts)}

    def __call__(self, request):
        if request.path != "/api/serve/applications/":
            return 400, b"no such route"
        if request.command == "PUT":
            self.puts.append(json.loads(request.body))
        if self.failures[request.command]:
            return self.failures[request.command].pop(0)
        if request.command == "PUT":
            self.config = self.puts[-1]
            return 200, b""
        applications = {app["name"]: {"deployed_app_config": app} for app in self.config.get("applications", [])}
        return 200, {
            "applications": applications | {"from-python": {"deployed_app_config": None}},
            "applied_config_id": self.config.get("config_id"),
            "target_capacity": self.config.get("target_capacity"),
        }


def create(world, **fields):
    world.node.runs_helpers = False
    shop = world.apply(service(**fields))
    world.run(2)
    return shop, world.one(JOB)


def test_it_sends_the_config_that_the_hooks_wait_for_and_a_second_pod_sends_nothing(world, tmp_path):
    (shop, sender), serve = create(world), Serve()
    assert [child_job.run(sender, serve, tmp_path).code for _ in range(2)] == [0, 0]
    assert [config["applications"] for config in serve.puts] == [[SHOP]]
    world.node.ray(world.head["metadata"]["labels"]["ray.io/cluster"]).serve = serve.config
    world.node.end_helper(sender)
    world.run(10)
    assert (shop.condition("ServeConfigApplied")["status"], world.all(JOB)) == ("True", [])


def test_it_replaces_another_config_and_text_arrives_as_typed(world, tmp_path):
    application = SHOP | {"args": {"text": "$(PATH) $$ $HOME `id` 'é' \"\\\n"}}
    serve = Serve({"applications": [SHOP], "config_id": "earlier"})
    _, sender = create(world, serveConfigV2=json.dumps({"applications": [application]}))
    assert child_job.run(sender, serve, tmp_path).code == 0
    assert [config["applications"] for config in serve.puts] == [[application]]


@pytest.mark.parametrize(
    ("family", "written", "sent"),
    [
        ("IPv4", None, None),
        ("IPv6", None, {"host": "::"}),
        ("IPv6", {"host": "0.0.0.0", "request_timeout_s": 5}, {"host": "::", "request_timeout_s": 5}),
        ("IPv6", {"host": "::1"}, {"host": "::1"}),
    ],
)
def test_serve_listens_on_the_family_of_its_service(tmp_path, family, written, sent):
    config = {"applications": [SHOP]} | ({"http_options": written} if written else {})
    (_, sender), serve = create(World(ipFamily=family), serveConfigV2=json.dumps(config)), Serve()
    assert child_job.run(sender, serve, tmp_path).code == 0
    assert [config.get("http_options") for config in serve.puts] == [sent]


def test_it_waits_for_the_dashboard_and_tries_again_after_a_failure(world, tmp_path):
    serve = Serve(failed_gets=[None, (503, b"starting")], failed_puts=[(500, b"trouble")])
    ending = child_job.run(create(world)[1], serve, tmp_path)
    assert (ending.code, len(serve.puts), serve.config["applications"]) == (0, 2, [SHOP])


@pytest.mark.parametrize("code", [400, 501])
def test_a_refusal_ends_it_and_rays_words_reach_the_status(world, tmp_path, code):
    (shop, sender), serve = create(world), Serve(failed_puts=[(code, b"no such option" + b"!" * 9000)])
    ending = child_job.run(sender, serve, tmp_path)
    assert (ending.code, len(serve.puts), "no such option" in ending.output) == (1, 1, True)
    assert len(json.dumps(ending.termination_message)) < 4096
    world.node.end_helper(sender, "Failed", ending.termination_message)
    world.run(2)
    assert "no such option" in shop.condition("ServeConfigApplied")["message"]


def test_a_lasting_error_reaches_the_status_and_is_tried_again(world, tmp_path):
    (shop, sender), serve = create(world), Serve(failed_puts=[None, (500, b"the controller is dead")])
    impatient = json.dumps(sender).replace("ERROR_SECONDS = 120", "ERROR_SECONDS = 0")
    ending = child_job.run(json.loads(impatient), serve, tmp_path)
    assert (ending.code, len(serve.puts)) == (1, 2)
    world.run(120)
    world.node.end_helper(sender, "Failed", ending.termination_message)
    world.run(60)
    applied = shop.condition("ServeConfigApplied")
    assert (applied["reason"], "500: the controller is dead" in applied["message"]) == ("SenderFailed", True)
    world.run(120)
    assert world.one(JOB)["metadata"]["uid"] != sender["metadata"]["uid"]


def test_in_an_incremental_upgrade_the_old_cluster_keeps_its_applications_and_loses_capacity(world, tmp_path):
    options = {"gatewayClassName": "mesh", "maxSurgePercent": 50, "stepSizePercent": 50, "intervalSeconds": 1}
    strategy = {"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": options}
    spec = cluster_spec(group(), enableInTreeAutoscaling=True)
    shop = world.apply(service(rayClusterConfig=spec, upgradeStrategy=strategy))
    world.run(5)
    old = shop.status["activeServiceStatus"]["rayClusterName"]
    before = world.node.ray(old).serve
    true = [{"type": name, "status": "True"} for name in ("Accepted", "Programmed", "ResolvedRefs")]
    world.node.set_status(world.one(GATEWAY), conditions=true)
    world.node.set_status(world.one(HTTP_ROUTE), parents=[{"conditions": true}])
    senders = []
    world.after_each_step = lambda: senders.extend(job for job in world.all(JOB) if old in json.dumps(job["spec"]))
    shop.patch(rayClusterConfig={"headGroupSpec": {"rayStartParams": {"num-cpus": "1"}}}, serveConfigV2=serve_config(2))
    world.run(30)

    serve = Serve(before)
    assert [child_job.run(senders[0], serve, tmp_path).code for _ in range(2)] == [0, 0]
    assert serve.puts == [before | {"applications": [SHOP], "target_capacity": 50}]
