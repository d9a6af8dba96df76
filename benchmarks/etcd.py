"""The testbed's etcd, through its HTTP gateway. It takes and drops objects many times faster than the API server.

Each request changes one key. Keys that change together share a revision, and a watcher that is cut off among them
never learns of the rest.
"""

from __future__ import annotations

import http.client
import json
import os
import re
from base64 import b64decode, b64encode

from kube import Object

_PAGE_OVERHEAD = 1.5
_KEYS_IN_A_PAGE = 10_000


def key_of(resource: str, obj: Object) -> str:
    group = obj["apiVersion"].rpartition("/")[0]
    is_custom = "." in group and not group.endswith(".k8s.io")
    folder = f"{group}/{resource}" if is_custom else {"services": "services/specs"}.get(resource, resource)
    return f"/registry/{folder}/{obj['metadata']['namespace']}/{obj['metadata']['name']}"


class Etcd:
    def __init__(self) -> None:
        if "TESTBED_NODE_IP" not in os.environ:
            raise RuntimeError("this writes to etcd, so it runs only under `testbed exec`")
        self._connection = http.client.HTTPConnection("127.0.0.1", 2379)

    def check_room(self, size: int) -> None:
        """An etcd that has once reached its quota takes no more writes from anyone."""
        self._connection.request("GET", "/metrics")
        metrics = dict(re.findall(r"^(etcd_\w+) (\S+)$", self._connection.getresponse().read().decode(), re.MULTILINE))
        quota, used = metrics["etcd_server_quota_backend_bytes"], metrics["etcd_mvcc_db_total_size_in_use_in_bytes"]
        needed, free = size * _PAGE_OVERHEAD, float(quota) - float(used)
        if needed > free:
            raise RuntimeError(f"the objects need {needed / 2**20:.0f} MiB of etcd, which has {free / 2**20:.0f} free")

    def put(self, key: str, value: str) -> None:
        """The API server reads JSON for every kind."""
        self._call("put", key=_encoded(key), value=_encoded(value))

    def delete(self, key: str) -> None:
        self._call("deleterange", key=_encoded(key))

    def all_keys(self) -> list[str]:
        """In pages, since the gateway limits an answer's size."""
        keys: list[str] = []
        while True:
            start = f"{keys[-1]}\0" if keys else "/registry/"
            span = {"key": _encoded(start), "range_end": _encoded("/registry0")}
            page = self._call("range", **span, keys_only=True, limit=_KEYS_IN_A_PAGE)
            keys += [b64decode(entry["key"]).decode() for entry in page.get("kvs", [])]
            if not page.get("more"):
                return keys

    def _call(self, method: str, **fields: object) -> Object:
        self._connection.request("POST", f"/v3/kv/{method}", json.dumps(fields).encode())
        response = self._connection.getresponse()
        text = response.read().decode()
        if response.status != 200:
            raise RuntimeError(f"etcd answers {response.status}: {text}")
        return json.loads(text)


def _encoded(text: str) -> str:
    return b64encode(text.encode()).decode()
