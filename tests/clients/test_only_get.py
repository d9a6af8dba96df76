"""The hooks never write: every kind of question goes through the real readers to servers that note its verb."""

import asyncio
import contextlib
import socket
import time
from typing import get_args

import pytest
from fastapi.testclient import TestClient

from metaray.clients.connection import connect
from metaray.clients.live import Live
from metaray.kube import kinds
from metaray.reconcile.facts import AskProxy, AskRay, Get, HasGroup, List, Query, ReadLog
from metaray.server.app import create_app
from metaray.settings import Settings
from tests.servers import serving, write_kubeconfig

codes = pytest.mark.parametrize("code", [200, 401, 404, 429, 500])


class Recorder:
    def __init__(self, code):
        self.code, self.verbs = code, []

    def __call__(self, request):
        self.verbs.append(request.command)
        if "slow" in request.path:
            time.sleep(0.1)  # after a slow list, a reader may take another way to the next
        has_next_page = "limit=" in request.path and "continue=next" not in request.path
        return self.code, {"items": [], "metadata": {"resourceVersion": "1", "continue": "next" * has_next_page}}


@pytest.fixture(autouse=True)
def every_name_is_the_loopback_address(monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **options: resolve("127.0.0.1", *rest, **options))


def questions(port):
    return [
        Get(kinds.POD, "team", "head"),
        List(kinds.EVENT, "team", fields="reason=SyncError"),
        List(kinds.POD, "team", "a=b", metadata_only=True),
        *[List(kinds.POD, "slow", "a=b")] * 2,
        AskRay("team", "demo-head-svc", port, "api/jobs/a"),
        AskRay("team", "demo-head-svc", port, "api/serve/applications/", "secret"),
        HasGroup("kueue.x-k8s.io"),
        ReadLog("team", "submitter", "ray", 100),
        AskProxy("team", "head", "127.0.0.1", port),
    ]


def test_every_kind_of_question_is_asked_here():
    assert {type(question) for question in questions(1)} == set(get_args(Query))


@codes
@pytest.mark.parametrize("through_api_server", [False, True])
def test_a_question_sends_only_get_whatever_the_answer(tmp_path, code, through_api_server):
    api_server, ray = Recorder(code), Recorder(code)

    async def ask_all(kubeconfig, port):
        live = Live(connect(kubeconfig), Settings(use_kubernetes_proxy=through_api_server))
        try:
            for question in questions(port):
                with contextlib.nullcontext() if code == 200 else contextlib.suppress(Exception):
                    await live.answer(question)
                is_direct = isinstance(question, AskRay | AskProxy) and not through_api_server
                asked, other = (ray, api_server) if is_direct else (api_server, ray)
                assert (set(asked.verbs), other.verbs) == ({"GET"}, []), question
                asked.verbs.clear()
        finally:
            await live.close()

    with serving(api_server) as api_address, serving(ray) as ray_address:
        kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", api_address)
        asyncio.run(ask_all(kubeconfig, int(ray_address.partition(":")[2])))
    assert api_server.verbs + ray.verbs == []


@codes
def test_a_scrape_sends_only_get(tmp_path, code):
    api_server = Recorder(code)
    with serving(api_server) as address:
        live = Live(connect(write_kubeconfig(tmp_path / "kubeconfig", address)), Settings())
        with TestClient(create_app(Settings(), live)) as client:
            assert client.get("/metrics").status_code == 200
    assert set(api_server.verbs) == {"GET"}
