"""The names that we, or KubeRay, give to a cluster's children. Whatever has another name is the user's."""

from collections.abc import Callable

from metaray.kube import kinds, labels, names
from metaray.kube.json import dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.protocol.request import Parent

NODE_TYPES = ("head", "worker")


def head_service(owner: str) -> str:
    return f"{owner}-head-svc"


def serve_service(owner: str) -> str:
    return f"{owner}-serve-svc"


def headless_service(cluster: str) -> str:
    return f"{cluster}-headless"


def redis_cleanup_job(cluster: str) -> str:
    return names.tail(f"{cluster}-redis-cleanup", 63)


def finalizer_job(cluster: str) -> str:
    return f"{cluster}-finalizer"


def token_secrets(cluster: str) -> tuple[str, str]:
    """KubeRay's name, and ours for when that one is taken."""
    return names.tail(cluster), f"{cluster}-ray-token"


def autoscaler_rights(cluster: str) -> tuple[str, str]:
    """The same two, for the ServiceAccount, the Role and the RoleBinding."""
    return names.tail(cluster), f"{cluster}-autoscaler"


def gcs_claim(cluster: str) -> str:
    return f"{cluster}-gcs-pvc"


def ingress(cluster: str) -> str:
    return names.tail(f"{cluster}-head-ingress")


def route(cluster: str, namespace: str) -> str:
    """OpenShift joins the name and the namespace into one label of the host name."""
    return names.tail(f"{cluster}-head-route"[: max(51 - len(namespace), 1)]).rstrip("-")


def network_policy(cluster: str, worker_group: str | None) -> str:
    return f"{cluster}-head" if worker_group is None else f"{cluster}-workers-{worker_group}"


def disruption_budget(cluster: str, worker_group: str | None) -> str:
    return f"{cluster}-head" if worker_group is None else f"{cluster}-worker-{names.suffix(worker_group, 0)}"


def issuers(cluster: str) -> tuple[str, str]:
    """That of the authority, and that of the leaves."""
    return f"ray-selfsigned-issuer-{cluster}", f"ray-ca-issuer-{cluster}"


def authority_certificate(cluster: str) -> str:
    return f"ray-ca-certificate-{cluster}"


def authority_secret(cluster: str, uid: str) -> str:
    return f"{cluster}-ca-secret-{uid[:8]}"


def leaf_certificate(cluster: str, node_type: str) -> str:
    return f"ray-{node_type}-cert-{cluster}"


def leaf_secret(cluster: str, node_type: str) -> str:
    return f"ray-{node_type}-secret-{cluster}"


def native_pod_group(cluster: str) -> str:
    return f"{cluster}-cluster"


def volcano_pod_group(owner: str) -> str:
    return f"ray-{owner}-pg"


_OF_KIND: dict[Kind, Callable[[str, Meta], tuple[str, ...]]] = {
    kinds.SERVICE: lambda name, _: (head_service(name), headless_service(name), serve_service(name)),
    kinds.JOB: lambda name, _: (redis_cleanup_job(name), finalizer_job(name)),
    kinds.SECRET: lambda name, _: (*token_secrets(name), *(leaf_secret(name, role) for role in NODE_TYPES)),
    **dict.fromkeys((kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING), lambda name, _: autoscaler_rights(name)),
    kinds.VOLUME_CLAIM: lambda name, _: (gcs_claim(name),),
    kinds.INGRESS: lambda name, _: (ingress(name),),
    kinds.NETWORK_POLICY: lambda name, child: _for_its_group(network_policy, name, child),
    kinds.DISRUPTION_BUDGET: lambda name, child: _for_its_group(disruption_budget, name, child),
    kinds.ISSUER: lambda name, _: issuers(name),
    kinds.CERTIFICATE: lambda name, _: (authority_certificate(name), *(leaf_certificate(name, r) for r in NODE_TYPES)),
    **dict.fromkeys(kinds.GANGS, lambda name, _: (name, native_pod_group(name), volcano_pod_group(name))),
}


def is_derived(parent: Parent, kind: Kind, child: Meta) -> bool:
    if kind is kinds.POD:
        return not _is_copy_of_a_pod(child)
    if kind is kinds.ROUTE:
        return child.name == route(parent.name, parent.metadata.namespace)
    if kind in _OF_KIND and child.name in _OF_KIND[kind](parent.name, child):
        return True
    if kind is kinds.SERVICE:
        chosen = dig(parent.spec, "headGroupSpec", "headService", "metadata", "name")
        return child.name in (chosen, dig(parent.status, "head", "serviceName")) or child.has_own_name_hash
    return kind is kinds.SECRET and child.name.startswith(authority_secret(parent.name, ""))  # a backup has another UID


def _for_its_group(name_of: Callable[[str, str | None], str], cluster: str, child: Meta) -> tuple[str, str]:
    return name_of(cluster, None), name_of(cluster, child.labels.get(labels.GROUP, ""))


def _is_copy_of_a_pod(pod: Meta) -> bool:
    """KubeRay's pods have no serial, so they cannot be told from their copies."""
    if labels.SERIAL not in pod.labels:
        return False
    if pod.labels.get(labels.NODE_TYPE) == "worker" and not names.is_workers(pod.name):
        return True
    applied = pod.annotations.get(labels.LAST_APPLIED)
    return bool(applied and f'"{pod.name}"' not in applied)  # parsing it for every pod would double a wide sync
