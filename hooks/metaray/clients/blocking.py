"""GETs for callers that have no event loop, such as the commands."""

import asyncio
import json
import shutil
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from metaray.clients import http
from metaray.clients.kubectl_connection import KubectlConnection
from metaray.clients.kubernetes import Connection, Kubernetes
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.reconcile.facts import Get, List

DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")


T = TypeVar("T")


class Run(Protocol):
    def __call__(self, coroutine: Coroutine[Any, Any, T], /) -> T: ...


def in_loop(loop: asyncio.AbstractEventLoop) -> Run:
    """For a thread beside an event loop that is running."""
    return lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()


class Api:
    def __init__(self, run: Run, reader: Kubernetes, namespace: str) -> None:
        self.run, self.reader = run, reader
        self.namespace = namespace
        """The one that kubectl would use."""

    def get(self, kind: Kind, namespace: str, name: str) -> Json | None:
        return self.run(self.reader.get(Get(kind, namespace, name)))

    def list(
        self, kind: Kind, namespace: str = "", labels: str = "", *, fields: str = "", metadata_only: bool = False
    ) -> list[Json]:
        """The objects of a kind, in all namespaces unless one is given. A kind that is not installed has none."""
        return self.run(self.reader.list(List(kind, namespace, labels, fields, metadata_only)))

    def read(self, path: str) -> Json | None:
        return self.run(self.reader.read(path))

    def fetch(self, url: str) -> object:
        """The JSON at an address that is not the API server's."""
        return self.run(_fetch(url))


async def _fetch(url: str) -> object:
    client = http.Client(keeps_connections=False)
    try:
        code, body = await client.get(url, {}, 2**20)
    finally:
        await client.close()
    if code != 200:
        raise http.Failed(f"it answers {code}")
    return json.loads(body)


def connect_as_user(kubeconfig: str | None, context: str | None) -> Connection:
    """Through the user's kubectl. Someone who has none can still read, as the hooks do."""
    if program := shutil.which("kubectl"):
        return KubectlConnection(program, kubeconfig, context)
    from metaray.clients.connection import connect  # the official client takes half a second to load

    return connect(kubeconfig, context)


@contextmanager
def opened(kubeconfig: str | None, context: str | None) -> Iterator[Api]:
    connection = connect_as_user(kubeconfig, context)
    reader = Kubernetes(connection)
    with asyncio.Runner() as runner:
        try:
            yield Api(runner.run, reader, connection.namespace)
        finally:
            runner.run(reader.close())
