"""The hooks on a cluster of either IP family."""

import asyncio
import subprocess
import sys

import httpx

from metaray.clients import connection
from tests.certificates import make_certificate, server_context
from tests.install.test_proxy import free_port
from tests.servers import needs_ipv6, serving
from tools import dev


@needs_ipv6
def test_the_hooks_listen_on_both_families():
    port = free_port()
    command = [sys.executable, "-c", "from metaray.cli.main import main; main()", "serve", "--offline"]
    with subprocess.Popen([*command, "--host=*", f"--port={port}"]) as hooks:
        try:
            dev.wait_until_listening(hooks, port)
            for host in ("127.0.0.1", "[::1]"):
                assert httpx.get(f"http://{host}:{port}/healthz", trust_env=False).status_code == 200
        finally:
            hooks.terminate()


@needs_ipv6
def test_the_hooks_reach_an_api_server_at_an_ipv6_address(tmp_path):
    certificate, key = make_certificate(tmp_path, "IP:::1")

    async def code_from(address):
        def load(configuration):
            configuration.host, configuration.ssl_ca_cert = f"https://{address}", str(certificate)

        direct = connection.DirectConnection(load, "default", connection.Context())
        try:
            async with direct.stream("/version", {}, 5) as response:
                return response.code
        finally:
            await direct.close()

    with serving(lambda _: (200, {}), "::1", server_context(certificate, key)) as address:
        assert asyncio.run(code_from(address)) == 200
