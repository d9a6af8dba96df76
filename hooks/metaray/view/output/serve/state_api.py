"""Serve's replicas and their log files, by Ray's state API. Whatever Ray does not give raises `Unreadable`."""

from dataclasses import dataclass

from metaray.clients.errors import Unreadable
from metaray.kinds.raycluster.dashboard import DELEGATED, Dashboard, Query
from metaray.kinds.raycluster.ray_release import RayRelease
from metaray.kube.json import Json, dig, json_object
from metaray.protocol.objects import mappings

_ACTOR_PREFIX = "SERVE_REPLICA::"
_HIDDEN_NAMES = "METARAY_HIDDEN_VARIABLES"
_MOST_ENTRIES = 10_000
"""Ray's own limit."""
_NODE_SECONDS = "15"
_UNMARKED_FROM, _BLOCK_BYTES = RayRelease(2, 45), 2**16


@dataclass(frozen=True)
class Replica:
    application: str
    deployment: str
    id: str
    actor_id: str
    node_id: str
    has_ended: bool


class StateApi(Dashboard):
    def replicas(self) -> list[Replica]:
        """Those that have had a process. Serve's own list forgets one that has crashed, so these are Ray's actors."""
        actors = self._entries("actors", ray_namespace="serve")
        if len(actors) == _MOST_ENTRIES:  # those that have ended may have crowded out the others
            actors += self._entries("actors", ray_namespace="serve", state="ALIVE")
        found = {replica.actor_id: replica for replica in map(_replica_of, actors) if replica}
        return sorted(found.values(), key=lambda replica: (replica.application, replica.deployment, replica.id))

    def live_nodes(self) -> set[str]:
        return {str(node.get("node_id")) for node in self._entries("nodes", state="ALIVE")}

    def end_times(self) -> dict[str, float]:
        """By actor. The state API has no times."""
        actors = dig(self._body(("logical", "actors")), "data", "actors") or {}
        return {actor_id: float(dig(actor, "endTime") or 0) for actor_id, actor in actors.items()}

    def hidden_variables(self, replica: Replica) -> Json:
        """Those of `envFrom`, with the values that this replica was started with."""
        actors = self._entries("actors", detail="1", actor_id=replica.actor_id)
        if not actors:
            raise Unreadable("Ray has forgotten it", 404)
        sent = json_object(actors[0].get("serialized_runtime_env") or "{}").get("env_vars")
        return {name: dig(sent, name) for name in str(dig(sent, _HIDDEN_NAMES) or "").split()}

    def serve_log_name(self, replica: Replica) -> str | None:
        query = {"node_id": replica.node_id, "glob": f"serve/replica_*{replica.id}.log", "timeout": _NODE_SECONDS}
        by_category = dig(self._body(("api", "v0", "logs"), query), "data", "result") or {}
        return next((name for names in by_category.values() for name in names), None)

    def last_lines(self, file: dict[str, str], count: int | None) -> bytes:
        """All of them, without a count. `file` has the parameters by which Ray finds it."""
        query = {**file, "lines": str(count or -1), "timeout": _NODE_SECONDS}
        content: bytes = self._body(("api", "v0", "logs", "file"), query, is_text=True)["content"]
        release = RayRelease.parse(str(self._body(("api", "version")).get("ray_version", "")))
        return _without_marks(content) if release and release < _UNMARKED_FROM else content

    def _entries(self, resource: str, detail: str = "0", **filters: str) -> list[Json]:
        query: Query = {
            "limit": str(_MOST_ENTRIES),
            "detail": detail,
            "filter_keys": list(filters),
            "filter_predicates": ["="] * len(filters),
            "filter_values": list(filters.values()),
        }
        found = dig(self._body(("api", "v0", resource), query), "data", "result", "result")
        if not isinstance(found, list):
            raise Unreadable(f"Ray does not list its {resource}", 502)
        return mappings(found)

    def _body(self, path: tuple[str, ...], query: Query | None = None, *, is_text: bool = False) -> Json:
        reply = self._get(path, query, is_text=is_text)
        if reply.error == DELEGATED:
            raise Unreadable("the cluster checks callers with Kubernetes, and metaray does not send it your token", 403)
        if reply.code != 200:
            raise Unreadable(reply.error or f"Ray answers {reply.code} for /{'/'.join(path)}", 502)
        return reply.body


def _replica_of(actor: Json) -> Replica | None:
    name = str(actor.get("name") or "")
    if not name.startswith(_ACTOR_PREFIX) or not actor.get("pid") or not actor.get("node_id"):
        return None
    owner, _, replica_id = name.removeprefix(_ACTOR_PREFIX).rpartition("#")
    application, _, deployment = owner.rpartition("#")
    has_ended = actor.get("state") == "DEAD"
    return Replica(application, deployment, replica_id, actor["actor_id"], actor["node_id"], has_ended)


def _without_marks(content: bytes) -> bytes:
    """An older Ray sends `1` before each block of a file, and `0` before an error."""
    blocks = [content[start : start + _BLOCK_BYTES + 1] for start in range(0, len(content), _BLOCK_BYTES + 1)]
    for block in blocks:
        if not block.startswith(b"1"):
            raise Unreadable(" ".join(block[1:300].decode(errors="replace").split()), 502)
    return b"".join(block[1:] for block in blocks)
