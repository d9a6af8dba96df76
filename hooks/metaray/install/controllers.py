"""What Metacontroller is told: our controllers, and the flags that it needs to be quick."""

from collections.abc import Collection
from hashlib import sha256

from metaray.install.crds import COMPOSITE, DECORATOR
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.routes import ROUTES, Route

HOOK_TIMEOUT = "20s"
_RESYNC_SECONDS = 600
"""Ends a back-off that Metacontroller has got into by itself. It costs a sync of every object, so it is slow."""
_LONGEST_SUFFIX = 20
"""A finalizer's name has 63 characters, and holds its controller's."""

FLAGS = {
    "client-go-qps": "1000",
    "client-go-burst": "2000",
    "workers": "16",
    "events-qps": "10",  # a refused create shows only in Events, which the default limit would make stale
    "events-burst": "100",
    "discovery-interval": "10s",
    "zap-log-level": "error",  # at `info` it logs every child in full, a new token's Secret too
}
ENVIRONMENT = {"GOGC": "40"}
"""Go's default lets Metacontroller's memory grow to twice its cache."""
_LABELS = {labels.PART_OF: "metaray"}
SELECTOR = f"{labels.PART_OF}=metaray,!{labels.WATCH_NAMESPACE}"
"""The controllers of the installation that serves every namespace."""


def resource(kind: Kind) -> Json:
    return {"apiVersion": kind.api_version, "resource": kind.plural}


def suffix(namespace: str) -> str:
    """What sets apart the cluster-wide objects of an installation for one namespace. The chart derives the same."""
    if len(namespace) > _LONGEST_SUFFIX:
        return f"-{namespace[:11]}-{sha256(namespace.encode()).hexdigest()[:8]}"
    return f"-{namespace}" if namespace else ""


def name_of(kind: Kind, namespace: str = "") -> str:
    """The name of a kind's controller. It is part of the finalizer that objects store, so it may never change."""
    return f"metaray-{kind.name.lower()}{suffix(namespace)}"


def controllers(url: str, optional: Collection[Kind] = ()) -> list[Json]:
    """The controllers for hooks at a URL. `optional` names the kinds whose CRDs the cluster has."""
    composites = [_composite(kind, url, optional) for kind in kinds.CHILDREN]
    return [*composites, *(_decorator(route, url) for route in ROUTES.values() if route.is_decorator)]


def janitor() -> Json:
    return kinds.JANITOR.new("metaray", _LABELS, spec={"selector": {"matchLabels": {labels.EXPIRED: "true"}}})


def is_updated(parent: Kind, child: Kind) -> bool:
    return child.in_place and parent is not kinds.JANITOR


def _webhook(url: str, path: str) -> Json:
    return {"webhook": {"url": url.rstrip("/") + path, "timeout": HOOK_TIMEOUT}}


def _composite(kind: Kind, url: str, optional: Collection[Kind]) -> Json:
    paths = {hook: f"/{kind.name.lower()}/{hook}" for hook in ("sync", "finalize", "customize")}
    spec: Json = {
        "generateSelector": kind is not kinds.JANITOR,
        "resyncPeriodSeconds": _RESYNC_SECONDS,
        "parentResource": {**resource(kind), "ignoreStatusChanges": True},
        "childResources": [
            {**resource(child), "updateStrategy": {"method": "InPlace" if is_updated(kind, child) else "OnDelete"}}
            for child in kinds.CHILDREN[kind]
            if not child.optional or child in optional
        ],
        "hooks": {hook: _webhook(url, path) for hook, path in paths.items() if path in ROUTES},
    }
    if kind is kinds.JANITOR:  # an installation for one namespace has its own
        spec["parentResource"]["labelSelector"] = {
            "matchExpressions": [{"key": labels.WATCH_NAMESPACE, "operator": "DoesNotExist"}]
        }
    return COMPOSITE.new(name_of(kind), _LABELS, spec=spec)


def _decorator(route: Route, url: str) -> Json:
    watched = resource(route.kind)
    if route.selector:
        requirements = [_requirement(key, value) for key, value in route.selector.items()]
        watched["labelSelector"] = {"matchExpressions": requirements}
    spec = {"resources": [watched], "hooks": {"sync": _webhook(url, route.path)}}
    return DECORATOR.new(f"metaray{route.path.replace('/', '-')}", _LABELS, spec=spec)


def _requirement(key: str, value: str | None) -> Json:
    if value:
        return {"key": key, "operator": "In", "values": [value]}
    return {"key": key, "operator": "Exists"}
