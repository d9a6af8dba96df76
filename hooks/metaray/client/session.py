"""What a client and its objects share: the cluster that they keep to, and the programs that reach it."""

import os
import shutil
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from metaray.client.errors import Closed, NotFound
from metaray.client.progress import Progress
from metaray.clients.context import Context
from metaray.clients.errors import NoCluster
from metaray.clients.kubectl import Kubectl
from metaray.clients.kubectl_context import context_and_namespace
from metaray.clients.kubectl_creator import Creator
from metaray.kube.json import Json
from metaray.kube.kinds import Kind

if TYPE_CHECKING:
    from metaray.clients.background import Background
    from metaray.clients.blocking import Api
    from metaray.clients.kubernetes import Kubernetes
    from metaray.view.lookup import Missing

T = TypeVar("T")

_NOTICE_SECONDS = 5


class Session:
    """Its programs end when it is closed or collected, or when Python ends. They start again if it is used again."""

    def __init__(self, namespace: str | None, context: str | None, kubeconfig: str | None, progress: Progress) -> None:
        self.given_namespace, self.progress = namespace or None, progress
        self._given_context, self._given_kubeconfig = context, kubeconfig
        self._variable = os.environ.get("KUBECONFIG")
        self._lock = threading.RLock()
        self._place: tuple[Context, str] | None = None
        self._background: tuple[Background, weakref.finalize[[], Session]] | None = None
        self.creator = Creator()
        weakref.finalize(self, self.creator.close)

    def settle(self) -> tuple[Context, str]:
        """The context and its namespace. From the first call on, an edit of the kubeconfig changes neither."""
        with self._lock:
            if not self._place and (program := shutil.which("kubectl")):
                self._place = context_and_namespace(program, self._given_kubeconfig, self._given_context)
            if not self._place:
                self._reading()
            assert self._place
            return self._place

    @property
    def context(self) -> Context:
        return self.settle()[0]

    @property
    def namespace(self) -> str:
        return self.given_namespace or self.settle()[1]

    def kubectl(self, namespace: str | None) -> Kubectl:
        context = self.context.name or None
        return Kubectl(self._kubeconfig(), context, namespace, warn=self.progress.warning)

    @property
    def api(self) -> "Api":
        from metaray.clients.blocking import Api

        background = self._reading()
        return Api(partial(self._run, background), background.reader, self.namespace)

    def start(self, read: "Callable[[Kubernetes], Coroutine[Any, Any, T]]") -> Future[T]:
        background = self._reading()
        return background.start(read(background.reader))

    def _run(self, background: "Background", coroutine: Coroutine[Any, Any, T], /) -> T:
        """For a request that should be answered soon."""
        future = background.start(coroutine)
        has_ended = threading.Event()
        future.add_done_callback(lambda _: has_ended.set())
        try:
            if not has_ended.wait(_NOTICE_SECONDS):
                self.progress.step("Still waiting for Kubernetes to answer")
            return future.result()
        except CancelledError:
            raise Closed from None
        finally:
            future.cancel()

    def find(self, kind: Kind, namespace: str | None, name: str) -> Json:
        from metaray.view import lookup

        api = self.api
        try:
            return api.run(lookup.find(api.reader, kind, namespace or api.namespace, name))
        except lookup.Missing as missing:
            raise not_found(missing) from missing

    def close(self) -> None:
        with self._lock:
            background, self._background = self._background, None
        if background:
            background[1]()
        self.creator.close()

    def _reading(self) -> "Background":
        from metaray.clients.background import Background

        with self._lock:
            if not self._background:
                context = self._place[0].name if self._place else self._given_context
                background = Background(self._kubeconfig(), context or None)
                self._background = background, weakref.finalize(self, background.close)
                self._place = self._place or (background.reader.context, background.namespace)
            return self._background[0]

    def _kubeconfig(self) -> str | None:
        """kubectl's flag takes one file. Where there are several or none, only the variable can say so."""
        files = self._place[0].files if self._place else ()
        if len(files) == 1:
            return files[0]
        if not self._given_kubeconfig and os.environ.get("KUBECONFIG") != self._variable:
            raise NoCluster("KUBECONFIG has changed since this client was made. Give each client its kubeconfig=")
        return self._given_kubeconfig


def not_found(missing: "Missing") -> NotFound:
    sentences = ". ".join(filter(None, [str(missing), missing.advice]))
    return NotFound("\n".join([sentences, *(f"  {command.purpose}: {command.line}" for command in missing.commands)]))
