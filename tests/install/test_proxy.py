"""The chart's nginx, between this test and stand-ins for the API server and the hooks."""

import base64
import json
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import httpx
import pytest

from metaray.kube import kinds
from tests.certificates import make_certificate, make_intermediate, server_context
from tests.e2e.kube import until
from tests.servers import needs_ipv6, serving
from tools import dev, dev_proxy

pytestmark = pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not on PATH")
OURS = "labelSelector=controller-uid,!batch.kubernetes.io/controller-uid,!metaray.io/archived"
ACCEPTED = (201, {"apiVersion": "v1", "kind": "Event"})


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def echo(request):
    code = 404 if "httproutes" in request.path else int(request.headers.get("X-Answer", 200))
    return code, {"path": request.path, "token": request.headers["Authorization"], "bytes": len(request.body)}


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def started(api_name="DNS:kubernetes.default.svc", issuer=None, api_server=echo, host="127.0.0.1", **variables):
            certificate, key = make_certificate(tmp_path, api_name, "api", issuer)
            ca = issuer[0] if issuer else certificate
            servers = stack.enter_context(ExitStack())
            api = servers.enter_context(serving(api_server, host, tls=server_context(certificate, key)))
            hooks = servers.enter_context(serving(echo))
            cluster = {"server": f"https://{api}", "certificate-authority-data": base64.b64encode(ca.read_bytes())}
            kubeconfig = {"clusters": [{"cluster": cluster}], "users": [{"user": {}}]}
            ports = {"API_PORT": free_port(), "HOOKS_PORT": free_port()}
            command = dev_proxy.prepare(tmp_path, kubeconfig, hooks.partition(":")[2], **ports, **variables)
            log = stack.enter_context((tmp_path / "nginx.log").open("a"))
            nginx = stack.enter_context(subprocess.Popen(command, stderr=log))
            stack.callback(nginx.terminate)
            dev.wait_until_listening(nginx, ports["API_PORT"])
            tls = ssl.create_default_context(cafile=tmp_path / "loopback.crt")
            tls.load_cert_chain(tmp_path / "loopback.crt", tmp_path / "loopback.key")
            return SimpleNamespace(
                api=stack.enter_context(
                    httpx.Client(base_url=f"https://127.0.0.1:{ports['API_PORT']}", verify=tls, trust_env=False)
                ),
                hooks=stack.enter_context(
                    httpx.Client(base_url=f"http://127.0.0.1:{ports['HOOKS_PORT']}", trust_env=False)
                ),
                stop_servers=servers.close,
            )

        yield started


@pytest.mark.parametrize(("namespace", "scope"), [("", ""), ("team", "/namespaces/team")])
def test_the_caches_get_only_what_is_ours(start, namespace, scope):
    api = start(WATCH_NAMESPACE=namespace).api
    expected = {
        "/api/v1/pods?watch=true": f"/api/v1{scope}/pods?{OURS}&timeoutSeconds=55&watch=true",
        "/api/v1/secrets?limit=500": f"/api/v1{scope}/secrets?{OURS}&limit=500",
        "/apis/batch/v1/jobs?limit=500": f"/apis/batch/v1{scope}/jobs?{OURS}&limit=500",
        "/apis/ray.io/v1/rayjobs?continue=a%2Bb": f"/apis/ray.io/v1{scope}/rayjobs?continue=a%2Bb",
        "/api/v1/namespaces?a=1": f"/api/v1/namespaces?fieldSelector=metadata.name%3D{namespace or 'default'}&a=1",
    }
    untouched = ("/api/v1/namespaces/a/pods/b", "/apis/metaray.io/v1/janitors?limit=5", "/api/v1/namespaces/a/pods")
    expected |= {path: path for path in untouched}
    assert {path: api.get(path).json()["path"] for path in expected} == expected
    assert (
        api.post("/api/v1/namespaces/a/pods", headers={"Authorization": "Bearer own"}).json()["token"] == "Bearer own"
    )


def test_the_cache_gets_no_crd_but_the_outline_of_the_parents(start):
    api, path = start().api, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    listed = api.get(f"{path}?limit=500")
    versions = {crd["metadata"]["name"]: crd["spec"]["versions"] for crd in listed.json()["items"]}
    assert (listed.headers["Content-Type"], len(versions)) == ("application/json", 6)
    assert versions["rayjobs.ray.io"] == [{"name": "v1", "subresources": {"status": {}}}]
    assert api.get(f"{path}?sendInitialEvents=true&watch=true").status_code == 400
    watched = api.get(f"{path}?watch=true").json()["path"]
    assert watched == f"{path}?fieldSelector=metadata.name%3D-&timeoutSeconds=55&watch=true"


