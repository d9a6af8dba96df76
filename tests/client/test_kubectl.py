"""What a client relies on in the real kubectl."""

import json
import shutil
import subprocess

import pytest

from metaray.client import Client, NoCluster
from metaray.clients import kubectl_creator
from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.kube.kinds import SECRET
from tests.servers import serving, write_kubeconfig

pytestmark = pytest.mark.skipif(not shutil.which("kubectl"), reason="needs kubectl")
SECRETS = {"name": "secrets", "singularName": "secret", "namespaced": True, "kind": "Secret", "verbs": ["create"]}
DISCOVERY = {
    "/api": {"kind": "APIVersions", "versions": ["v1"]},
    "/apis": {"kind": "APIGroupList", "apiVersion": "v1", "groups": []},
    "/api/v1": {"kind": "APIResourceList", "groupVersion": "v1", "resources": [SECRETS]},
}


def respond(request):
    if request.command == "GET":
        return 200, DISCOVERY.get(request.path.partition("?")[0], {})
    obj = json.loads(request.body)
    if obj["metadata"]["name"] == "refused":
        return 403, {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 403, "message": "not for you"}
    return 201, obj | {"metadata": obj["metadata"] | {"uid": request.path.split("/")[4]}}


def test_one_kubectl_answers_for_each_object_as_it_comes_and_a_refusal_is_that_objects(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "cache"))
    monkeypatch.setattr(kubectl_creator, "PATIENCE_SECONDS", 60)
    creator = kubectl_creator.Creator()
    with serving(respond) as address:
        kubectl = Kubectl(write_kubeconfig(tmp_path / "config", address))

        def create(name, namespace="a", size=1):
            secret = SECRET.new(name, data={"key": "AAAA" * size}) | {
                "metadata": {"name": name, "namespace": namespace}
            }
            return creator.create(kubectl, secret)["uid"]

        assert create("one") == "a"
        first = creator._process
        assert ([create("two", "b", 300_000), create("three")], creator._process) == (["b", "a"], first)
        monkeypatch.setattr(kubectl_creator, "PATIENCE_SECONDS", 0)
        with pytest.raises(KubectlError, match="not for you"):
            create("refused")
        assert create("late") == "a"
        creator.close()


def test_a_client_keeps_to_its_context_and_namespace(tmp_path, monkeypatch):
    config = write_kubeconfig(tmp_path / "config", "127.0.0.1:1")
    monkeypatch.setenv("KUBECONFIG", config)
    client = Client()
    subprocess.run(["kubectl", "config", "set-context", "--current", "--namespace=other"], check=True)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "another"))
    flags = client._session.kubectl(client.namespace).flags
    assert flags == [f"--kubeconfig={config}", "--context=test", "--namespace=team"]
    with pytest.raises(NoCluster, match="misspelt"):
        Client(kubeconfig=config, context="misspelt")
