"""What changes around an installation while it runs."""

import json
import time
from importlib.metadata import version

import pytest

from metaray.install import crds
from metaray.kube.kinds import RAY_CLUSTER, ROUTE, SECRET
from tests.e2e.kube import Kube, new_namespace, until
from tests.e2e.light import light_cluster, light_group
from tests.e2e_install.commands import CHART, METARAY, helm, put_certificate, run, uids
from tests.manifests import cluster, group
from tests.upgrade import release

_OPEN = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
ROUTES = crds.CRD.new(
    f"{ROUTE.plural}.{ROUTE.group}",
    spec={
        "group": ROUTE.group,
        "names": {"kind": ROUTE.name, "plural": ROUTE.plural},
        "scope": "Namespaced",
        "versions": [{"name": ROUTE.version, "served": True, "storage": True, "schema": _OPEN}],
    },
)


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    """A cluster made under the released chart, which is then upgraded with the values that it has stored."""
    directory = tmp_path_factory.mktemp("installation")
    run("kubectl", "apply", "-f", f"{CHART}/plain/namespace.yaml")
    run("kubectl", "apply", "-f", "-", stdin=json.dumps(ROUTES))
    put_certificate(directory)
    old = release.unpack(directory) / "metacontroller"
    values = f"hooks.tlsSecretName=hooks-tls,hooks.image.tag={version('metaray')}"  # the only image that is loaded
    helm("install", "--take-ownership", "--force-conflicts", f"--set={values}", chart=old)
    with new_namespace() as client:
        client.create(light_cluster(light_group(1)))
        client.wait(RAY_CLUSTER, "demo", state="ready")
        before = uids(client)
        helm("upgrade", "--reuse-values", "--force-conflicts", "--set=admissionPolicy.action=Deny")
        until(lambda: len(Kube("metaray").pods("metaray.io/component=metacontroller")) == 1, "the old pod to go")
        see_it_work(client)
        yield client
        assert before.items() <= uids(client).items()
        client.delete(RAY_CLUSTER, "demo")
        until(lambda: not client.get(RAY_CLUSTER, "demo"), "the cluster to go")
    run("helm", "uninstall", "metaray", "-n", "metaray", "--wait")


def see_it_work(kube, seconds=60):
    replicas = kube.status(RAY_CLUSTER, "demo")["desiredWorkerReplicas"] + 1
    kube.scale("demo", replicas)
    kube.wait(RAY_CLUSTER, "demo", seconds, readyWorkerReplicas=replicas)


def test_metacontroller_lacks_no_right(kube):
    assert "forbidden" not in run("kubectl", "logs", "-n", "metaray", "deployment/metaray-metacontroller")
    run(METARAY, "doctor")


def test_the_policy_can_deny(kube):
    with pytest.raises(AssertionError, match=r"workerGroupSpecs\[small\].maxReplicas: cannot be negative or below"):
        kube.create(cluster(group(minReplicas=2, maxReplicas=1), name="bad"))


def test_a_new_token_certificate_and_ca_need_no_restart(kube, tmp_path):
    system = Kube("metaray")
    before = system.identities("metaray.io/component")
    system.patch(SECRET, "metaray-caller", {"stringData": {"token": "renewed"}})
    put_certificate(tmp_path)
    authority = (tmp_path / "tls.crt").read_text()
    for pod in system.pods("metaray.io/component"):
        name, is_hooks = pod["metadata"]["name"], pod["metadata"]["labels"]["metaray.io/component"] == "hooks"
        system.kubectl("annotate", "pod", name, "renewed=true")  # the kubelet then refreshes its volumes at once
        read = ("exec", name, "-c", "hooks" if is_hooks else "proxy", "--", "cat")
        files = ("/etc/metaray/caller/token", "/etc/metaray/tls/ca.crt")
        until(lambda read=read, files=files: system.kubectl(*read, *files) == f"renewed{authority}", "the new files")
    log = ("logs", "deployment/metaray-metacontroller", "-c", "proxy")
    until(lambda: "nginx is reloaded" in system.kubectl(*log), "the reload")
    see_it_work(kube)
    assert system.identities("metaray.io/component") == before


def test_an_optional_crd_is_removed_and_nothing_stops_even_after_a_restart(kube):
    assert ROUTE.group in run("kubectl", "get", "compositecontroller/metaray-raycluster", "-o", "json")
    run("kubectl", "delete", "crd", ROUTES["metadata"]["name"])
    time.sleep(12)  # Metacontroller's discovery interval
    see_it_work(kube)
    run("kubectl", "delete", "pods", "-n", "metaray", "--selector=metaray.io/component=metacontroller")
    see_it_work(kube, 90)
    run(METARAY, "doctor")
