"""A connection without kubectl, as the hooks have: by the official client's configuration."""

import os
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from kubernetes import client, config
from kubernetes.client.rest import is_socks_proxy_url, should_bypass_proxies
from kubernetes.config.kube_config import KubeConfigMerger

from metaray.clients import http
from metaray.clients.context import Context
from metaray.clients.errors import NoCluster
from metaray.clients.renewed import Renewed
from metaray.kube.json import Json, dig

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_NEVER_PROXIED = "localhost,127.0.0.0/8,::1"


class DirectConnection:
    def __init__(
        self, load: Callable[[Any], None], namespace: str, context: Context, proxy_url: str | None = None
    ) -> None:
        """`load` fills in a configuration of the official client's."""
        self._load, self.namespace, self.context = load, namespace, context
        self._log_in()
        self.server = str(self._configuration.host).rstrip("/")
        proxy = proxy_url or self._proxy_of_environment()
        if proxy and is_socks_proxy_url(proxy):
            raise NoCluster("a SOCKS proxy works only through kubectl")
        self._client = http.Client(keeps_connections=True, proxy=proxy)

    def _log_in(self) -> None:
        configuration = client.Configuration()
        self._load(configuration)
        self._configuration = configuration
        self._tls = Renewed([configuration.ssl_ca_cert], self.tls)

    def _proxy_of_environment(self) -> str | None:
        exceptions = f"{self._configuration.no_proxy or ''},{_NEVER_PROXIED}"
        proxy: str | None = self._configuration.proxy
        if not proxy or should_bypass_proxies(self.server, exceptions):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    def headers(self) -> dict[str, str]:
        """Asked for on every request, since it renews the credentials that have expired."""
        settings = self._configuration.auth_settings().values()
        return {entry["key"]: entry["value"] for entry in settings if entry["value"]}

    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self._configuration.ssl_ca_cert)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many clusters' authorities predate its rules
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # and some are not roots
        if self._configuration.cert_file:
            context.load_cert_chain(self._configuration.cert_file, self._configuration.key_file)
        if not self._configuration.verify_ssl:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    @asynccontextmanager
    async def stream(self, path: str, headers: dict[str, str], silence: float | None) -> AsyncIterator[http.Response]:
        async with AsyncExitStack() as stack:
            response = await stack.enter_async_context(self._send(path, headers, silence))
            if response.code == 401 and self._configuration.cert_file:  # the library renews only tokens by itself
                with suppress(Exception):  # then the answer is 401 again
                    self._log_in()
                response = await stack.enter_async_context(self._send(path, headers, silence))
            yield response

    def _send(
        self, path: str, headers: dict[str, str], silence: float | None
    ) -> AbstractAsyncContextManager[http.Response]:
        name = self._configuration.tls_server_name
        return self._client.stream(self.server + path, self.headers() | headers, silence, self._tls.get(), name)

    async def close(self) -> None:
        await self._client.close()


def is_in_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ


def is_configured(kubeconfig: str | None) -> bool:
    return is_in_pod() or bool(_paths(kubeconfig))


def connect(kubeconfig: str | None = None, context: str | None = None) -> DirectConnection:
    paths = _paths(kubeconfig)
    try:
        if is_in_pod() and not paths and not context:
            return DirectConnection(config.load_incluster_config, _POD_NAMESPACE.read_text().strip(), Context())
        return _from_kubeconfig(kubeconfig, context)
    except Exception as error:  # the library lets errors of every kind through
        raise NoCluster(f"cannot load the cluster's configuration: {error}") from error


def _paths(kubeconfig: str | None) -> str:
    if given := kubeconfig or os.environ.get("KUBECONFIG"):
        return given
    with suppress(RuntimeError, OSError):  # a pod's user may have no home
        default = Path.home() / ".kube/config"
        if default.exists():
            return str(default)
    return ""


def _from_kubeconfig(kubeconfig: str | None, context: str | None) -> DirectConnection:
    paths = _paths(kubeconfig)
    files: list[Json] = list(KubeConfigMerger(paths).config_files.values())
    # The library would take the last file's current context, where kubectl takes the first's.
    context = context or next(filter(None, (file.get("current-context") for file in files)), None)
    chosen = _entry(files, "context", context)
    if _entry(files, "user", chosen.get("user")).get("as"):
        raise NoCluster("a user with `as` works only through kubectl")
    proxy_url = _entry(files, "cluster", chosen.get("cluster")).get("proxy-url")
    load = partial(config.load_kube_config, paths, context, persist_config=False)
    return DirectConnection(load, chosen.get("namespace") or "default", Context.of(context, kubeconfig), proxy_url)


def _entry(files: list[Json], sort: str, name: str | None) -> Json:
    entries = (entry for file in files for entry in file.get(f"{sort}s") or [] if entry["name"] == name)
    return dig(next(entries, None), sort) or {}
