"""Ray's state API for one cluster's replicas, behind the API server's proxy."""

import json
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

PREAMBLE = b":job_id:01000000\n:actor_name:ServeReplica:shop:Shop\n"


def last_lines(content, count):
    return content if count in (None, -1) else b"".join(content.splitlines(keepends=True)[-count:])


@dataclass
class Replica:
    name: str
    out: bytes = b""
    err: bytes = b""
    serve: bytes = b""
    node: str = "head"
    end_time: int = 0
    variables: dict = field(default_factory=dict)
    failure: tuple | None = None

    @property
    def actor(self):
        sent = self.variables | {"METARAY_HIDDEN_VARIABLES": " ".join(self.variables)}
        return {
            "actor_id": self.name,
            "name": f"SERVE_REPLICA::{self.name}",
            "state": "DEAD" if self.end_time else "ALIVE",
            "node_id": self.node,
            "pid": 7,
            "serialized_runtime_env": json.dumps({"env_vars": sent}),
        }

    @property
    def serve_log(self):
        return f"serve/replica_{self.name.replace('#', '_')}.log"


class ServeLogs:
    def __init__(self, api, cluster, *replicas, version="2.61.0"):
        self.replicas, self.version, self.refusal = list(replicas), version, None
        self._root = f"/api/v1/namespaces/team/services/{cluster}-head-svc:8265/proxy/"
        for path in ("version", "v0/actors", "v0/nodes", "v0/logs", "v0/logs/file"):
            api.special[f"{self._root}api/{path}"] = self._answer
        api.special[f"{self._root}logical/actors"] = self._answer

    def _answer(self, request):
        url = urlsplit(request.path)
        path, pairs = url.path.removeprefix(self._root), parse_qsl(url.query)
        if self.refusal:
            return self.refusal
        if path == "api/version":
            return 200, {"ray_version": self.version}
        if path == "logical/actors":
            return 200, {"data": {"actors": {each.name: {"endTime": each.end_time} for each in self.replicas}}}
        if path == "api/v0/logs":
            end = dict(pairs)["glob"].partition("*")[2]
            names = [each.serve_log for each in self.replicas if each.serve_log.endswith(end)]
            return 200, {"data": {"result": {"internal": names}}}
        if path == "api/v0/logs/file":
            return self._file(dict(pairs))
        entries = [{"node_id": "head"}] if path == "api/v0/nodes" else self._actors(dict(pairs))
        return 200, {"data": {"result": {"result": entries}}}

    def _actors(self, query):
        proxy = {"actor_id": "proxy", "name": "SERVE_PROXY_ACTOR", "node_id": "head", "pid": 3}
        unplaced = {"actor_id": "unplaced", "name": "SERVE_REPLICA::shop#Shop#zz", "node_id": None, "pid": 0}
        actors = [proxy, unplaced, *(replica.actor for replica in self.replicas)]
        return [actor for actor in actors if query["filter_values"] in ("serve", actor["actor_id"])]

    def _file(self, query):
        wanted = query.get("actor_id") or query["filename"]
        replica = next(each for each in self.replicas if wanted in (each.name, each.serve_log))
        whole = PREAMBLE + getattr(replica, query["suffix"]) if "suffix" in query else replica.serve
        content = last_lines(whole, int(query["lines"]))
        if self.version == "2.9.3":
            content = b"".join(b"1" + content[start : start + 2**16] for start in range(0, len(content), 2**16))
        return replica.failure or (200, content)
