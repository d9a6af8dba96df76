"""A mutating webhook that the test itself serves. The API server must share its loopback, as on the testbed."""

import base64
import json
import ssl
import subprocess
from contextlib import contextmanager

from tests.e2e.kube import until
from tests.manifests import IMAGE
from tests.servers import serving

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


@contextmanager
def mesh(kube, directory):
    """Puts a proxy that never exits first in every pod of the namespace, whatever the pod's labels say."""
    key, certificate = directory / "key", directory / "certificate"
    subject = ("-subj", "/CN=mesh", "-addext", "subjectAltName=IP:127.0.0.1")
    files = ("-keyout", key, "-out", certificate)
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", *files, *subject]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    proxy = {"name": "mesh-proxy", "image": IMAGE, "command": ["bash", "-c", "trap exit TERM; sleep 1d & wait"]}
    patch = base64.b64encode(json.dumps([{"op": "add", "path": "/spec/containers/0", "value": proxy}]).encode())

    def admit(request):
        review = json.loads(request.body)
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        return 200, review | {"response": response | {"patch": patch.decode()}}

    with serving(admit, tls=tls) as address:
        hook = {
            "name": "mesh.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {
                "url": f"https://{address}/",
                "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": kube.namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        }
        kube.call("POST", CONFIGURATIONS, {"metadata": {"name": kube.namespace}, "webhooks": [hook]})
        probe = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}}
        probe["spec"] = {"containers": [{"name": "own", "image": IMAGE}]}
        try:
            until(lambda: len(kube.create(probe, "&dryRun=All")["spec"]["containers"]) == 2, "the webhook")
            yield
        finally:
            kube.call("DELETE", f"{CONFIGURATIONS}/{kube.namespace}")
