"""The operators' requests to the API server, from the testbed's audit log."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kube import Object

LOGS = Path(os.environ.get("TESTBED_DIR", "/var/tmp/ray-testbed"), "logs")
CLIENTS = {"kuberay-operator": "kuberay", "metacontroller": "metacontroller", "metaray": "hooks"}
"""By user agent."""
READS = ("get", "list")


class Request(NamedTuple):
    client: str
    verb: str
    resource: str
    code: int


def size() -> int:
    return sum(path.stat().st_size for path in LOGS.glob("audit*.log"))


class AuditLog:
    """Counts from now on, in one namespace and outside of any. Each count reads only what the log has gained."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._requests: Counter[Request] = Counter()
        self._offsets = {stat.st_ino: stat.st_size for stat in map(Path.stat, LOGS.glob("audit*.log"))}

    def writes(self) -> Counter[Request]:
        return Counter({request: count for request, count in self._count().items() if request.verb not in READS})

    def reads(self) -> Counter[Request]:
        return Counter({request: count for request, count in self._count().items() if request.verb in READS})

    def _count(self) -> Counter[Request]:
        for line in self._new_lines():
            if line.startswith(b'{"kind":"Event"') and (request := self._request(json.loads(line))):
                self._requests[request] += 1
        return self._requests

    def _new_lines(self) -> Iterator[bytes]:
        """The API server renames a log that is full, so a file is known by its inode."""
        for path in LOGS.glob("audit*.log"):
            with path.open("rb") as log:
                inode = os.fstat(log.fileno()).st_ino
                log.seek(self._offsets.setdefault(inode, 0))
                for line in log:
                    if not line.endswith(b"\n"):
                        break
                    self._offsets[inode] += len(line)
                    yield line

    def _request(self, entry: Object) -> Request | None:
        client, target = CLIENTS.get(entry.get("userAgent", "").partition("/")[0]), entry.get("objectRef")
        if not client or not target or target.get("namespace", self._namespace) != self._namespace:
            return None
        if len(entry["sourceIPs"]) > 1:  # a `metaray` command, which has the hooks' agent but uses `kubectl proxy`
            return None
        resource = "/".join(filter(None, [target["resource"], target.get("subresource")]))
        return Request(client, entry["verb"], resource, entry["responseStatus"]["code"])
