"""The names that we, or KubeRay, give to a service's children. Whatever has another name is the user's."""

import re

from metaray.kinds.raycluster.child_names import head_service, serve_service
from metaray.kube import kinds, names
from metaray.kube.json import dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.protocol.request import Parent


def is_derived(parent: Parent, kind: Kind, child: Meta) -> bool:
    name = parent.name
    if kind is kinds.RAY_CLUSTER:
        return _is_cluster(parent, child.name)
    if kind is kinds.JOB:
        cluster, _, config_hash = child.name.rpartition("-")
        return bool(re.fullmatch(r"[0-9a-f]{8}", config_hash)) and cluster.startswith(f"{name}-")
    if kind is kinds.SERVICE:
        chosen = dig(parent.spec, "serveService", "metadata", "name")
        return child.name in (head_service(name), serve_service(name), chosen) or child.has_own_name_hash
    return child.name == f"{name}-{kind.name.lower()}"


def _is_cluster(parent: Parent, name: str) -> bool:
    """The children are sorted out before the status is parsed, so this reads it as JSON."""
    if names.has_suffix(name, parent.name) or names.has_suffix(name, f"{parent.name}-raycluster"):
        return True
    serving = [dig(parent.status, key, "rayClusterName") for key in ("activeServiceStatus", "pendingServiceStatus")]
    retired = dig(parent.status, "retiredClusters")
    return name in serving or (isinstance(retired, dict) and name in retired)
