"""What the nginx in front of Metacontroller needs to know of us. `metacontroller/proxy` holds its configuration."""

from metaray.install import crds
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.kube.kinds import Kind

API_PORT, HOOKS_PORT = 16443, 18000

_OWN = (crds.COMPOSITE, crds.DECORATOR, crds.REVISION, crds.CRD, kinds.NAMESPACE, kinds.EVENT)
"""The kinds that Metacontroller uses for itself."""
_VERBS = ["create", "delete", "get", "list", "patch", "update", "watch"]


def fixed_answers() -> dict[str, Json]:
    """What nginx answers by itself, by the files' names."""
    return _discovery() | {"crds.json": _parents_crds()}


def _parents_crds() -> Json:
    """All that Metacontroller reads of a CRD is whether a parent kind has a status."""
    items = [
        crds.CRD.new(
            f"{kind.plural}.{kind.group}", spec={"versions": [{"name": kind.version, "subresources": {"status": {}}}]}
        )
        for kind in kinds.CHILDREN
    ]
    return {"apiVersion": crds.CRD.api_version, "kind": f"{crds.CRD.name}List", "metadata": {}, "items": items}


def _discovery() -> dict[str, Json]:
    """The answers to `/api` and `/apis`."""
    groups: dict[str, dict[str, list[Json]]] = {}
    for kind in dict.fromkeys((*_OWN, kinds.CONTROLLER_REVISION, *kinds.CHILDREN, *kinds.BY_KEY.values())):
        groups.setdefault(kind.group, {}).setdefault(kind.version, []).append(_resource(kind))
    items = [
        {"metadata": {"name": group}, "versions": [{"version": v, "resources": found} for v, found in versions.items()]}
        for group, versions in groups.items()
    ]
    envelope = {"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList"}
    return {
        "api.json": {**envelope, "items": [item for item in items if item["metadata"] == {"name": ""}]},
        "apis.json": {**envelope, "items": [item for item in items if item["metadata"] != {"name": ""}]},
    }


def _resource(kind: Kind) -> Json:
    described = {"responseKind": {"group": kind.group, "version": kind.version, "kind": kind.name}, "verbs": _VERBS}
    return {
        "resource": kind.plural,
        "singularResource": kind.name.lower(),
        "scope": "Cluster" if kind in crds.CLUSTER_SCOPED else "Namespaced",
        **described,
        "subresources": [{"subresource": "status", **described}] if kind in kinds.CHILDREN else [],
    }
