"""The RBAC rules of the hooks, which only read, and of Metacontroller, which gets only our kinds."""

from collections.abc import Iterable

from metaray.install import crds
from metaray.kinds.raycluster.features import autoscaler_rights
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.kube.kinds import Kind

_WATCH = ("get", "list", "watch")
_CHILD_KINDS = list(kinds.BY_KEY.values())


def _rules(which: Iterable[Kind], *verbs: str, subresource: str = "") -> list[Json]:
    by_group: dict[str, set[str]] = {}
    for kind in which:
        by_group.setdefault(kind.group, set()).add(kind.plural + subresource)
    return [
        {"apiGroups": [group], "resources": sorted(resources), "verbs": list(verbs)}
        for group, resources in sorted(by_group.items())
    ]


HOOKS = [
    *_rules([*_CHILD_KINDS, *kinds.RAY, kinds.CONFIG_MAP, kinds.CONTROLLER_REVISION, kinds.NAMESPACE], "get"),
    *_rules([kinds.POD], "get", subresource="/log"),
    *_rules([*kinds.RAY, kinds.POD, kinds.JOB, kinds.EVENT, kinds.ENDPOINT_SLICE], "list"),
    *_rules([kinds.LIMIT_RANGE, kinds.RESOURCE_QUOTA], "list"),
]
PROXY = _rules([kinds.SERVICE, kinds.POD], "get", subresource="/proxy")
"""What the hooks need besides, with the setting `useKubernetesProxy`."""

METACONTROLLER = [
    *_rules([crds.COMPOSITE, crds.DECORATOR, crds.REVISION, crds.CRD, kinds.NAMESPACE], "list", "watch"),
    *_rules(_CHILD_KINDS, *_WATCH, "create", "update", "delete"),
    *_rules(kinds.CHILDREN, *_WATCH, "update"),
    *_rules(kinds.CHILDREN, "update", subresource="/status"),
    *_rules(kinds.CHILDREN, "update", subresource="/finalizers"),
    *_rules([kinds.EVENT], "create", "patch"),
    *_rules([kinds.CONTROLLER_REVISION], "create"),
    *autoscaler_rights.RULES,  # nobody may create a Role with rights that they lack
]


def in_one_namespace(rules: list[Json]) -> list[Json]:
    """Those of the rules that a Role can grant."""
    outside = {kind.plural for kind in crds.CLUSTER_SCOPED}
    narrowed = []
    for rule in rules:
        resources = [resource for resource in rule["resources"] if resource.partition("/")[0] not in outside]
        if resources:
            narrowed.append(rule | {"resources": resources})
    return narrowed


def beyond_one_namespace(namespace: str, janitor: str) -> dict[str, list[Json]]:
    """What each component of an installation for one namespace needs from a ClusterRole."""

    def only(rules: list[Json], *names: str) -> list[Json]:
        return [{**rule, "resourceNames": list(names)} for rule in rules]

    janitors = [
        rule for part in ("", "/status", "/finalizers") for rule in _rules([kinds.JANITOR], "update", subresource=part)
    ]
    return {
        "hooks": [
            *only(_rules([kinds.NAMESPACE], "get"), namespace, "kube-system", "default"),  # see Sync.lasting_owner
            *_rules([kinds.GATEWAY], "get"),  # a gatewayRef may name another namespace
        ],
        "metacontroller": [
            *_rules([crds.COMPOSITE, crds.DECORATOR, crds.CRD, kinds.JANITOR], "list", "watch"),
            *only(_rules([kinds.NAMESPACE], "list", "watch"), namespace),
            *only([*_rules([kinds.JANITOR], "get"), *janitors], janitor),
        ],
    }
