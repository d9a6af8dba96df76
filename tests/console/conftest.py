import asyncio
import threading

import httpx
import pytest
from aiohttp.test_utils import TestServer

from metaray.clients.blocking import in_loop
from metaray.clients.connection import connect
from metaray.clients.kubernetes import Kubernetes
from metaray.console.app import create_app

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
