"""metaray's hook alone, as `make dev` serves it, with the request that Metacontroller sends for a wide cluster."""

from __future__ import annotations

import http.client
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import simulated
from kube import Kube, Object

CHILDREN = {"Pod.v1": "pods", "Service.v1": "services", "Secret.v1": "secrets"}


def request_for(kube: Kube, namespace: str, name: str) -> bytes:
    parent = kube.get("rayclusters", namespace, name) or {}
    selector = f"controller-uid={parent['metadata']['uid']}"
    children = {
        key: {child["metadata"]["name"]: child for child in kube.items(resource, namespace, selector)}
        for key, resource in CHILDREN.items()
    }
    return json.dumps({"parent": parent, "children": children}, separators=(",", ":")).encode()


def seconds_for(body: bytes) -> float:
    connection, start = http.client.HTTPConnection("127.0.0.1", 8000), time.monotonic()
    connection.request("POST", "/raycluster/sync", body)
    response = connection.getresponse()
    response.read()
    connection.close()
    if response.status != 200:
        raise RuntimeError(f"the hook answers {response.status}")
    return time.monotonic() - start


def sync(kube: Kube, namespace: str, workers: int = 1000) -> Object:
    """One sync of a wide cluster at rest, and syncs of a small one: alone, and while wide ones never stop."""
    simulated.wide(kube, namespace, workers)
    time.sleep(3)
    wide, small = request_for(kube, namespace, "wide"), request_for(kube, namespace, "small")
    alone = [statistics.median(seconds_for(body) for _ in range(15)) for body in (wide, small)]
    beside = []
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(lambda: [seconds_for(wide) for _ in range(15)])
        while not load.done():
            beside.append(seconds_for(small))
        load.result()
    return {
        "megabytes": len(wide) / 1e6,
        "wide_seconds": alone[0],
        "small_seconds": alone[1],
        "small_beside_wide_seconds": statistics.median(beside),
        "slowest_small_seconds": max(beside),
    }
