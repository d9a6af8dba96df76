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
    if kind is kinds.SECRET:
        return is_record(name, child.name) or is_copy(name, child.name)
    return child.name == f"{name}-{kind.name.lower()}"


def record(service: Meta, number: int) -> str:
    """The Secret that keeps a version's spec. The suffix sets it apart from that of an earlier service of this name."""
    return f"{service.name}-version-{number}-{names.suffix(f'{service.uid}/version', number)}"


def is_record(service: str, name: str) -> bool:
    found = re.fullmatch(rf"({re.escape(service)}-version-\d+)-\w+", name)
    return bool(found and names.has_suffix(name, found[1]))


def copy(service: str, content_hash: str, part: int) -> str:
    """A Secret that keeps files or variables as a version had them."""
    return f"{service}-copy-{content_hash}-{part}"


def is_copy(service: str, name: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(service)}-copy-[0-9a-f]{{16}}-\d+", name))


def _is_cluster(parent: Parent, name: str) -> bool:
    """The children are sorted out before the status is parsed, so this reads it as JSON."""
    if names.has_suffix(name, parent.name) or names.has_suffix(name, f"{parent.name}-raycluster"):
        return True
    serving = [dig(parent.status, key, "rayClusterName") for key in ("activeServiceStatus", "pendingServiceStatus")]
    retired = dig(parent.status, "retiredClusters")
    return name in serving or (isinstance(retired, dict) and name in retired)
