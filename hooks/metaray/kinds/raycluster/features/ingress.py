"""`enableIngress` and `ingressOptions`: the dashboard from outside, by Ingress or by OpenShift Route."""

from metaray.kinds.raycluster import child_names, ray_ports
from metaray.kinds.raycluster.features.base import Feature
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.services import head_ports
from metaray.kube import kinds, labels
from metaray.kube.json import Json, present
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_CLASS = "kubernetes.io/ingress.class"


def want(sync: Sync, draft: Draft, cluster: Cluster) -> None:
    if cluster.head.enable_ingress:
        on_openshift = sync.controller.lists(kinds.ROUTE)
        build = _route if on_openshift and not cluster.settings.use_ingress_on_openshift else _ingress
        draft.provide(build(cluster), "enableIngress is set")
    for kind in (kinds.INGRESS, kinds.ROUTE):
        draft.drop_unwanted(kind, "the spec no longer asks for it")


def _labels(cluster: Cluster) -> dict[str, str]:
    return cluster.labels | {labels.IDENTIFIER: f"{cluster.name}-head"}


def _port(cluster: Cluster) -> int:
    return head_ports(cluster).get("dashboard") or ray_ports.from_outside(cluster.head, ray_ports.DASHBOARD)


def _ingress(cluster: Cluster) -> Json:
    options, annotations = cluster.head.ingress_options, cluster.passed_annotations
    path = {
        "path": options.path or "/",
        "pathType": options.path_type or "Prefix",
        "backend": {"service": {"name": cluster.head_service_name, "port": {"number": _port(cluster)}}},
    }
    spec = present(
        ingressClassName=annotations.pop(_CLASS, None),
        rules=[present(host=options.host, http={"paths": [path]})],
        tls=[present(**entry) for entry in options.tls],
    )
    return kinds.INGRESS.new(child_names.ingress(cluster.name), _labels(cluster), annotations, spec=spec)


def _route(cluster: Cluster) -> Json:
    name = child_names.route(cluster.name, cluster.meta.namespace)
    spec = {
        "to": {"kind": "Service", "name": cluster.head_service_name, "weight": 100},
        "port": {"targetPort": _port(cluster)},
        "wildcardPolicy": "None",
    }
    return kinds.ROUTE.new(name, _labels(cluster), cluster.passed_annotations, spec=spec)


FEATURE = Feature(children=want)
