"""What the console's pages say, and what it refuses."""

import re
import signal
import socket
import subprocess
import sys
from itertools import product
from pathlib import Path

import httpx
import pytest

from metaray.kube.kinds import SECRET
from tests.console.conftest import TOKEN
from tests.console.reading import listed, text_of
from tests.manifests import cluster, cluster_spec, cronjob, group, job, pool, pooled_job, service
from tests.world.endings import exits, is_evicted, traceback

FORBIDDEN = 403, {"message": "not for you"}


def test_the_list_begins_with_what_needs_attention_and_its_links_choose(world, console):
    world.apply(cluster())
    exits(world.apply(job("zebra", shutdownAfterJobFinishes=True)), 1, "KeyError\n")
    assert listed(console.get("/")) == ["team/rayjobs/zebra", "team/rayclusters/demo"]
    assert "Needs attention 1 zebra RayJob in team Failed AppError" in text_of(console.get("/"))
    for query in ("kind=RayCluster", "state=Ready&namespace=team", "search=DEM"):
        assert listed(console.get(f"/?{query}")) == ["team/rayclusters/demo"]
    assert "Nothing matches" in console.get("/?kind=RayService").text


def test_two_thousand_objects_come_in_pages_that_cost_kubernetes_no_request(world, api, console):
    model = world.apply(cluster()).object
    for number in range(1999):
        api.extra.append(
            {
                **model,
                "spec": {},
                "status": {},
                "metadata": {**model["metadata"], "name": f"c{number}", "uid": str(number)},
            }
        )
    pages = [listed(console.get(f"/?page={number}")) for number in range(1, 21)]
    assert ({len(page) for page in pages}, len({name for page in pages for name in page})) == ({100}, 2000)
    assert len(api.lists) == 5
    assert "and 1899 more on other pages" in text_of(console.get("/"))


def test_a_job_shows_its_attempts_to_scale_with_their_causes_and_the_log(world, api, console):
    run = world.apply(job(failurePolicy={"rules": [{"action": "Ignore", "onCauses": ["Disrupted"]}]}))
    world.run(90)
    is_evicted(world, world.head)
    world.run(29)
    exits(run, 1, traceback("KeyError: 'a'"))
    page = console.get("/team/rayjobs/job")
    first, second = (
        (float(x), float(w)) for x, w in re.findall(r'"running failed" x="(.*?)%" width="(.*?)%"', page.text)
    )
    assert first == pytest.approx((0, 75), abs=1)
    assert second == pytest.approx((75, 25), abs=1)
    assert "Attempt 1 Disrupted not counted" in text_of(page, "attempts")
    assert "line 1, in <module> KeyError: 'a'" in text_of(page, "log")
    assert "It has failed (AppError)" in text_of(page)
    assert "python train.py" in text_of(page, "command")
    assert f"Pod {world.head['metadata']['name']} Ready" in text_of(page, "tree")
    assert f"kubectl delete rayjob/job -n team --context=test --kubeconfig={api.kubeconfig}" in text_of(
        page, "commands"
    )
    assert "AppError" in text_of(page, "events")


def test_a_job_on_a_shared_cluster_shows_that_clusters_pods_while_it_uses_them(world, console):
    world.apply(cluster())
    run = world.apply(job(clusterSelector={"ray.io/cluster": "demo"}))
    assert "demo-head-" in text_of(console.get("/team/rayjobs/job"), "tree")
    exits(run, 1, "KeyError\n")
    page = console.get("/team/rayjobs/job")
    assert text_of(page, "tree").endswith("RayCluster demo used earlier")
    assert "It has failed (AppError)" in page.text


@pytest.mark.parametrize("frees_its_cluster", [True, False])
def test_suspension_is_suggested_only_where_it_leaves_the_job_valid(world, console, frees_its_cluster):
    world.apply(job(shutdownAfterJobFinishes=frees_its_cluster))
    assert ("Suspend it" in text_of(console.get("/team/rayjobs/job"), "commands")) == frees_its_cluster


def test_the_ways_into_a_head_are_shown_as_commands(world, console):
    for manifest in (cluster(), service(), pool(), pooled_job()):
        world.apply(manifest)
    for kind, name in (("raycluster", "demo"), ("rayservice", "shop"), ("rayjob", "job")):
        page = text_of(console.get(f"/team/{kind}s/{name}"))
        assert [page.count(f"metaray {verb} {kind}/{name} -n team") for verb in ("dashboard", "exec")] == [1, 1]


