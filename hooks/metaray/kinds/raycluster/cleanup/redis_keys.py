"""Which keys in Redis are a head's, and whether another cluster uses them too."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass

from metaray.kinds.raycluster.features import fault_tolerance
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json, compact, dig
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod
from metaray.reconcile.facts import Get, List
from metaray.reconcile.sync import Sync

_REDIS_PORT = "6379"


@dataclass(frozen=True)
class _Keys:
    prefix: str
    service: tuple[str, str, str] | None
    """The name, namespace and port of Redis's Service. Any other address could lead to any Redis."""

    def include(self, other: "_Keys") -> bool:
        """Ray's cleanup removes the keys that start with the prefix and an `@`."""
        is_another_redis = self.service and other.service and self.service != other.service
        return not is_another_redis and f"{other.prefix}@".startswith(f"{self.prefix}@")


def other_user(sync: Sync, cluster: Cluster) -> str | None:
    """Who would lose keys by this cluster's cleanup. Of clusters that go together, the last to lose its head cleans."""
    own = _of_cluster(sync, cluster)
    return next((user for user, keys in _of_others(sync) if own.include(keys)), None)


def _of_others(sync: Sync) -> Iterator[tuple[str, _Keys]]:
    for namespace in sync.settings.namespaces or [""]:
        for found in sync.facts.ask(List(kinds.RAY_CLUSTER, namespace)):
            stored = Object.model_validate(found)
            observed = None if stored.metadata.is_terminating else ObservedCluster.of(sync, stored)
            if observed and fault_tolerance.uses_redis(observed.cluster):
                other = Cluster(stored.metadata, observed.cluster.spec, sync.settings)
                yield f"RayCluster {other.meta.namespace}/{other.name}", _of_cluster(sync, other)
        # A head keeps the prefix that it started with, and may outlive its cluster.
        for found in sync.facts.ask(List(kinds.POD, namespace, f"{labels.NODE_TYPE}=head")):
            head = Pod.model_validate(found)
            meta = head.metadata
            if fault_tolerance.PREFIX_ANNOTATION in meta.annotations and not head.is_dead and not sync.claims(meta):
                env = containers.main_container(found["spec"], meta.applied_container).get("env", [])
                yield f"pod {meta.namespace}/{meta.name}", _keys(sync, meta.namespace, env)


def _of_cluster(sync: Sync, cluster: Cluster) -> _Keys:
    return _keys(sync, cluster.meta.namespace, fault_tolerance.head_variables(cluster, cluster.head.ray_container))


def _keys(sync: Sync, namespace: str, env: list[Json]) -> _Keys:
    prefix = _value(sync, namespace, env, fault_tolerance.PREFIX_VARIABLE)
    return _Keys(prefix, _service(sync, namespace, _value(sync, namespace, env, fault_tolerance.ADDRESS_VARIABLE)))


def _service(sync: Sync, namespace: str, address: str) -> tuple[str, str, str] | None:
    host, _, port = address.rpartition("://")[2].rpartition("@")[2].lower().partition(":")
    short = host.removesuffix(".").removesuffix(f".{sync.settings.cluster_domain}").removesuffix(".svc")
    name, _, rest = short.partition(".")
    if not name[:1].isalpha() or "." in rest or "," in address:
        return None
    return name, rest or namespace, port.partition("/")[0] or _REDIS_PORT


def _value(sync: Sync, namespace: str, env: list[Json], name: str) -> str:
    """A variable as the kubelet sets it. For a source that only the kubelet can read, its description stands in."""
    index = max((index for index, entry in enumerate(env) if entry["name"] == name), default=None)
    if index is None:
        return f"$({name})"
    if source := env[index].get("valueFrom"):
        return _read(sync, namespace, source) or f"$({compact([namespace, source])})"

    def expanded(reference: re.Match[str]) -> str:
        return _value(sync, namespace, env[:index], reference[1]) if reference[1] else "$"

    return containers.REFERENCE.sub(expanded, env[index].get("value", ""))


def _read(sync: Sync, namespace: str, source: Json) -> str:
    if reference := source.get("configMapKeyRef"):
        return _entry(sync, Get(kinds.CONFIG_MAP, namespace, reference.get("name", "")), reference["key"])
    if reference := source.get("secretKeyRef"):
        encoded = _entry(sync, Get(kinds.SECRET, namespace, reference.get("name", "")), reference["key"])
        return base64.b64decode(encoded).decode(errors="replace")
    return namespace if dig(source, "fieldRef", "fieldPath") == "metadata.namespace" else ""


def _entry(sync: Sync, holder: Get, key: str) -> str:
    return str(dig(sync.facts.ask(holder), "data", key) or "") if holder.name else ""
