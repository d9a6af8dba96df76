"""The connection of the hooks, and of a user who has no kubectl."""

import asyncio
import json
import os

import pytest

from metaray.clients.blocking import opened
from metaray.clients.connection import connect
from metaray.clients.errors import NoCluster, Unreadable
from metaray.clients.kubernetes import Kubernetes
from tests.certificates import make_certificate
from tests.clients.conftest import echo
from tests.tunnels import tunnel


def seen(kubeconfig=None, context=None):
    reader = Kubernetes(connect(kubeconfig, context))
    with asyncio.Runner() as runner:
        try:
            return runner.run(reader.read("/api"))
        finally:
            runner.run(reader.close())


def test_an_intermediate_ca_is_enough_but_not_another_of_its_root(clusters, home):
    port = clusters.start()
    assert seen(clusters.write(port))["port"] == port
    sibling, _ = make_certificate(home, "DNS:ca.test", "sibling", (home / "root.crt", home / "root.key"))
    with pytest.raises(Unreadable, match="certificate"):
        seen(clusters.write(port, cluster={"certificate-authority": str(sibling)}))


@pytest.mark.parametrize(
    ("host", "exceptions", "is_proxied"),
    [
        ("0.0.0.0", "", True),
        ("0.0.0.0", ".svc, 10.0.0.0/8", True),
        ("0.0.0.0", ".svc, 0.0.0.0", False),
        ("0.0.0.0", "0.0.0.0/8", False),
        ("0.0.0.0", "*", False),
        ("127.0.0.1", "", False),
    ],
)
def test_the_proxy_of_the_environment_and_its_exceptions(clusters, monkeypatch, host, exceptions, is_proxied):
    with tunnel("http") as (url, hosts):
        monkeypatch.setenv("HTTPS_PROXY", url)
        monkeypatch.setenv("NO_PROXY", exceptions)
        seen(clusters.write(clusters.start(), host=host))
    assert bool(hosts) == is_proxied


def test_a_kubeconfigs_own_proxy_and_server_name_are_used(clusters, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    with tunnel("http") as (url, hosts):
        cluster = {"proxy-url": url, "tls-server-name": "inner.test"}
        seen(clusters.write(clusters.start(names="DNS:inner.test"), host="api.test", cluster=cluster))
    assert hosts == ["api.test"]


def test_of_two_files_the_first_names_the_context(clusters, monkeypatch):
    first, second = clusters.start(), clusters.start()
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([clusters.write(first, "a"), clusters.write(second, "b")]))
    assert (seen()["port"], seen(context="b")["port"]) == (first, second)


def test_in_a_pod_without_kubectl_the_users_own_file_comes_first(clusters, monkeypatch):
    port = clusters.start()
    clusters.write(port, file=".kube/config", namespace="own")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("PATH", "")
    with opened(None, None) as api:
        assert (api.read("/api")["port"], api.namespace) == (port, "own")


def test_a_plugins_certificate_is_renewed(clusters, home):
    def issue(name):
        valid[:] = [name]
        certificate, key = (file.read_text() for file in make_certificate(home, "DNS:a", name, clusters.authority))
        status = {"clientCertificateData": certificate, "clientKeyData": key}
        (home / "answer").write_text(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))

    version, valid = "client.authentication.k8s.io/v1", []
    port = clusters.start(lambda request: echo(request) if echo(request)[1]["certificate"] in valid else (401, {}))
    issue("first")
    user = {"exec": {"apiVersion": version, "command": "cat", "args": [str(home / "answer")]}}
    reader = Kubernetes(connect(clusters.write(port, user=user)))
    with asyncio.Runner() as runner:
        before = runner.run(reader.read("/api"))
        issue("second")
        assert (before["certificate"], runner.run(reader.read("/api"))["certificate"]) == ("first", "second")
        runner.run(reader.close())


@pytest.mark.parametrize("entries", [{"user": {"as": "ann"}}, {"cluster": {"proxy-url": "socks5://127.0.0.1:1"}}])
def test_what_it_cannot_do_is_refused_and_not_ignored(clusters, entries):
    with pytest.raises(NoCluster, match="works only through kubectl"):
        connect(clusters.write(1, **entries))
