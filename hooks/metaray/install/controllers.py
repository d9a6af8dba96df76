"""What Metacontroller is told: our controllers, and the flags that it needs to be quick."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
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


@dataclass(frozen=True)
class Composite:
    """A CompositeController."""

    name: str
    kind: Kind
    hooks: Mapping[str, str]
    """The path of each."""
    selector: Mapping[str, str | None] = field(default_factory=dict)
    """The labels of its parents. None stands for any value."""
    without: str = ""
    """A label that its parents lack."""


def _for_every_parent(kind: Kind) -> Composite:
    paths = {hook: f"/{kind.name.lower()}/{hook}" for hook in ("sync", "finalize", "customize")}
    return Composite(name_of(kind), kind, {hook: path for hook, path in paths.items() if path in ROUTES})


# Where parents are selected, the finalize hook is called for living ones too. It has a path of its own there, since
# during an upgrade the older hooks would take such a parent for a deleted one.
COMPOSITES = (
    Composite(
        "metaray-plain-raycluster", kinds.RAY_CLUSTER, {"sync": "/raycluster/sync"}, without=labels.NEEDS_CLEANUP
    ),
    Composite(
        name_of(kinds.RAY_CLUSTER),
        kinds.RAY_CLUSTER,
        {"sync": "/raycluster/sync", "finalize": "/raycluster/release"},
        selector={labels.NEEDS_CLEANUP: None},
    ),
    Composite(
        name_of(kinds.RAY_JOB),
        kinds.RAY_JOB,
        {"sync": "/rayjob/sync", "finalize": "/rayjob/release"},
        without=labels.SETTLED,
    ),
    _for_every_parent(kinds.RAY_SERVICE),
    _for_every_parent(kinds.RAY_CRON_JOB),
    _for_every_parent(kinds.RAY_CLUSTER_POOL),
    # An installation for one namespace has its own.
    replace(_for_every_parent(kinds.JANITOR), without=labels.WATCH_NAMESPACE),
)


def controllers(url: str, optional: Collection[Kind] = ()) -> list[Json]:
    """The controllers for hooks at a URL. `optional` names the kinds whose CRDs the cluster has."""
    composites = [_composite(composite, url, optional) for composite in COMPOSITES]
    return [*composites, *(_decorator(route, url) for route in ROUTES.values() if route.is_decorator)]


def janitor() -> Json:
    return kinds.JANITOR.new("metaray", _LABELS, spec={"selector": {"matchLabels": {labels.EXPIRED: "true"}}})


def is_updated(parent: Kind, child: Kind) -> bool:
    return child.in_place and parent is not kinds.JANITOR


def _webhook(url: str, path: str) -> Json:
    return {"webhook": {"url": url.rstrip("/") + path, "timeout": HOOK_TIMEOUT}}


def _composite(composite: Composite, url: str, optional: Collection[Kind]) -> Json:
    kind = composite.kind
    spec: Json = {
        "generateSelector": kind is not kinds.JANITOR,
        "resyncPeriodSeconds": _RESYNC_SECONDS,
        "parentResource": {**_selected(kind, composite.selector, composite.without), "ignoreStatusChanges": True},
        "childResources": [
            {**resource(child), "updateStrategy": {"method": "InPlace" if is_updated(kind, child) else "OnDelete"}}
            for child in kinds.CHILDREN[kind]
            if not child.optional or child in optional
        ],
        "hooks": {hook: _webhook(url, path) for hook, path in composite.hooks.items()},
    }
    return COMPOSITE.new(composite.name, _LABELS, spec=spec)


def _decorator(route: Route, url: str) -> Json:
    watched = _selected(route.kind, route.selector, route.without)
    if route.ignores_status:
        watched["ignoreStatusChanges"] = True
    spec = {"resources": [watched], "hooks": {"sync": _webhook(url, route.path)}}
    return DECORATOR.new(f"metaray{route.path.replace('/', '-')}", _LABELS, spec=spec)


def _selected(kind: Kind, selector: Mapping[str, str | None], without: str) -> Json:
    requirements = [_requirement(key, value) for key, value in selector.items()]
    if without:
        requirements.append({"key": without, "operator": "DoesNotExist"})
    if not requirements:
        return resource(kind)
    return {**resource(kind), "labelSelector": {"matchExpressions": requirements}}


def _requirement(key: str, value: str | None) -> Json:
    if value:
        return {"key": key, "operator": "In", "values": [value]}
    return {"key": key, "operator": "Exists"}
