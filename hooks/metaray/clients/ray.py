"""GETs to Ray, for the hooks and for a user."""

import textwrap
from contextlib import AbstractAsyncContextManager
from ipaddress import ip_address

from pydantic_core import from_json
from yarl import URL

from metaray.clients import file_end, http, timeouts
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes, path_of
from metaray.kube import kinds, names
from metaray.kube.json import json_object
from metaray.reconcile.ask_agent import AskAgent
from metaray.reconcile.facts import AskProxy, AskRay, RayReply
from metaray.settings import Settings

_LIMIT, _USERS_LIMIT = 8 * 2**20, 192 * 2**20


class Ray:
    """Whatever goes wrong becomes a reply that says so: a broken Ray is a fact, not an error of ours."""

    def __init__(self, settings: Settings, kubernetes: Kubernetes) -> None:
        self._settings, self._kubernetes = settings, kubernetes
        self._client, self._timeouts = http.Client(keeps_connections=False), timeouts.PeerTimeouts()

    async def ask(self, query: AskRay) -> RayReply:
        if not (names.is_dns_1123(query.service) and names.is_dns_1123(query.namespace) and 0 < query.port < 65536):
            return RayReply(error="the head Service has no valid address")
        if not (query.token.isascii() and query.token.isprintable()):
            return RayReply(error="the cluster's token is not printable text")
        peer = query.pod if isinstance(query, AskAgent) else query.service
        try:
            response, body = await self._timeouts.wait_for((query.namespace, peer), lambda: self._get(query))
        except TimeoutError:
            return RayReply(error=f"it did not answer within {timeouts.FULL_SECONDS:g} s")
        except http.TooLarge as error:
            return RayReply(error=str(error))
        except (http.Failed, ValueError):
            return RayReply(error=f"no connection to {peer}:{query.port}")
        if self._settings.use_kubernetes_proxy and response.code == 404 and body.lstrip().startswith(b"{"):
            return RayReply(503)  # not Ray's 404
        if isinstance(query, AskAgent) and response.code in file_end.CODES:
            return file_end.reply(response, body)
        if response.code != 200:
            return RayReply(response.code)
        if query.is_text:
            return RayReply(200, {"text": body.decode(errors="replace")})
        try:
            parsed = from_json(body, allow_inf_nan=True)
        except ValueError:
            parsed = None
        return RayReply(200, parsed) if isinstance(parsed, dict) else RayReply(error="its answer is not a JSON object")

    async def ask_proxy(self, query: AskProxy) -> RayReply:
        try:
            return RayReply((await self._timeouts.wait_for(query, lambda: self._get_health(query)))[0])
        except (TimeoutError, ValueError, http.Failed):
            return RayReply(error="no answer")

    async def _get(self, query: AskRay) -> tuple[http.Response, bytes]:
        async with self._open(query) as response:
            return response, await response.body(_LIMIT)

    def _open(self, query: AskRay) -> AbstractAsyncContextManager[http.Response]:
        headers = _headers(query)
        if self._settings.use_kubernetes_proxy:
            return self._kubernetes.response(_proxy_path(query), headers)
        if query.token:
            headers["Authorization"] = f"Bearer {query.token}"
        if isinstance(query, AskAgent):
            server = str(URL.build(scheme="http", host=str(ip_address(query.address)), port=query.port))
        else:
            server = f"http://{query.service}.{query.namespace}.svc.{self._settings.cluster_domain}.:{query.port}"
        return self._client.stream(f"{server}/{query.path}", headers, http.SILENCE_SECONDS)

    async def _get_health(self, query: AskProxy) -> tuple[int, bytes]:
        if self._settings.use_kubernetes_proxy:
            pod = f"{path_of(kinds.POD, query.namespace, query.pod)}:{query.port}"
            return await self._kubernetes.raw(f"{pod}/proxy/-/healthz", {}, _LIMIT)
        url = URL.build(scheme="http", host=str(ip_address(query.address)), port=query.port, path="/-/healthz")
        return await self._client.get(str(url), {}, _LIMIT)

    async def close(self) -> None:
        await self._client.close()


async def ask_as_user(kubernetes: Kubernetes, query: AskRay) -> RayReply:
    """Through the API server. A file's bytes are under `content`. Raises `Unreadable`, with the server's reason."""
    try:
        async with kubernetes.response(_proxy_path(query), _headers(query)) as response:
            code, body = response.code, await response.body(_USERS_LIMIT)
    except http.Failed as error:  # the API server has answered a moment ago, so this is about Ray
        raise Unreadable(str(error), 502) from error
    if isinstance(query, AskAgent) and code in file_end.CODES:
        return file_end.reply(response, body)
    text = body.decode(errors="replace")
    if code == 200:
        return RayReply(200, {"text": text, "content": body} if query.is_text else json_object(text))
    if code == 404 or (code == 401 and query.token):  # Ray is then asked without the token
        return RayReply(code)
    refusal = json_object(text)
    message = f"{code} {refusal.get('message') or refusal.get('msg') or text}"
    raise Unreadable(textwrap.shorten(message, 500, placeholder=" …"), 502 if code == 401 else code)


def _headers(query: AskRay) -> dict[str, str]:
    """The API server keeps `Authorization` for itself, so Ray takes the token under a second name too."""
    headers = {"X-Ray-Authorization": f"Bearer {query.token}"} if query.token and query.token.isprintable() else {}
    return headers | file_end.headers(query.last_bytes) if isinstance(query, AskAgent) else headers


def _proxy_path(query: AskRay) -> str:
    if isinstance(query, AskAgent):
        return f"{path_of(kinds.POD, query.namespace, query.pod)}:{query.port}/proxy/{query.path}"
    return f"{path_of(kinds.SERVICE, query.namespace, query.service)}:{query.port}/proxy/{query.path}"
