"""A connection that the user's kubectl makes, so that it leads to the same cluster with the same credentials."""

import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from metaray.clients import http
from metaray.clients.errors import NoCluster
from metaray.clients.kubectl_context import context_and_namespace, in_context, program_with
from metaray.clients.kubectl_proxy import KubectlProxy

_CREDENTIALS_ERROR = re.compile(
    r"getting credentials|remote error: tls: .*certificate|refresh.token|id.token|oidc: ", re.IGNORECASE
)
"""From a plugin, from a server that checks certificates in the handshake, or from the provider `oidc`."""


class KubectlConnection:
    def __init__(self, program: str, kubeconfig: str | None, context: str | None) -> None:
        self.context, self.namespace = context_and_namespace(program, kubeconfig, context)
        kubectl = program_with(program, kubeconfig)
        self._kubectl = in_context(kubectl, self.context.name)  # a later `use-context` must not move us
        self._start()

    def _start(self) -> None:
        self._proxy = KubectlProxy(self._kubectl)
        self._client = http.Client(keeps_connections=True, unix_socket=self._proxy.unix_socket)

    @asynccontextmanager
    async def stream(self, path: str, headers: dict[str, str], silence: float | None) -> AsyncIterator[http.Response]:
        await self._restart_if_ended()
        async with AsyncExitStack() as stack:
            response = await self._send(stack, path, headers, silence)
            if response.code == 401:  # that has made kubectl ask its plugin for new credentials
                response = await self._send(stack, path, headers, silence)
            yield await self._kubectls_error(response) if _is_from_kubectl(response) else response

    async def _send(
        self, stack: AsyncExitStack, path: str, headers: dict[str, str], silence: float | None
    ) -> http.Response:
        while True:
            try:
                return await stack.enter_async_context(self._client.stream(self._proxy.url + path, headers, silence))
            except http.Silent:
                if not self._proxy.is_logging_in():
                    raise

    async def _kubectls_error(self, response: http.Response) -> http.Response:
        body = await response.body(2**20)
        text = body.decode(errors="replace").strip()
        if _CREDENTIALS_ERROR.search(text):
            return http.Response(401, {}, _in_one_chunk(body))
        raise http.Failed(text if self.context.name else f"{text}. kubectl has no current context")

    async def _restart_if_ended(self) -> None:
        """It gets every Ctrl-C of ours, and a program may go on after one."""
        if not self._proxy.has_ended():
            return
        proxy, client = self._proxy, self._client
        try:
            self._start()
        except NoCluster as error:
            raise http.Failed(str(error)) from error
        proxy.stop()
        await client.close()

    async def close(self) -> None:
        try:
            await self._client.close()
        finally:
            self._proxy.stop()


def _is_from_kubectl(response: http.Response) -> bool:
    """It answers 500 for a request that it could not pass on. All that the API server sends has an audit ID."""
    is_gos_error = response.headers.get("X-Content-Type-Options") == "nosniff"
    return response.code == 500 and is_gos_error and "Audit-Id" not in response.headers


async def _in_one_chunk(body: bytes) -> AsyncIterator[bytes]:
    yield body
