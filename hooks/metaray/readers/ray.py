"""GETs to Ray. Whatever goes wrong becomes a reply that says so: a broken Ray is a fact, not an error of ours."""

import asyncio
from ipaddress import ip_address

import httpx
from pydantic_core import from_json

from metaray.decision.facts import AskProxy, AskRay, RayReply
from metaray.kube import kinds, names
from metaray.readers import http
from metaray.readers.kubernetes import Kubernetes, path_of
from metaray.settings import Settings

TIMEOUT_SECONDS = 2
_LIMIT = 8 * 2**20


class Ray:
    def __init__(
        self, settings: Settings, kubernetes: Kubernetes, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        self._settings, self._kubernetes = settings, kubernetes
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        self._client = httpx.AsyncClient(trust_env=False, limits=limits, transport=transport)

    async def ask(self, query: AskRay) -> RayReply:
        if not (names.is_dns_1123(query.service) and names.is_dns_1123(query.namespace) and 0 < query.port < 65536):
            return RayReply(error="the head Service has no valid address")
        if not (query.token.isascii() and query.token.isprintable()):
            return RayReply(error="the cluster's token is not printable text")
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                code, body = await self._get(query)
        except TimeoutError:
            return RayReply(error=f"it did not answer within {TIMEOUT_SECONDS} s")
        except http.TooLarge as error:
            return RayReply(error=str(error))
        except httpx.HTTPError:
            return RayReply(error=f"no connection to {query.service}:{query.port}")
        if code != 200:
            return RayReply(code)
        try:
            parsed = from_json(body, allow_inf_nan=True)
        except ValueError:
            parsed = None
        return RayReply(200, parsed) if isinstance(parsed, dict) else RayReply(error="its answer is not a JSON object")

    async def ask_proxy(self, query: AskProxy) -> RayReply:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                if self._settings.use_kubernetes_proxy:
                    pod = f"{path_of(kinds.POD, query.namespace, query.pod)}:{query.port}"
                    return RayReply((await self._kubernetes.raw(f"{pod}/proxy/-/healthz", {}, _LIMIT))[0])
                url = httpx.URL(scheme="http", host=str(ip_address(query.address)), port=query.port, path="/-/healthz")
                return RayReply((await http.get(self._client, str(url), {}, _LIMIT))[0])
        except (TimeoutError, ValueError, http.TooLarge, httpx.HTTPError):
            return RayReply(error="no answer")

    async def _get(self, query: AskRay) -> tuple[int, bytes]:
        # The API server keeps `Authorization` for itself, so Ray takes the token under a second name too.
        headers = {"X-Ray-Authorization": f"Bearer {query.token}"} if query.token else {}
        if self._settings.use_kubernetes_proxy:
            service = f"{path_of(kinds.SERVICE, query.namespace, query.service)}:{query.port}"
            code, body = await self._kubernetes.raw(f"{service}/proxy/{query.path}", headers, _LIMIT)
            return (503, b"") if code == 404 and body.lstrip().startswith(b"{") else (code, body)  # not Ray's 404
        if query.token:
            headers["Authorization"] = f"Bearer {query.token}"
        host = f"{query.service}.{query.namespace}.svc.{self._settings.cluster_domain}."
        return await http.get(self._client, f"http://{host}:{query.port}/{query.path}", headers, _LIMIT)

    async def close(self) -> None:
        await self._client.aclose()
