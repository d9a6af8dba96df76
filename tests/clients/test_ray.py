"""Ray's dashboard through the API server's proxy, which lets a server of the test's own stand for it."""

import asyncio
import gc
import threading
import tracemalloc

import pytest

from metaray.clients import timeouts
from metaray.clients.connection import connect
from metaray.clients.live import Live
from metaray.reconcile.facts import AskRay, RayReply
from metaray.settings import Settings
from tests.servers import serving, write_kubeconfig

QUESTION = AskRay("team", "demo-head-svc", 8265, "api/jobs/a", "secret")


def ask(tmp_path, respond, question=QUESTION):
    async def once(kubeconfig):
        live = Live(connect(kubeconfig), Settings(use_kubernetes_proxy=True))
        try:
            return await live.answer(question)
        finally:
            await live.close()

    with serving(respond) as address:
        return asyncio.run(once(write_kubeconfig(tmp_path / "kubeconfig", address)))


def test_the_token_goes_in_the_header_that_the_proxy_passes_on(tmp_path):
    reply = ask(
        tmp_path, lambda request: (200, {"path": request.path, "token": request.headers["X-Ray-Authorization"]})
    )
    assert reply.body == {
        "path": "/api/v1/namespaces/team/services/demo-head-svc:8265/proxy/api/jobs/a",
        "token": "Bearer secret",
    }
    assert "secret" not in repr(QUESTION)


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ((404, b"no such job"), RayReply(404)),
        ((404, {"kind": "Status"}), RayReply(503)),
        ((200, b"<html>"), RayReply(error="its answer is not a JSON object")),
        ((200, b"[" * 10_000), RayReply(error="its answer is not a JSON object")),
        ((200, b" " * 9 * 2**20), RayReply(error="its answer is over 8 MiB")),
    ],
    ids=["unknown job", "no service", "garbage", "nesting", "flood"],
)
def test_whatever_ray_answers_is_a_reply(tmp_path, answer, reply):
    assert ask(tmp_path, lambda _: answer) == reply


@pytest.mark.parametrize(("mebibytes", "then_hangs"), [(9, False), (7, True)])
def test_what_was_read_of_a_bad_answer_is_freed_without_the_collector(tmp_path, monkeypatch, mebibytes, then_hangs):
    flood, released = b"HTTP/1.0 200 OK\r\n\r\n" + b" " * mebibytes * 2**20, threading.Event()

    def respond(request):
        request.wfile.write(flood)
        released.wait(30)

    monkeypatch.setattr(timeouts, "FULL_SECONDS", 0.3 if then_hangs else 30)
    gc.disable()
    tracemalloc.start()
    try:
        assert ask(tmp_path, respond).error
        assert tracemalloc.get_traced_memory()[0] < 3 * 2**20
    finally:
        tracemalloc.stop()
        gc.enable()
        released.set()


def test_a_ray_that_hangs_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(timeouts, "FULL_SECONDS", 0.05)
    released = threading.Event()
    assert "did not answer" in ask(tmp_path, lambda _: released.wait(30) and None).error
    released.set()


@pytest.mark.parametrize(
    "question", [AskRay("team", "a/b", 1, ""), AskRay("team", "a", 0, ""), AskRay("team", "a", 1, "", "x\r\ny")]
)
def test_nothing_is_sent_with_a_bad_address_or_token(tmp_path, question):
    requests = []
    assert (ask(tmp_path, requests.append, question).code, requests) == (0, [])
