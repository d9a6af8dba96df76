"""`tlsOptions`: mutual TLS between Ray's processes, with a private authority run by cert-manager."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.kinds.raycluster import child_names, room
from metaray.kinds.raycluster.features import certificates
from metaray.kinds.raycluster.features.base import INSTALL_IT, Feature, RayPod, gate_problems
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import containers, kinds, labels
from metaray.kube.containers import env_entry, field_variable, variable
from metaray.kube.json import Json, pick
from metaray.kube.schema import Path
from metaray.protocol.pod import Pod
from metaray.protocol.request import Controller
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_VOLUME, _PATH = "ray-tls", "/etc/ray/tls"
_ENV = {
    "RAY_USE_TLS": "1",
    "RAY_TLS_SERVER_CERT": f"{_PATH}/tls.crt",
    "RAY_TLS_SERVER_KEY": f"{_PATH}/tls.key",
    "RAY_TLS_CA_CERT": f"{_PATH}/ca.crt",
}
# Python's own decoder reads the certificate, since not every Ray image has the openssl program.
_WAIT_FOR_ADDRESS = f"""\
import ipaddress, os, signal, ssl, time
signal.signal(signal.SIGTERM, lambda *_: os._exit(143))
def listed():
    names = ssl._ssl._test_decode_cert("{_PATH}/tls.crt").get("subjectAltName", ())
    return [ipaddress.ip_address(name.strip()) for kind, name in names if kind == "IP Address"]
print("Waiting for the certificate to list", os.environ["POD_IP"], flush=True)
while ipaddress.ip_address(os.environ["POD_IP"]) not in listed():
    time.sleep(0.5)