def test_a_pool_shows_its_spares_and_its_queue(world, console):
    small = world.apply(pool(maxClusters=1))
    assert "1 of 1 ready small-" in text_of(console.get("/team/rayclusterpools/small"), "spares")
    for name in "abc":
        world.apply(pooled_job(name))
        world.run(2)
    page = console.get("/team/rayclusterpools/small")
    assert f"a on {next(iter(small.status['holders']))}" in text_of(page, "in-use")
    assert re.findall(r"\d\. \w", text_of(page, "queue")) == ["1. b", "2. c"]


def test_a_service_shows_its_applications_and_its_upgrade(world, console):
    shop = world.apply(service())
    world.run(10)
    assert "Application shop RUNNING" in text_of(console.get("/team/rayservices/shop"), "active")
    world.node.starts_pods = False
    shop.patch(rayClusterConfig=cluster_spec(rayVersion="2.60.0"))
    page = console.get("/team/rayservices/shop")
    assert "Application shop RUNNING" in text_of(page, "active")
    assert text_of(page, "verdict").endswith("Version 1 serves meanwhile.")
    assert f"Upgrade under way On {shop.status['pendingServiceStatus']['rayClusterName']}" in text_of(page, "pending")


def test_a_cron_job_shows_its_latest_run_first_and_a_cluster_its_groups(world, console):
    cron = world.apply(cronjob())
    world.apply(cluster(group(12)))
    world.run(1250)
    runs = sorted((f"team/rayjobs/{active['name']}" for active in cron.status["active"]), reverse=True)
    assert (listed(console.get("/team/raycronjobs/cron")), len(runs)) == (runs, 2)
    page = console.get("/team/rayclusters/demo")
    assert ("small 12 of 12" in text_of(page, "groups"), "and 3 more ready pods" in page.text) == (True, True)


def test_no_secret_is_read_and_no_variable_shown(world, api, console):
    world.apply(SECRET.new("code", data={"a": "aHVudGVyMg=="}))
    run = world.apply(
        job(runtimeEnvYAML="env_vars: {PASSWORD: hunter2}", workingDirFrom=[{"secret": {"name": "code"}}])
    )
    for path in ("/", "/team/rayjobs/job", f"/team/rayclusters/{run.status['rayClusterName']}"):
        page = console.get(path)
        assert (page.status_code, "hunter2" in page.text, "aHVudGVyMg" in page.text) == (200, False, False)
    assert console.get("/team/secrets/code").status_code == 404
    assert not [path for _, path in api.requests if path.endswith("/secrets/code")]


def test_an_invalid_object_has_a_page(world, console):
    for manifest in (
        job(submissionMode="x"),
        cronjob("never"),
        pool(spare=5, maxClusters=-1),
        service(serveConfigV2="{"),
    ):
        world.apply(manifest)
    pages = [console.get(f"/{path}") for path in listed(console.get("/")) if "rayclusters" not in path]
    assert [page.status_code for page in pages] == [200] * 4


@pytest.mark.parametrize(
    ("refusal", "path", "code", "words"),
    [
        (None, "/", 200, "No Ray objects yet"),
        (None, "/team/rayjobs/gone", 404, "has no RayJob named gone. It has been deleted"),
        (None, "/team/rayjobs/a%2F..%2Fb", 404, "has no RayJob"),
        (None, "/what", 404, "No such page"),
        (None, "/?page=two", 400, "page must be a number"),
        (None, "/?namespace=../a", 400, "namespace must be"),
        (FORBIDDEN, "/", 403, "You may not list Ray objects in the namespace team"),
        (FORBIDDEN, "/team/rayjobs/job", 403, "not for you"),
        ((401, {}), "/", 401, "Not logged in"),
        (lambda request: request.connection.shutdown(socket.SHUT_RDWR), "/", 502, "Kubernetes is unreachable"),
    ],
)
def test_what_cannot_be_shown_is_explained(api, console, refusal, path, code, words):
    api.refusal = refusal
    page = console.get(path)
    assert (page.status_code, words in text_of(page)) == (code, True)


