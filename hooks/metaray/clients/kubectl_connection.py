"""A connection that the user's kubectl makes, so that it leads to the same cluster with the same credentials."""

import json
import re
import subprocess
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager

from metaray.clients import http
from metaray.clients.context import Context
from metaray.clients.errors import NoCluster
from metaray.clients.kubectl_proxy import KubectlProxy
from metaray.kube import kinds

_CREDENTIALS_ERROR = re.compile(
    r"getting credentials|remote error: tls: .*certificate|refresh.token|id.token|oidc: ", re.IGNORECASE
)
"""From a plugin, from a server that checks certificates in the handshake, or from the provider `oidc`."""


class KubectlConnection:
    def __init__(self, program: str, kubeconfig: str | None, context: str | None) -> None:
        kubectl = [program, *([f"--kubeconfig={kubeconfig}"] if kubeconfig else [])]
        with ThreadPoolExecutor() as pool:
            namespace = pool.submit(_namespace, _in_context(kubectl, context))
            self.context = Context.of(context or _current_context(kubectl), kubeconfig)
        self.namespace = namespace.result()
        self._kubectl = _in_context(kubectl, self.context.name)  # a later `use-context` must not move us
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


def _in_context(kubectl: list[str], context: str | None) -> list[str]:
    return [*kubectl, f"--context={context}"] if context else kubectl


def _current_context(kubectl: list[str]) -> str | None:
    """A pod that uses its ServiceAccount has none."""
    done = _run([*kubectl, "config", "current-context"])
    return None if done.returncode else done.stdout.strip()


def _namespace(kubectl: list[str]) -> str:
    """No command of kubectl's prints its namespace, which can also be a pod's. This one fills it in, offline."""
    done = _run(
        [*kubectl, "set", "subject", "--local", "--filename=-", "--serviceaccount=:any", "--output=json"],
        json.dumps(kinds.ROLE_BINDING.new("any")),
    )
    if done.returncode:
        raise NoCluster(f"cannot load the cluster's configuration: {done.stderr.strip().removeprefix('error: ')}")
    return json.loads(done.stdout)["subjects"][0].get("namespace") or "default"


def _run(command: list[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, input=stdin, capture_output=True, encoding="utf-8", errors="replace", check=False
        )
    except OSError as error:
        raise NoCluster(f"cannot run {command[0]}: {error.strerror}") from error