"""


def is_on(cluster: Cluster) -> bool:
    return bool(cluster.spec.tls_options and cluster.spec.tls_options.enabled)


def configure(pod: RayPod) -> None:
    cluster, group, spec = pod.cluster, pod.group, pod.spec
    if not is_on(cluster):
        return
    ray_processes = [pod.ray, *pod.grpc_clients]
    wait = {
        "name": "wait-for-tls-ip-san",
        **pick(group.ray_container, "image", "imagePullPolicy", "securityContext"),
        "command": containers.python(cluster.settings.shell, _WAIT_FOR_ADDRESS),
        "env": [field_variable("POD_IP", "status.podIP")],
        "resources": pod.sync.within_limits(room.CERTIFICATE_WAITER),
    }
    spec["initContainers"] = [wait, *spec.get("initContainers", [])]
    volume = {"name": _VOLUME, "secret": {"secretName": child_names.leaf_secret(cluster.name, group.node_type)}}
    for container in (wait, *ray_processes):
        containers.mount(spec, container, volume, _PATH, readOnly=True)
    for container in ray_processes:
        containers.append_absent(container, "env", *(variable(*item) for item in _ENV.items()))


def provide_certificates(sync: Sync, draft: Draft, cluster: Cluster) -> Wait | None:
    """Asks for the authority and both leaves. Returns what the first pods still wait for."""
    if not is_on(cluster):
        return None
    root, issuer = child_names.issuers(cluster.name)
    authority_secret = child_names.authority_secret(cluster.name, cluster.meta.uid)
    authority = {
        **_issued(cluster, root, authority_secret, duration="87600h0m0s", renew="720h0m0s"),
        "isCA": True,
        "commonName": f"ray-ca-{cluster.name}",
        "privateKey": {"algorithm": "RSA", "size": 4096},
        "usages": ["cert sign", "crl sign"],
    }
    leaves = {role: child_names.leaf_certificate(cluster.name, role) for role in child_names.NODE_TYPES}
    chain: list[tuple[kinds.Kind, str, str, Json]] = [
        (kinds.ISSUER, root, "selfsigned-issuer", {"selfSigned": {}}),
        (kinds.CERTIFICATE, child_names.authority_certificate(cluster.name), "ca-certificate", authority),
        (kinds.ISSUER, issuer, "ca-issuer", {"ca": {"secretName": authority_secret}}),
    ]
    for role, name in leaves.items():
        chain.append((kinds.CERTIFICATE, name, f"{role}-certificate", _leaf(sync, cluster, role, issuer)))
    for kind, name, component, spec in chain:
        draft.want(kind.new(name, cluster.labels | {"app.kubernetes.io/component": component}, spec=spec), "TLS is on")
    certificates.let_secrets_go_last(sync, draft)
    if sync.children.pods:  # each new pod's address has a leaf reissued, and the pod waits for that itself
        return None
    for name in leaves.values():
        certificate = sync.children.get(kinds.CERTIFICATE, name)
        if not certificate or not certificate.true_condition("Ready"):
            issuing = Wait(Cause.CREATING, f"Waiting for cert-manager to issue Certificate {name}")
            in_order = [child_names.authority_certificate(cluster.name), name]
            return certificates.why_overdue(sync, draft, in_order) or issuing
    return None


def why_uncertified(sync: Sync, draft: Draft, cluster: Cluster, unready: list[Pod]) -> Wait | None:
    """For pods that wait for a certificate with their address, if that is overdue."""
    waiting = [pod for pod in unready if is_on(cluster) and pod.status.pod_ip and not pod.is_running]
    for role in child_names.NODE_TYPES:
        pod = next((pod for pod in waiting if pod.metadata.labels.get(labels.NODE_TYPE) == role), None)
        if pod and (why := certificates.why_overdue(sync, draft, [child_names.leaf_certificate(cluster.name, role)])):
            return Wait(Cause.STARTING, f"Pod {pod.name} waits for a certificate with its address").because(why)
    return None


def missing_crds(cluster: Cluster, controller: Controller) -> Iterator[Problem]:
    if is_on(cluster) and not controller.manages(kinds.CERTIFICATE):
        yield Problem(("tlsOptions", "enabled"), f"needs cert-manager. {INSTALL_IT}")


def problems(cluster: Cluster) -> Iterator[Problem]:
    if cluster.spec.tls_options:
        yield from gate_problems(cluster, "RayClusterMTLS", "tlsOptions")
    if not is_on(cluster):
        return
    places: list[tuple[Path, Json]] = [(("autoscalerOptions",), cluster.spec.autoscaler_options.as_json())]
    for path, group in cluster.spec.groups_by_path:
        places.append(((*path, "template", "spec", "containers", 0), group.ray_container))
    for path, container in places:
        for name in _ENV:
            if env_entry(container, name):
                yield Problem((*path, "env"), f"cannot set {name} with tlsOptions.enabled")
        if containers.named(container.get("volumeMounts", []), _VOLUME) or containers.mount_at(container, _PATH):
            yield Problem((*path, "volumeMounts"), f"cannot use {_VOLUME} or {_PATH} with tlsOptions.enabled")


def _issued(cluster: Cluster, issuer: str, secret: str, *, duration: str, renew: str) -> Json:
    return {
        "issuerRef": {"name": issuer, "kind": "Issuer", "group": kinds.ISSUER.group},
        "secretName": secret,
        # With this label the cluster adopts the Secret, which is then collected with it.
        "secretTemplate": {"labels": {labels.CLUSTER: cluster.name, labels.CONTROLLER_UID: cluster.meta.uid}},
        "duration": duration,
        "renewBefore": renew,
    }


def _leaf(sync: Sync, cluster: Cluster, role: str, issuer: str) -> Json:
    pods = (pod for pod in sync.children.pods.values() if pod.metadata.labels.get(labels.NODE_TYPE) == role)
    addresses = {pod.status.pod_ip for pod in pods if pod.is_alive and pod.status.pod_ip}
    hosts = ["localhost", cluster.head_host] if role == "head" else ["localhost"]
    return {
        **_issued(cluster, issuer, child_names.leaf_secret(cluster.name, role), duration="2160h0m0s", renew="360h0m0s"),
        "usages": ["digital signature", "key encipherment", "server auth", "client auth"],
        "dnsNames": sorted(hosts),
        "ipAddresses": sorted({"127.0.0.1", *addresses}),
    }


FEATURE = Feature(problems=problems, missing_crds=missing_crds, children=provide_certificates, configure=configure)
