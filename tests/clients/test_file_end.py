"""The end of a log, from the kind of server that Ray's agent is."""

import asyncio
import os
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from metaray.clients.ray import Ray
from metaray.reconcile.ask_agent import AskAgent
from metaray.reconcile.facts import RayReply
from metaray.settings import Settings


def ask(folder, name):
    async def once():
        app, ray = web.Application(), Ray(Settings(), kubernetes=None)
        app.router.add_static("/logs", folder)
        async with TestServer(app) as server:
            place = {"pod": "head", "address": "127.0.0.1", "last_bytes": 5}
            reply = await ray.ask(AskAgent("team", "demo-head-svc", server.port, f"logs/{name}", **place))
        await ray.close()
        return reply

    return asyncio.run(once())


@pytest.mark.parametrize("content", [b"a long log \xff\r", b"ab"])
def test_it_has_the_last_bytes_the_size_and_the_age(tmp_path, content):
    (tmp_path / "log").write_bytes(content)
    os.utime(tmp_path / "log", (0, time.time() - 3630))
    body = ask(tmp_path, "log").body
    assert (body["content"], body["size"], body["age"] // 600) == (content[-5:], len(content), 6)


def test_an_empty_log_is_no_missing_one(tmp_path):
    (tmp_path / "empty").touch()
    assert (ask(tmp_path, "empty"), ask(tmp_path, "missing")) == (
        RayReply(200, {"content": b"", "size": 0}),
        RayReply(404),
    )
