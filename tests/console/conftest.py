import asyncio
import json
import threading

import httpx
import pytest
from aiohttp.test_utils import TestServer

from metaray.clients.blocking import in_loop
from metaray.clients.connection import connect
from metaray.clients.kubernetes import Kubernetes
from metaray.console.app import create_app
from tests.console.reading import text_of

TOKEN = "the-token"


@pytest.fixture
def console(api):
    """A client of the console, which reads the world. It has the token's cookie."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    reader, run = Kubernetes(connect(api.kubeconfig)), in_loop(loop)
    server = TestServer(create_app(reader, "", "team", TOKEN))
    run(server.start_server())
    with httpx.Client(base_url=str(server.make_url("")), trust_env=False, timeout=20) as client:
        client.get("/", params={"token": TOKEN})
        yield client
    run(server.close())
    run(reader.close())
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def answer(metaray, console):
    """The state, the cause and whether it needs attention, once all agree. Ask only after the last change."""

    def agreed(kind, name):
        items = json.loads(metaray("list", "-o", "json").stdout)["items"]
        row = next(item for item in items if (item["kind"], item["name"]) == (kind.name, name))
        why = json.loads(metaray("why", kind.plural, name, "-o", "json").stdout)
        keys = ("state", "cause", "message", "needsAttention")
        assert [row[key] for key in keys] == [why[key] for key in keys]
        listing = text_of(console.get(f"/?search={kind.plural}/{name}"), "results")
        assert " ".join(f"{row['state']} {row['cause']} {row['message']}".split()) in listing
        assert listing.startswith("Needs attention") == row["needsAttention"]
        page = console.get(f"/team/{kind.plural}/{name}")
        assert text_of(page, "verdict").startswith(why["verdict"])
        assert f"<title>{name}: {row['state']} " in page.text
        assert "`" not in text_of(page)
        return row["state"], row["cause"], row["needsAttention"]

    return agreed
