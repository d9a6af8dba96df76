"""The names that we, or KubeRay, give to a cluster's children. Whatever has another name is the user's."""

from metaray.cluster.features import auth_options, autoscaler_rights, ingress
from metaray.kube import kinds, labels, names
from metaray.kube.json import dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.protocol.request import Parent


def is_derived(parent: Parent, kind: Kind, child: Meta) -> bool:
    if kind is kinds.POD:
        return not _is_copy_of_a_pod(child)
    name, group = parent.name, child.labels.get(labels.GROUP, "")
    if kind is kinds.SERVICE:
        chosen = dig(parent.spec, "headGroupSpec", "headService", "metadata", "name")
        fixed = (f"{name}-head-svc", f"{name}-headless", f"{name}-serve-svc")
        return child.name in (*fixed, chosen, dig(parent.status, "head", "serviceName")) or child.has_own_name_hash
    if kind is kinds.SECRET and child.name.startswith(f"{name}-ca-secret-"):
        return True
    rights = autoscaler_rights.object_names(name)
    known = {
        kinds.JOB: (names.tail(f"{name}-redis-cleanup", 63), f"{name}-finalizer"),
        kinds.SECRET: (*auth_options.secret_names(name), f"ray-head-secret-{name}", f"ray-worker-secret-{name}"),
        **dict.fromkeys((kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING), rights),
        kinds.VOLUME_CLAIM: (f"{name}-gcs-pvc",),
        kinds.INGRESS: (ingress.ingress_name(name),),
        kinds.ROUTE: (ingress.route_name(name, parent.metadata.namespace),),
        kinds.NETWORK_POLICY: (f"{name}-head", f"{name}-workers-{group}"),
        kinds.DISRUPTION_BUDGET: (f"{name}-head", f"{name}-worker-{names.suffix(group, 0)}"),
        kinds.ISSUER: (f"ray-selfsigned-issuer-{name}", f"ray-ca-issuer-{name}"),
        kinds.CERTIFICATE: (f"ray-ca-certificate-{name}", f"ray-head-cert-{name}", f"ray-worker-cert-{name}"),
        **dict.fromkeys(kinds.GANGS, (name, f"{name}-cluster", f"ray-{name}-pg")),
    }
    return child.name in known.get(kind, ())


def _is_copy_of_a_pod(pod: Meta) -> bool:
    """KubeRay's pods have no serial, and nothing tells them from their copies."""
    if labels.SERIAL not in pod.labels:
        return False
    if pod.labels.get(labels.NODE_TYPE) == "worker" and not names.is_workers(pod.name):
        return True
    applied = pod.annotations.get(labels.LAST_APPLIED)
    return bool(applied and f'"{pod.name}"' not in applied)  # parsing it for every pod would double a wide sync
