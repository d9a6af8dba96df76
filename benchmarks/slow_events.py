"""A namespace whose Events hang in an admission webhook, and a cluster elsewhere."""

from __future__ import annotations

import base64
import ssl
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import workloads
from kube import ApiError, Kube, Object, until
from kubelet import NODE, SimulatedNode
from simulated import Clusters

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
WEBHOOK_TIMEOUT_SECONDS = 10
"""Kubernetes' default."""
STARTS_PER_SECOND = 4


class Webhook(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, certificate: Path, key: Path) -> None:
        super().__init__(("127.0.0.1", 0), Hang)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """The API server hangs up."""


class Hang(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read()


@contextmanager
def hanging_events(kube: Kube, namespace: str) -> Iterator[None]:
    with TemporaryDirectory() as folder:
        key, certificate = Path(folder, "key"), Path(folder, "certificate")
        subject = ("-subj", "/CN=slow", "-addext", "subjectAltName=IP:127.0.0.1")
        new_key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", key)
        subprocess.run(
            ["openssl", "req", "-x509", *new_key, "-out", certificate, *subject], check=True, capture_output=True
        )
        server, authority = Webhook(certificate, key), base64.b64encode(certificate.read_bytes()).decode()
    hook = {
        "name": "slow.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": WEBHOOK_TIMEOUT_SECONDS,
        "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}/", "caBundle": authority},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["events"]}],
    }
    kube.call("POST", CONFIGURATIONS, {"metadata": {"name": namespace}, "webhooks": [hook]})
    try:
        until(lambda: _hangs(kube, namespace), 30, "the webhook")
        yield
    finally:
        kube.call("DELETE", f"{CONFIGURATIONS}/{namespace}")
        server.shutdown()


def _hangs(kube: Kube, namespace: str) -> bool:
    event = {"metadata": {"name": "probe"}, "involvedObject": {"namespace": namespace}}
    try:
        kube.call("POST", f"/api/v1/namespaces/{namespace}/events?dryRun=All&timeout=1s", event)
    except ApiError as error:
        return error.code >= 500
    return False


def slow_events(kube: Kube, namespace: str, count: int = 100) -> Object:
    """Clusters start in a namespace whose Events hang: the wait for a cluster in another, before and meanwhile."""
    other = kube.namespace("bench")
    SimulatedNode(kube, namespace)
    SimulatedNode(kube, other)
    slow, others = Clusters(kube, namespace), Clusters(kube, other)

    def wait_of(name: str) -> float:
        time.sleep(0.5)
        start = time.monotonic()
        kube.create(workloads.cluster(name, 1, NODE), other)
        until(lambda: others.is_ready(name, 1), 1200, "the other cluster", 0.01)
        return time.monotonic() - start

    def start_clusters() -> None:
        for number in range(count):
            kube.create(workloads.cluster(f"c{number}", 1, NODE), namespace)
            time.sleep(1 / STARTS_PER_SECOND)

    before = [wait_of(f"before{number}") for number in range(5)]
    meanwhile: list[float] = []
    with hanging_events(kube, namespace):
        starting = threading.Thread(target=start_clusters, daemon=True)
        starting.start()
        while starting.is_alive():
            meanwhile.append(wait_of(f"meanwhile{len(meanwhile)}"))
        ready = sum(slow.is_ready(name, 1) for name in list(slow.status))
    return {
        "before_seconds": statistics.median(before),
        "meanwhile_seconds": statistics.median(meanwhile),
        "slowest_seconds": max(meanwhile),
        "ready_in_slow_namespace": ready,
        "events_lost_elsewhere": others.missing_events(),
    }
