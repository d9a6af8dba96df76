"""`tlsOptions` with the real cert-manager."""

import subprocess
import time

import pytest

from metaray.kube.kinds import CERTIFICATE, ISSUER, RAY_CLUSTER, RESOURCE_QUOTA, SECRET
from tests.e2e.kube import until
from tests.e2e.light import light_cluster
from tests.manifests import cluster, group, job

TLS = {"enabled": True}
ON_EVERY_NODE = """
import os, ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On
ray.init()
ask = ray.remote(lambda: os.environ["RAY_USE_TLS"])
answers = ray.get([ask.options(scheduling_strategy=On(node["NodeID"], False)).remote() for node in ray.nodes()])
assert answers == ["1"] * 3, answers
"""
AS_THREE_CLIENTS = """
import grpc, os
authority, key, own = (open(f"/etc/ray/tls/{name}", "rb").read() for name in ("ca.crt", "tls.key", "tls.crt"))
address = os.environ["RAY_ADDRESS"]
for channel in (
    grpc.insecure_channel(address),
    grpc.secure_channel(address, grpc.ssl_channel_credentials(authority)),
    grpc.secure_channel(address, grpc.ssl_channel_credentials(authority, key, own)),
):
    try:
        grpc.channel_ready_future(channel).result(3)
        print("accepted")
    except grpc.FutureTimeoutError:
        print("refused")
"""


@pytest.fixture(scope="module", autouse=True)
def cert_manager():
    if subprocess.run(["kubectl", "get", "--raw", f"/apis/{CERTIFICATE.api_version}"], capture_output=True).returncode:
        pytest.skip("cert-manager is not installed")


def versions(kube):
    objects = (obj for kind in (CERTIFICATE, ISSUER, SECRET) for obj in kube.list(kind))
    return {obj["metadata"]["uid"]: obj["metadata"]["resourceVersion"] for obj in objects}


def has_no_keys(kube):
    until(lambda: not versions(kube), "the Certificates and Secrets to go", 30)
    time.sleep(3)  # cert-manager would have issued another by now
    return not versions(kube)


def test_ray_speaks_mutual_tls_with_a_first_and_a_later_worker_and_leaves_no_key(kube):
    kube.create(cluster(group(), tlsOptions=TLS))
    kube.wait(RAY_CLUSTER, "demo", 240, state="ready")
    kube.scale("demo", 2)
    kube.wait(RAY_CLUSTER, "demo", readyWorkerReplicas=2)
    before = versions(kube)
    kube.create(job(clusterSelector={"ray.io/cluster": "demo"}, entrypoint=f"python -c '{ON_EVERY_NODE}'"))
    assert kube.python_in(kube.workers()[0], AS_THREE_CLIENTS).split() == ["refused", "refused", "accepted"]
    assert kube.finished("job")["jobStatus"] == "SUCCEEDED"
    assert versions(kube).items() >= before.items()
    assert set(kube.identities("ray.io/cluster=demo").values()) == {0}
    kube.delete(RAY_CLUSTER, "demo")
    assert has_no_keys(kube)


def test_a_certificate_that_is_not_issued_is_named_and_no_pod_is_created(kube):
    kube.create(RESOURCE_QUOTA.new("none", spec={"hard": {"count/certificaterequests.cert-manager.io": "0"}}))
    kube.create(light_cluster(tlsOptions=TLS))
    message = kube.waiting(RAY_CLUSTER, "demo", "CertificateNotIssued", 60)
    assert message.startswith("cert-manager has not issued Certificate ray-ca-certificate-demo: ")
    assert kube.pods() == []
    kube.delete(RAY_CLUSTER, "demo")
    assert has_no_keys(kube)


@pytest.mark.parametrize("policy", ["Background", "Foreground"])
def test_a_secret_outlasts_its_certificate_and_no_more(kube, policy):
    kube.create(light_cluster(tlsOptions=TLS, suspend=True))
    until(lambda: sum(bool(c.get("status", {}).get("notAfter")) for c in kube.list(CERTIFICATE)) == 3, "three", 60)
    secret, certificate = "ray-head-secret-demo", "ray-head-cert-demo"
    until(lambda: certificate in str(kube.get(SECRET, secret)["metadata"].get("ownerReferences")), "its owner", 10)
    kube.patch(CERTIFICATE, certificate, {"metadata": {"finalizers": ["metaray.io/slow-collector"]}})
    first = kube.get(SECRET, secret)["metadata"]["uid"]
    kube.delete(RAY_CLUSTER, "demo", f"propagationPolicy={policy}")
    until(lambda: len(kube.list(CERTIFICATE)) == 1, "the other Certificates to go", 30)
    if policy == "Background":
        assert first in versions(kube)
    kube.patch(CERTIFICATE, certificate, {"metadata": {"finalizers": None}})
    assert has_no_keys(kube)
