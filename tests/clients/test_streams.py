"""Watches and logs, which may be silent, and may break."""

import asyncio
import json
import shutil
import threading
import time
from urllib.parse import parse_qsl, urlsplit

import pytest

from metaray.clients import informer, kubernetes
from metaray.clients.connection import connect
from metaray.clients.errors import Unreadable
from metaray.clients.informer import Informer
from metaray.clients.kubectl_connection import KubectlConnection
from metaray.clients.kubernetes import Kubernetes
from metaray.kube import kinds


@pytest.fixture(params=["direct", "kubectl"])
def read(request, clusters):
    """Runs `program(reader)` against a server."""
    kubectl = shutil.which("kubectl")
    if request.param == "kubectl" and not kubectl:
        pytest.skip("kubectl is not on PATH")

    async def run(kubeconfig, program):
        is_direct = request.param == "direct"
        reader = Kubernetes(connect(kubeconfig) if is_direct else KubectlConnection(kubectl, kubeconfig, None))
        try:
            async with asyncio.timeout(30):
                return await program(reader)
        finally:
            await reader.close()

    return lambda respond, program: asyncio.run(run(clusters.write(clusters.start(respond)), program))


def send(request, *steps, is_cut=False):
    """Each step is a chunk, or seconds of silence."""
    request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
    for step in steps:
        if isinstance(step, bytes):
            request.wfile.write(b"%x\r\n%s\r\n" % (len(step), step))
        else:
            time.sleep(step)
    if not is_cut:
        request.wfile.write(b"0\r\n\r\n")


async def all_lines(reader, path):
    lines = []
    try:
        async for line in reader.lines(path):
            lines.append(line)
    except Unreadable as error:
        lines.append(error.code)
    return lines


def test_a_last_line_needs_no_end_unless_the_stream_was_cut(read):
    async def both(reader):
        return [await all_lines(reader, path) for path in ("/api/whole", "/api/cut")]

    whole, cut = read(lambda request: send(request, b"a\nb", b"c", 0.2, is_cut="cut" in request.path), both)
    assert (whole, cut) == ([b"a\n", b"bc"], [b"a\n", 0])


def test_only_a_log_that_is_followed_may_be_silent_for_ever(read, monkeypatch):
    monkeypatch.setattr(kubernetes, "_STREAM_SILENCE_SECONDS", 0.1)

    async def both(reader):
        return [await all_lines(reader, f"/api/log?follow={follow}") for follow in ("true", "false")]

    assert read(lambda request: send(request, 0.6, b"late\n"), both) == [[b"late\n"], [0]]


class Watched:
    """A server whose watches behave as they are listed, and that is away once there is no more."""

    def __init__(self, *watches):
        self.watches, self.queries, self.is_away = list(watches), [], threading.Event()

    def __call__(self, request):
        if "rayjobs" not in request.path:
            return 404, {}
        self.queries.append(dict(parse_qsl(urlsplit(request.path).query)))
        if self.is_away.is_set():
            return None
        if "watch" not in self.queries[-1]:
            return 200, {"items": [], "metadata": {"resourceVersion": "1"}}
        if self.watches:
            return self.watches.pop(0)(request)
        self.is_away.set()
        return send(request, 5)


async def first_error(reader):
    changed = asyncio.Event()
    jobs = Informer(reader, kinds.RAY_JOB, "team", dict, changed)
    running = asyncio.create_task(jobs.run())
    while not jobs.error and await changed.wait():
        changed.clear()
    running.cancel()
    return jobs.error


def test_a_watch_that_is_quiet_or_cut_is_no_fault_but_a_dead_server_is(read, monkeypatch):
    monkeypatch.setattr(informer, "_DEAD_SECONDS", 1)
    monkeypatch.setattr(informer, "_PAUSE_SECONDS", 0.05)
    bookmark = json.dumps({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "7"}}}).encode() + b"\n"
    server = Watched(
        lambda request: send(request, 0.1),
        lambda request: send(request, bookmark, 0.1),
        lambda request: send(request, 0.1, is_cut=True),
    )
    assert (read(server, first_error).code, server.is_away.is_set()) == (0, True)
    assert [query.get("resourceVersion") for query in server.queries[:7]] == [None, "1", "1", "7", None, "1", None]
    assert server.queries[1]["timeoutSeconds"] == "4"


def test_a_watch_that_outlasts_its_time_is_an_error_before_its_connection_is_given_up(read, monkeypatch):
    monkeypatch.setattr(informer, "_PATIENCE_SECONDS", 1)
    server = Watched()
    assert str(read(server, first_error)) == "there was no answer within 1 seconds"
    assert ["watch" in query for query in server.queries] == [False, True]