def test_with_rights_in_one_namespace_it_shows_that_and_names_what_it_leaves_out(world, api, console):
    world.apply(cluster())
    for path in ("rayjobs", "rayclusters", "rayservices", "raycronjobs", "namespaces/team/rayjobs"):
        api.special[f"/apis/ray.io/v1/{path}"] = FORBIDDEN
    api.special |= dict.fromkeys(["/apis/metaray.io/v1/rayclusterpools", "/api/v1/namespaces/team/events"], FORBIDDEN)
    page = console.get("/")
    assert (listed(page), "You may not list rayjobs" in page.text) == (["team/rayclusters/demo"], True)
    assert "You may not list Events" in console.get("/team/rayclusters/demo").text


def test_what_may_not_be_listed_is_not_shown_as_absent(world, api, console):
    world.apply(cluster(group()))
    world.apply(cronjob())
    api.special |= dict.fromkeys(["/api/v1/namespaces/team/pods", "/apis/ray.io/v1/namespaces/team/rayjobs"], FORBIDDEN)
    of_cluster = text_of(console.get("/team/rayclusters/demo"))
    assert ("You may not list pods" in of_cluster, "0 of 0" in of_cluster) == (True, False)
    assert "small 1 pod wanted" in of_cluster
    runs = text_of(console.get("/team/raycronjobs/cron"), "runs")
    assert runs == "Recent runs You may not list rayjobs, so they are left out."


@pytest.mark.parametrize("path", ["/", "/-/static/console.js", "/team/rayjobs/job"])
def test_it_serves_only_get_and_only_under_its_own_names(console, path):
    for method in ("POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"):
        assert console.request(method, path).status_code == 405
    for host in ("example.com", "localhost.example.com:8266", "127.0.0.1.example.com", "example.com:80@localhost", ""):
        assert console.get(path, headers={"Host": host}).status_code == 403
    console.get("/", params={"token": TOKEN}, headers={"Host": "localhost:9000"})
    page = console.get(path, headers={"Host": "localhost:9000"})
    assert (page.status_code != 403, "default-src 'none'" in page.headers["Content-Security-Policy"]) == (True, True)


@pytest.mark.parametrize("wrong", [None, "", "the-toke", "the-tokens", "é"])
def test_without_the_token_nothing_is_read_or_shown(world, api, console, wrong):
    world.apply(job(entrypoint="python private.py"))
    console.cookies.clear()
    cookie = f"metaray-console-{console.base_url.port}={wrong}".encode()
    ways = ({"params": {"token": wrong}}, {"headers": {"Cookie": cookie}})
    for path, given in product(("/", "/team/rayjobs/job", "/team/rayjobs/absent", "/what", "/-/static"), ways):
        page = console.get(path, **({} if wrong is None else given))
        assert (page.status_code, "private" in page.text, "Set-Cookie" in page.headers) == (403, False, False)
    assert api.requests == []


def test_the_token_moves_into_a_cookie_and_is_in_no_page(world, console):
    world.apply(job())
    console.cookies.clear()
    entry = console.get("/", params={"kind": "RayJob", "token": TOKEN})
    assert (entry.status_code, entry.headers["Location"]) == (303, "/?kind=RayJob")
    assert {"HttpOnly", "SameSite=Lax"} <= set(entry.headers["Set-Cookie"].split("; "))
    for path in ("/?kind=RayJob", "/team/rayjobs/job"):
        page = console.get(path)
        assert (page.status_code, TOKEN in page.text) == (200, False)
    elsewhere = console.get(f"{str(console.base_url).rstrip('/')}//example.com/?token=old")
    assert elsewhere.headers["Location"] == "/example.com/"


def test_after_a_login_a_reload_shows_the_list_again(world, api, console):
    world.apply(cluster())
    api.refusal = 401, {}
    assert console.get("/").status_code == 401
    api.refusal = None
    assert listed(console.get("/")) == ["team/rayclusters/demo"]


def test_each_start_prints_an_address_with_a_new_token(api):
    addresses = []
    for _ in range(2):
        command = [Path(sys.executable).with_name("metaray"), "console", "--port=0", f"--kubeconfig={api.kubeconfig}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                addresses.append(httpx.URL(process.stdout.readline().split()[4]))
                assert httpx.get(addresses[-1], follow_redirects=True, trust_env=False).status_code == 200
            finally:
                process.send_signal(signal.SIGINT)
    first, second = (address.params["token"] for address in addresses)
    assert (len(first), first != second) == (48, True)


def test_a_port_in_use_is_named(console, metaray):
    assert "--port: cannot listen on" in metaray("console", f"--port={console.base_url.port}").stderr