def test_every_watch_ends_before_its_silence_is_taken_for_a_dead_connection(start):
    api = start().api
    for path in (
        "/api/v1/namespaces",
        "/apis/batch/v1/jobs",
        "/apis/ray.io/v1/rayjobs",
        "/apis/metaray.io/v1/janitors",
    ):
        sent = httpx.URL(api.get(f"{path}?timeoutSeconds=421&watch=true").json()["path"])
        assert (sent.path, sent.params.get_list("timeoutSeconds")[0], sent.params["watch"]) == (path, "55", "true")


def test_a_watch_that_begins_with_every_object_has_more_time(start):
    api, first = start(WATCH_NAMESPACE="team").api, "sendInitialEvents=true&timeoutSeconds=421&watch=true"
    assert [api.get(f"{path}?{first}").json()["path"] for path in ("/api/v1/pods", "/apis/ray.io/v1/rayjobs")] == [
        f"/api/v1/namespaces/team/pods?{OURS}&timeoutSeconds=180&{first}",
        f"/apis/ray.io/v1/namespaces/team/rayjobs?timeoutSeconds=180&{first}",
    ]
    assert api.get(f"/apis/gateway.networking.k8s.io/v1/httproutes?{first}").status_code == 404


def test_a_ca_may_be_an_intermediate_among_others(start, tmp_path):
    issuer, bundle = make_intermediate(tmp_path), tmp_path / "bundle.crt"
    other, _ = make_certificate(tmp_path, "DNS:other.test", "other")
    bundle.write_bytes((other.read_bytes() + issuer[0].read_bytes()).replace(b"\n", b"\r\n").strip())
    with serving(echo, tls=server_context(*make_certificate(tmp_path, "DNS:localhost", "hooks", issuer))) as address:
        proxy = start(issuer=issuer, HOOKS=address.replace("127.0.0.1", "localhost"), HOOKS_CA=bundle)
        assert (proxy.api.get("/api/v1/pods").status_code, proxy.hooks.post("/").status_code) == (200, 200)


@needs_ipv6
def test_both_servers_may_have_ipv6_addresses(start):
    """The API server's comes without brackets, as in KUBERNETES_SERVICE_HOST."""
    with serving(echo, "::1") as hooks:
        proxy = start(api_server=lambda request: (200, request.headers["Host"]), host="::1", HOOKS=hooks)
        assert re.fullmatch(r"\[::1\]:\d+", proxy.api.get("/api/v1/pods").json())
        assert proxy.hooks.post("/").status_code == 200


def test_a_kind_whose_crd_is_gone_is_still_discovered_and_has_no_objects(start):
    api = start().api
    found = {
        f"{resource['responseKind']['kind']}.{group['metadata']['name']}/{version['version']}".replace("./", ".")
        for path in ("/api", "/apis")
        for group in api.get(path).json()["items"]
        for version in group["versions"]
        for resource in version["resources"]
    }
    assert {*kinds.BY_KEY, *(kind.key for kind in kinds.CHILDREN)} <= found
    assert "as=APIGroupDiscoveryList" in api.get("/apis").headers["Content-Type"]
    routes = "/apis/gateway.networking.k8s.io/v1/httproutes"
    assert (api.get(routes).json()["items"], api.get(f"{routes}?watch=true").status_code) == ([], 404)


def test_the_api_servers_own_errors_pass_unchanged(start):
    api = start().api
    for path, code in (("/api/v1/pods", 410), ("/api/v1/pods", 504), ("/api/v1/namespaces/a/pods/b", 404)):
        response = api.get(path, headers={"X-Answer": str(code)})
        assert (response.status_code, "path" in response.json()) == (code, True)


def test_an_api_server_with_another_name_gets_no_request(start):
    assert start(api_name="DNS:other.example.com").api.get("/api/v1/pods").status_code == 503


def test_only_the_holder_of_the_loopback_key_is_served_and_only_on_loopback(start, tmp_path):
    url = start().api.base_url
    stranger = ssl.create_default_context(cafile=tmp_path / "loopback.crt")
    assert httpx.get(url.join("/api/v1/pods"), verify=stranger, trust_env=False).status_code == 400
    lines = [line.split() for path in tmp_path.glob("*.conf") for line in path.read_text().splitlines()]
    assert [words[1].partition(":")[0] for words in lines if words[:1] == ["listen"]] == ["127.0.0.1"] * 2


