"""The least that a hook can do for the simulated benchmarks, to show what Metacontroller itself costs.

It asks for metaray's children in one step. It reads nothing, has no finalizer, reuses names and counts only ready
workers. That is unsafe, so it is a yardstick and nothing else.
"""

import sys
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
import uvicorn

from metaray.api.raycluster import RayClusterSpec
from metaray.kinds.raycluster import services
from metaray.kinds.raycluster.features import auth_options
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template.pod import group_pod, named_pod
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.protocol.objects import Meta
from metaray.protocol.request import CompositeRequest, Parent
from metaray.server.hooks import new_sync
from metaray.settings import Settings

_SETTINGS = Settings()


class _Metadata(msgspec.Struct, rename="camel"):
    deletion_timestamp: str = ""


class _Status(msgspec.Struct):
    phase: str = ""


class _Child(msgspec.Struct):
    metadata: _Metadata
    status: _Status = msgspec.field(default_factory=_Status)


class _Request(msgspec.Struct):
    parent: Json
    children: dict[str, dict[str, _Child]]


def answer(body: bytes) -> Json:
    request = msgspec.json.decode(body, type=_Request)
    spec = RayClusterSpec.model_validate(request.parent["spec"])
    if spec.suspend:
        return {"status": {"state": "suspended"}, "children": []}
    cluster = Cluster(Meta.model_validate(request.parent["metadata"]), spec, _SETTINGS)
    sync = new_sync(CompositeRequest(parent=Parent(metadata=cluster.meta)), _SETTINGS)
    pods = request.children.get(kinds.POD.key, {})
    live = {name: pod for name, pod in pods.items() if not pod.metadata.deletion_timestamp}
    children = [kinds.SECRET.new(cluster.name, data={"auth_token": "eA=="}), services.head_service(cluster)]
    children += map(kinds.POD.new, live)
    for group, count in ((cluster.head, 1), *((group, group.replicas) for group in spec.worker_group_specs)):
        prefix = f"{cluster.name}-{group.name}-"
        missing = count - len([name for name in live if name.startswith(prefix)])
        if missing > 0:
            pod = group_pod(sync, cluster, group, auth_options.planned_auth(cluster))
            candidates = (f"{prefix}{serial}" for serial in range(count + len(pods)))
            free = [name for name in candidates if name not in pods]
            children += (named_pod(pod, name, {}) for name in free[:missing])
    running = [pod for pod in live.values() if pod.status.phase == "Running"]
    workers = max(len(running) - 1, 0)
    state = "ready" if workers == spec.desired_workers else ""
    return {"status": {"state": state, "readyWorkerReplicas": workers}, "children": children}


async def app(scope: Json, receive: Callable[[], Awaitable[Json]], send: Callable[[Any], Awaitable[None]]) -> None:
    parts = [await receive()]
    while parts[-1].get("more_body"):
        parts.append(await receive())
    reply = answer(b"".join(part["body"] for part in parts)) if scope["path"] == "/raycluster/sync" else {}
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": msgspec.json.encode(reply)})


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), lifespan="off", access_log=False, timeout_keep_alive=120)
