"""A driver on a cluster that traffic has left: sends its clients elsewhere, and ends when it has no request left.

Serve has no call for this. Its shutdown gives a request 20 s, and answers 404 on the connections that stay open. Its
metrics lag, and are on ports that a NetworkPolicy closes. So the proxies and replicas are asked directly.
"""

from __future__ import annotations

import asyncio
import gc
import json
import sys
import time
from typing import Any

ANSWER_SECONDS = 10
NOTICE_SECONDS = 2
"""uvicorn takes up to one to use a new header, and a busy client then has to get an answer with it."""
GRPC_GRACE_SECONDS = 10**6
CLOSE = (b"connection", b"close")


def instances(module: str, name: str) -> list[Any]:
    """The servers of this process. Older proxies keep no reference to theirs."""
    wanted = getattr(sys.modules.get(module), name, None)
    return [found for found in gc.get_objects() if wanted in type(found).__mro__]


def turn_clients_away(proxy: Any, is_final: bool) -> None:
    """A client that connects again gets the new cluster, and no request under way is touched.

    This runs in a proxy, and not always in the thread of its event loop.
    """
    for server in instances("uvicorn", "Server"):
        if CLOSE not in server.config.encoded_headers:
            server.config.encoded_headers.append(CLOSE)
        for connection in list(server.server_state.connections):
            if is_final and hasattr(connection, "cycle"):  # a WebSocket has none, and would be cut
                connection.loop.call_soon_threadsafe(connection.shutdown)
    if is_final:
        for server in instances("grpc.aio", "Server"):
            asyncio.run_coroutine_threadsafe(server.stop(GRPC_GRACE_SECONDS), server._loop)


def requests_in_proxy(proxy: Any) -> int:
    """With those that wait for a replica, and streams. HAProxy's manager has no count, so there the replicas tell."""
    protocols = [getattr(proxy, name, None) for name in ("http_proxy", "grpc_proxy")]
    return sum(protocol._ongoing_requests for protocol in protocols if protocol)


class Serve:
    def __init__(self, ray: Any) -> None:
        self.ray = ray
        self.told: set[tuple[str, bool]] = set()

    def actor(self, name: str) -> Any:
        return self.ray.get_actor(name, namespace="serve")

    def get(self, calls: Any) -> Any:
        return self.ray.get(calls, timeout=ANSWER_SECONDS)

    def count_requests(self, is_final: bool) -> int:
        try:
            controller = self.actor("SERVE_CONTROLLER_ACTOR")
        except ValueError:  # Serve was never started on this head
            return 0
        details = self.get(controller.get_serve_instance_details.remote())
        proxies = [proxy for proxy in details["proxies"].values() if proxy["status"] != "STARTING"]
        untold = [proxy for proxy in proxies if (proxy["actor_id"], is_final) not in self.told]
        self.in_proxies(untold, turn_clients_away, is_final)
        self.told |= {(proxy["actor_id"], is_final) for proxy in untold}
        return sum(self.in_proxies(proxies, requests_in_proxy)) or self.requests_in_replicas(details)

    def in_proxies(self, proxies: list[dict[str, Any]], *call: Any) -> Any:
        """The handles are kept, since in an older Ray a method does not keep its actor."""
        actors = [self.actor(proxy["actor_name"]) for proxy in proxies]
        return self.get([actor.__ray_call__.remote(*call) for actor in actors])

    def requests_in_replicas(self, details: dict[str, Any]) -> int:
        """Those that came through a handle, or whose client has gone."""
        actors = []
        for application in details["applications"].values():
            for deployment in application["deployments"].values():
                started = [replica for replica in deployment["replicas"] if replica["state"] != "STARTING"]
                actors += [self.actor(replica["actor_name"]) for replica in started]
        return sum(self.get([actor.get_num_ongoing_requests.remote() for actor in actors]))


def finish_requests(serve: Serve, not_before: float) -> None:
    """Prints each change as a line of JSON. Until `not_before`, a slow load balancer may still send requests."""
    said, has_given_notice = None, False
    while True:
        is_final = has_given_notice and time.time() >= not_before
        report: dict[str, Any]
        try:
            report = {"requests": serve.count_requests(is_final)}
        except Exception as error:
            report = {"error": f"{type(error).__name__}: {str(error)[-300:]}"}
        if is_final and report.get("requests") == 0:
            print(json.dumps({**report, "isFinished": True}), flush=True)
            return
        if report != said:
            print(json.dumps(report), flush=True)
            said = report
        if not has_given_notice and "requests" in report:
            has_given_notice, not_before = True, max(not_before, time.time() + NOTICE_SECONDS)
        time.sleep(0.5)


if __name__ == "__main__":
    import ray  # type: ignore[import-not-found]

    ray.init(address="auto", log_to_driver=False, logging_level="ERROR")
    finish_requests(Serve(ray), float(sys.argv[1]))