def test_an_outage_asks_for_a_short_wait_instead_of_being_an_error(start):
    proxy, large = start(), b" " * 2**24
    assert proxy.hooks.post("/raycluster/sync", content=large).json()["bytes"] == len(large)
    codes = [proxy.hooks.post("/", headers={"X-Answer": code}).status_code for code in ("401", "503", "422", "500")]
    assert codes == [429, 429, 422, 500]
    proxy.stop_servers()
    answers = [proxy.hooks.post("/raycluster/sync", content=large), proxy.api.get("/api/v1/pods?watch=true")]
    assert [(answer.status_code, answer.headers["Retry-After"]) for answer in answers] == [(429, "5"), (503, "2")]


class SlowEvents:
    """An API server that answers the Events of the namespace `slow` only once it is released, with their `code`."""

    def __init__(self):
        self.released, self.held = threading.Event(), []

    def __call__(self, request):
        event = json.loads(request.body)
        if "/slow/" in request.path:
            self.held.append((event["name"], request.headers["Authorization"]))
            self.released.wait(60)
        return event["code"], event


def send_event(api, namespace, name, code=201):
    url, token = f"/api/v1/namespaces/{namespace}/events", {"Authorization": "Bearer own"}
    answer = api.post(url, json={"name": name, "code": code}, headers=token)
    return answer.status_code, answer.json()


def lost_events(directory):
    return re.findall(r"Gave up on an Event in namespace (\w+): status (\d+)", (directory / "nginx.log").read_text())


def test_a_slow_event_holds_no_worker_and_is_still_sent(start, tmp_path):
    server, codes = SlowEvents(), [201, 409, 403, *[201] * 5]
    api = start(api_server=server).api
    with ThreadPoolExecutor(8) as workers:
        assert list(workers.map(partial(send_event, api, "slow"), range(8), codes)) == [ACCEPTED] * 8
    assert send_event(api, "slow", "ninth") == ACCEPTED
    assert send_event(api, "other", "refused", 403) == (403, {"name": "refused", "code": 403})
    until(lambda: len(server.held) == 17, "the second tries", 20)
    assert Counter(server.held) == {(name, "Bearer own"): 2 for name in range(8)} | {("ninth", "Bearer own"): 1}

    for number in range(64 - 9):
        assert send_event(api, "slow", f"more-{number}") == ACCEPTED
    assert lost_events(tmp_path) == []
    assert send_event(api, "slow", "too-many") == ACCEPTED
    until(lambda: lost_events(tmp_path) == [("slow", "502")], "the Event beyond the limit", 20)
    assert send_event(api, "other", "taken") == (201, {"name": "taken", "code": 201})
    server.released.set()
    until(lambda: send_event(api, "slow", "after") != ACCEPTED, "the namespace's places", 20)
    until(lambda: ("slow", "403") in lost_events(tmp_path), "the refusal", 20)
    assert {code for _, code in lost_events(tmp_path)} == {"502", "403"}


def test_an_event_waits_for_an_api_server_that_is_away(start):
    proxy = start()
    proxy.stop_servers()
    answer = proxy.api.post("/api/v1/namespaces/a/events", json={})
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")


@pytest.mark.parametrize(("watched", "is_sent"), [("", True), ("default", True), ("team", False)])
def test_events_go_to_the_default_namespace_only_with_rights_there(start, watched, is_sent):
    api = start(WATCH_NAMESPACE=watched).api
    sent = ["path" in api.post(f"/api/v1/namespaces/{name}/events", json={}).json() for name in ("default", "team")]
    assert sent == [is_sent, True]


def test_a_renewed_token_and_ca_are_used_without_a_restart(start, tmp_path):
    token, ca = tmp_path / "token", tmp_path / "ca.crt"
    token.write_text("first\n")
    shutil.copy(make_certificate(tmp_path, "DNS:localhost", "old")[0], ca)
    new = make_certificate(tmp_path, "DNS:localhost", "new")
    with serving(echo, tls=server_context(*new)) as address:
        hooks = start(HOOKS=address.replace("127.0.0.1", "localhost"), HOOKS_CA=ca, HOOKS_TOKEN_FILE=token).hooks
        assert hooks.post("/").status_code == 429
        token.write_text("second\n")
        shutil.copy(new[0], ca)
        for _ in range(300):
            if (answer := hooks.post("/", headers={"Connection": "close"})).status_code == 200:
                break
            time.sleep(0.2)
        assert answer.json()["token"] == "Bearer second"
