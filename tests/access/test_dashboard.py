"""`metaray dashboard`: the real relay and the real program for the pod, before a server that checks as Ray does."""

import asyncio
import os
import signal
import socket
import threading
from contextlib import ExitStack
from functools import partial

import aiohttp
import httpx
import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from metaray.access import dashboard, head, tunnel
from metaray.clients.blocking import in_loop
from metaray.clients.connection import connect
from metaray.clients.kubectl import Kubectl
from metaray.clients.kubernetes import Kubernetes
from metaray.kube.kinds import RAY_CLUSTER
from metaray.protocol.pod import Pod
from tests import manifests

TOKEN = "rays-own-token"


class Ray:
    def __init__(self):
        self.token, self.requests, self.go_on = TOKEN, [], asyncio.Event()

    async def answer(self, request):
        self.requests.append(request)
        given = request.headers.getall("Authorization", [])
        if given != ([f"Bearer {self.token}"] if self.token else []):
            return web.Response(status=403 if given and self.token else 401)
        if request.path == "/tail":
            return await self._tail(request)
        if request.path == "/follow":
            response = web.StreamResponse()
            await response.prepare(request)
            await response.write(b"first\n")
            await self.go_on.wait()
            return response
        if request.path == "/moved":
            raise web.HTTPFound("/elsewhere")
        body = b"%s %s %s" % (request.method.encode(), request.raw_path.encode(), await request.read())
        return web.Response(body=body, headers={"Set-Cookie": f"ray-authentication-token={self.token}"})

    async def _tail(self, request):
        stream = web.WebSocketResponse()
        await stream.prepare(request)
        async for message in stream:
            if message.data == "end":
                break
            await stream.send_str(message.data.upper())
        await stream.close()
        return stream


@pytest.fixture
def run():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield in_loop(loop)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def cluster_with_a_dashboard_at(port):
    return manifests.cluster(headGroupSpec=manifests.head(rayStartParams={"dashboard-port": str(port)}))


@pytest.fixture
def ray(run, world, kubectl):
    fake, app = Ray(), web.Application(client_max_size=2**24)
    app.router.add_route("*", "/{path:.*}", fake.answer)
    server = TestServer(app)
    run(server.start_server())
    fake.cluster = world.apply(cluster_with_a_dashboard_at(server.port))
    kubectl.set_variables(RAY_AUTH_TOKEN=TOKEN)
    yield fake
    run(server.close())


@pytest.fixture
def start(run, api, ray, kubectl):
    """Gives a client at the printed address. Its `news` are what the command has said."""
    reader = Kubernetes(connect(api.kubeconfig))

    def started():
        news = []
        find = partial(head.find, reader, RAY_CLUSTER, "team", "demo")
        server = dashboard.serving(find, Kubectl(), 0, news.append)
        address = run(server.__aenter__())
        stack.callback(lambda: run(server.__aexit__(None, None, None)))
        client = stack.enter_context(httpx.Client(base_url=address, trust_env=False, timeout=20))
        client.news = news
        return client

    with ExitStack() as stack:
        yield started
    run(reader.close())
    assert [pid for pid in kubectl.calls if psutil.pid_exists(pid)] == []


def drop_the_connections(kubectl):
    for pid in filter(psutil.pid_exists, kubectl.calls):
        os.kill(pid, signal.SIGKILL)


def test_requests_arrive_as_sent_and_signed_in_over_one_kubectl(start, kubectl):
    browser, package = start(), os.urandom(3 * 2**20)
    assert browser.get("api/jobs/a%2Fb?x=%20&x=2").text == "GET /api/jobs/a%2Fb?x=%20&x=2 "
    assert browser.put("api/packages/a.zip", content=package).content == b"PUT /api/packages/a.zip " + package
    assert browser.post("api/jobs/", content=iter([b"in ", b"chunks"])).text == "POST /api/jobs/ in chunks"
    assert (browser.head("").status_code, browser.get("").text) == (200, "GET / ")
    assert browser.get("moved").headers["Location"] == f"{browser.base_url.path}elsewhere"
    assert browser.get(str(browser.base_url).rstrip("/"), follow_redirects=True).text == "GET / "
    assert (browser.base_url.host, len(kubectl.calls)) == ("127.0.0.1", 1)


def test_no_secret_of_one_side_reaches_the_other(start, ray, kubectl):
    browser = start()
    own = {"Cookie": "metaray-console-8266=a", "Referer": str(browser.base_url), "X-Ray-Authorization": "Bearer a"}
    marks = {"User-Agent": "Mozilla/5.0", "Sec-Fetch-Mode": "cors"}  # by which Ray refuses a browser's writes
    page = browser.post("api/authenticate", headers={**own, **marks, "Authorization": "Bearer another"})
    assert (page.status_code, page.headers["Referrer-Policy"]) == (200, "same-origin")
    arrived = ray.requests[-1].headers
    assert ([name for name in own if name in arrived], {name: arrived[name] for name in marks}) == ([], marks)
    assert TOKEN not in f"{page.headers.raw} {browser.base_url} {browser.news} {kubectl.calls}"
    assert browser.base_url.path.strip("/") not in f"{arrived} {kubectl.calls}"


def test_without_the_address_or_from_another_site_nothing_reaches_ray(start, ray):
    browser = start()
    origin, secret = f"http://127.0.0.1:{browser.base_url.port}", browser.base_url.path.strip("/")
    ray.requests.clear()
    for path in ("/", "/api/jobs/", f"/{secret[:-1]}/", f"/{secret}a/", "/é/", f"//{secret}/", f"/?token={secret}"):
        refusal = browser.get(origin + path)
        assert (refusal.status_code, secret in f"{refusal.text} {refusal.headers}") == (403, False)
    for headers in ({"Host": "example.com"}, {"Host": ""}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
        assert browser.post("api/jobs/", headers=headers).status_code == 403
    assert ray.requests == []
    for headers in ({"Origin": origin}, {"Host": "localhost:9000", "Origin": "http://localhost:9000"}):
        assert browser.post("api/jobs/", headers=headers).status_code == 200
    assert start().base_url.path != browser.base_url.path


def test_a_ray_without_auth_is_sent_no_token(start, ray):
    ray.token = ""
    assert start().get("api/jobs/").status_code == 200


def test_a_token_in_a_file_may_be_rotated(start, ray, kubectl, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    kubectl.set_variables(RAY_AUTH_TOKEN_PATH=tmp_path / "token")
    browser = start()
    ray.token = "the-next"
    (tmp_path / "token").write_text("the-next\n")
    assert browser.get("api/jobs/").status_code == 200


def test_it_lasts_through_a_dropped_connection_and_a_replaced_head(start, world, api, ray, kubectl):
    browser, first = start(), world.head["metadata"]["name"]
    drop_the_connections(kubectl)
    assert browser.get("").status_code == 200
    with api.lock:
        ray.cluster.patch(suspend=True)
    drop_the_connections(kubectl)
    for _ in range(2):
        page = browser.get("")
        assert (page.status_code, "suspended" in page.text, page.headers["Refresh"]) == (503, True, "3")
    ray.token = "the-new-heads"
    kubectl.set_variables(RAY_AUTH_TOKEN=ray.token)
    with api.lock:
        ray.cluster.patch(suspend=False)
    assert browser.get("").status_code == 200
    before, trouble, after = browser.news
    assert (first in before, "has no head now" in trouble, world.head["metadata"]["name"] in after) == (True,) * 3


def test_it_leaves_a_former_head_that_still_answers(start, world, api, kubectl, monkeypatch):
    monkeypatch.setattr(dashboard, "_HEAD_SECONDS", -1)
    browser = start()
    with api.lock:
        world.delete(world.head)
    assert browser.get("").status_code == 200
    assert [world.head["metadata"]["name"] in call for call in kubectl.calls.values()].count(True) == 1


def test_an_answer_streams_and_one_that_is_cut_does_not_look_whole(start, run, ray, kubectl):
    async def release():
        ray.go_on.set()

    with start().stream("GET", "follow") as answer:
        lines = answer.iter_lines()
        assert next(lines) == "first"
        drop_the_connections(kubectl)
        with pytest.raises(httpx.RemoteProtocolError):
            next(lines)
    run(release())


@pytest.mark.parametrize(("is_cut", "code"), [(False, 1000), (True, 1011)])
def test_a_websocket_is_signed_in_and_says_how_it_ended(start, run, kubectl, is_cut, code):
    async def talk(address):
        async with aiohttp.ClientSession() as session, session.ws_connect(address) as stream:
            await stream.send_str("a line")
            answer = await stream.receive_str()
            if is_cut:
                drop_the_connections(kubectl)
            else:
                await stream.send_str("end")
            return answer, (await stream.receive()).data

    assert run(talk(f"{start().base_url}tail")) == ("A LINE", code)


def test_no_address_is_printed_that_would_not_work(ray, kubectl, metaray):
    ray.token = "another"
    refused = metaray("dashboard", "cluster/demo")
    kubectl.refuse('cannot create resource "pods/exec"')
    forbidden = metaray("dashboard", "cluster/demo")
    for done, words in ((refused, "Ray refuses the token"), (forbidden, 'cannot create resource "pods/exec"')):
        assert (done.exit_code, done.stdout, words in done.stderr) == (1, "", True)


def test_a_head_without_a_dashboard_and_a_port_in_use_are_named(world, kubectl, metaray):
    with socket.socket() as silent, socket.create_server(("127.0.0.1", 0)) as taken:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        world.apply(cluster_with_a_dashboard_at(port))
        assert f"nothing answers at 127.0.0.1:{port}" in metaray("dashboard", "cluster/demo").stderr
        in_use = metaray("dashboard", "cluster/demo", f"--port={taken.getsockname()[1]}")
        assert "--port: cannot listen on" in in_use.stderr


@pytest.mark.parametrize(
    ("container", "address"),
    [
        ({"args": ["ray start --head --dashboard-host=0.0.0.0"]}, ("127.0.0.1", "8265")),
        ({"command": ["ray", "start", "--dashboard-port", "9000"]}, ("127.0.0.1", "9000")),
        ({"args": ["ray start --dashboard-host=$POD_IP --dashboard-port='9000'"]}, ("10.0.0.7", "9000")),
        ({"args": ["ray start --dashboard-host= --dashboard-port=9000"]}, ("127.0.0.1", "9000")),
        ({"args": ["ray start --dashboard-host=::"]}, ("::1", "8265")),
        (
            {"args": ["ray start --dashboard-port=$PORT"], "ports": [{"name": "dashboard", "containerPort": 9001}]},
            ("127.0.0.1", "9001"),
        ),
        (
            {"args": ["start.sh"], "env": [{"name": "KUBERAY_GEN_RAY_START_CMD", "value": "--dashboard-port=9002"}]},
            ("127.0.0.1", "9002"),
        ),
    ],
)
def test_the_dashboard_is_looked_for_where_the_live_pod_has_it(container, address):
    pod = Pod.model_validate({"metadata": {"name": "head"}, "status": {"podIP": "10.0.0.7"}})
    assert tunnel._address(head.Head("demo", pod, container)) == address
