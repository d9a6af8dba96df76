"""The commands' connection, side by side with the real kubectl."""

import asyncio
import json
import os
import pty
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest
from click.testing import CliRunner

from metaray.cli.main import main
from metaray.clients import http
from metaray.clients.blocking import connect_as_user, opened
from metaray.clients.errors import NoCluster, Unreadable
from metaray.clients.kubectl_proxy import KubectlProxy
from metaray.clients.kubernetes import Kubernetes
from tests.certificates import make_certificate
from tests.clients.conftest import echo
from tests.tunnels import tunnel

KUBECTL = shutil.which("kubectl")
pytestmark = pytest.mark.skipif(not KUBECTL, reason="kubectl is not on PATH")
PATH = "/api/v1/namespaces/pods/pods/executor/log?labelSelector=a%3Db%2Cc"
ANSWER = '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": %s}'


def as_kubectl(context=None):
    """What the server has seen of us, which must be what it sees of kubectl."""
    theirs = subprocess.check_output([KUBECTL, "get", "--raw", PATH, *([f"--context={context}"] if context else [])])
    with opened(None, context) as api:
        assert api.read(PATH) == json.loads(theirs)
        return json.loads(theirs) | {"namespace": api.namespace}


def plugin(script, mode="Never"):
    command = {"command": "sh", "args": ["-c", script], "interactiveMode": mode}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **command}}


def proxies():
    return [child for child in psutil.Process().children(recursive=True) if "proxy" in _words(child)]


def _words(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def until(check):
    for _ in range(600):
        if check():
            return
        time.sleep(0.05)
    raise AssertionError("it did not happen")


def test_of_two_files_the_first_names_the_context(clusters, monkeypatch):
    first, second = clusters.start(), clusters.start()
    files = clusters.write(first, "a", namespace="one"), "absent", clusters.write(second, "b")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    assert [(seen["port"], seen["namespace"]) for seen in (as_kubectl(), as_kubectl("b"))] == [
        (first, "one"),
        (second, "default"),
    ]


def test_in_a_pod_the_users_own_file_comes_first(clusters, monkeypatch):
    port = clusters.start()
    clusters.write(port, file=".kube/config", namespace="own")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(clusters.start()))
    assert [(seen["port"], seen["namespace"]) for seen in (as_kubectl(), as_kubectl("a"))] == [(port, "own")] * 2


def test_a_socks_proxy_a_server_name_and_impersonation(clusters, monkeypatch):
    port, user = clusters.start(names="DNS:inner.test"), {"token": "t", "as": "ann", "as-groups": ["x", "y"]}
    with tunnel("socks5") as (url, hosts):
        cluster = {"proxy-url": url, "tls-server-name": "inner.test"}
        monkeypatch.setenv("KUBECONFIG", clusters.write(port, host="api.test", cluster=cluster, user=user))
        seen = as_kubectl()
    assert (seen["Impersonate-User"], seen["Impersonate-Group"], set(hosts)) == (["ann"], ["x", "y"], {"api.test"})


@pytest.mark.parametrize(("exceptions", "asked"), [("other.test", {"0.0.0.0"}), ("other.test,0.0.0.0/8", set())])
def test_the_proxy_of_the_environment_and_its_exceptions(clusters, monkeypatch, exceptions, asked):
    monkeypatch.setenv("KUBECONFIG", clusters.write(clusters.start(), host="0.0.0.0"))  # loopback is never proxied
    with tunnel("http") as (url, hosts):
        monkeypatch.setenv("HTTPS_PROXY", url)
        monkeypatch.setenv("NO_PROXY", exceptions)
        as_kubectl()
    assert set(hosts) == asked


def test_a_servers_path_is_kept_and_rays_token_passed_on(clusters):
    port = clusters.start()
    with opened(clusters.write(port, cluster={"server": f"https://127.0.0.1:{port}/k8s/c-1"}), None) as api:
        seen = json.loads(api.run(api.reader.text("/api/a%20b/", {"X-Ray-Authorization": "Bearer ray"})))
    assert (seen["path"], seen["X-Ray-Authorization"]) == ("/k8s/c-1/api/a%20b/", "Bearer ray")


def test_a_plugins_token_is_renewed_when_it_is_refused(clusters, home):
    token = home / "token"
    port = clusters.start(lambda r: echo(r) if r.headers["Authorization"][7:] in token.read_text() else (401, {}))
    token.write_text(ANSWER % '{"token": "first"}')
    with opened(clusters.write(port, user=plugin(f"cat {token}")), None) as api:
        assert api.read("/api")["Authorization"] == ["Bearer first"]
        token.write_text(ANSWER % '{"token": "second"}')
        assert api.read("/api")["Authorization"] == ["Bearer second"]


def test_a_plugins_certificate_is_renewed_when_it_expires(clusters, home):
    def issue(name, expiry):
        certificate, key = (file.read_text() for file in make_certificate(home, "DNS:a", name, clusters.authority))
        status = {"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": expiry}
        (home / "answer").write_text(ANSWER % json.dumps(status))

    issue("first", "2000-01-01T00:00:00Z")
    with opened(clusters.write(clusters.start(), user=plugin(f"cat {home}/answer")), None) as api:
        assert api.read("/api")["certificate"] == "first"
        issue("second", "2100-01-01T00:00:00Z")
        assert api.read("/api")["certificate"] == "second"


def test_a_plugin_can_ask_at_the_terminal(clusters):
    port = clusters.start(lambda r: (200, {}) if r.headers["Authorization"] == "Bearer typed" else (401, {}))
    script = "printf 'Password: ' >&2; read word; printf '" + ANSWER % '{"token": "%s"}' + "' $word"
    kubeconfig = clusters.write(port, user=plugin(script, "Always"))
    keyboard, terminal = pty.openpty()
    command = [Path(sys.executable).with_name("metaray"), "list", f"--kubeconfig={kubeconfig}"]
    with subprocess.Popen(command, stdin=terminal, stderr=subprocess.PIPE) as process:
        assert process.stderr.read(10) == b"Password: "
        os.write(keyboard, b"typed\n" * 9)  # a wrapper around kubectl may log in for itself too
        assert process.stderr.read().endswith(b"No Ray objects in the namespace default.\n")
    os.close(keyboard)
    os.close(terminal)


def test_a_login_may_take_longer_than_a_server_may(clusters, monkeypatch):
    script = "sleep 1; echo '" + ANSWER % '{"token": "slow"}' + "'"
    port = clusters.start(lambda request: time.sleep(5) if request.path == "/api/silent" else echo(request))
    with opened(clusters.write(port, user=plugin(script)), None) as api:
        monkeypatch.setattr(http, "SILENCE_SECONDS", 0.7)
        assert api.read("/api")["Authorization"] == ["Bearer slow"]
        with pytest.raises(Unreadable, match="no answer") as silence:
            api.read("/api/silent")
    assert silence.value.code == 0


@pytest.mark.parametrize(
    ("user", "words"),
    [
        ({"token": "expired"}, "401 Unauthorized"),
        (plugin("echo Run login first >&2; exit 3"), "failed with exit code 3"),
        (
            {"auth-provider": {"name": "oidc", "config": {"client-id": "a", "idp-issuer-url": "https://127.0.0.1"}}},
            "cannot refresh",
        ),
    ],
    ids=["token", "plugin", "oidc"],
)
def test_expired_credentials_end_even_a_watch_with_one_error(clusters, user, words):
    port = clusters.start(lambda _: (401, {"message": "Unauthorized"}))
    done = CliRunner().invoke(main, ["list", "-w", f"--kubeconfig={clusters.write(port, user=user)}"])
    *from_the_plugin, error = done.stderr.splitlines()
    assert (done.exit_code, "log in again" in error, words in error) == (1, True, True), done.stderr
    assert set(from_the_plugin) == ({"Run login first"} if "exec" in user else set())


def test_a_server_that_is_away_has_no_code_and_its_own_errors_keep_theirs(clusters, capfd):
    def respond(request):
        if request.path == "/api/away":
            return request.connection.shutdown(socket.SHUT_RDWR)
        request.send_response(500)
        for name, value in (("Audit-Id", "a"), ("X-Content-Type-Options", "nosniff"), ("Content-Length", 0)):
            request.send_header(name, value)
        return request.end_headers()

    codes = []
    with opened(clusters.write(clusters.start(respond)), None) as api:
        for path in ("/api/away", "/api/broken"):
            with pytest.raises(Unreadable) as error:
                api.read(path)
            codes.append(error.value.code)
    assert (codes, capfd.readouterr().err) == ([0, 500], "")


def test_a_server_with_another_name_is_refused(clusters):
    kubeconfig = clusters.write(clusters.start(names="DNS:other.test"))
    with opened(kubeconfig, None) as api, pytest.raises(Unreadable, match="x509") as error:
        api.read("/api")
    assert error.value.code == 0


@pytest.mark.parametrize(
    ("context", "cluster", "words"),
    [("typo", {}, "typo"), (None, {"certificate-authority": "a"}, "unable to load root certificates")],
)
def test_a_wrong_kubeconfig_is_one_error_in_kubectls_words(clusters, capfd, context, cluster, words):
    with pytest.raises(NoCluster, match=words):
        connect_as_user(clusters.write(clusters.start(), cluster=cluster), context)
    assert (capfd.readouterr().err, proxies()) == ("", [])


def test_only_get_passes_and_only_from_our_user(clusters, monkeypatch):
    verbs = []
    kubeconfig = clusters.write(clusters.start(lambda request: verbs.append(request.command) or (200, {})))
    monkeypatch.setenv("TMPDIR", "/" + "long" * 30)
    proxy = KubectlProxy([KUBECTL, f"--kubeconfig={kubeconfig}"])
    try:
        assert Path(proxy.unix_socket).parent.stat().st_mode & 0o777 == 0o700
        assert [c for process in proxies() for c in process.net_connections() if c.status == "LISTEN"] == []
        with httpx.Client(transport=httpx.HTTPTransport(uds=proxy.unix_socket), base_url=proxy.url) as client:
            codes = [client.request(verb, "/api").status_code for verb in ("GET", "POST", "PUT", "PATCH", "DELETE")]
            codes.append(client.get("/api/v1/namespaces/a/pods/b/exec").status_code)
    finally:
        proxy.stop()
    assert (codes, set(verbs), Path(proxy.unix_socket).parent.exists()) == ([200, *[403] * 5], {"GET"}, False)


def test_without_unix_sockets_it_answers_only_under_a_secret_path(clusters, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", clusters.write(clusters.start()))
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(shutil, "which", lambda _: KUBECTL)
    with opened(None, None) as api:
        assert api.read("/api/a%20b")["path"] == "/api/a%20b"
        (address,) = [c.laddr for process in proxies() for c in process.net_connections() if c.status == "LISTEN"]
        codes = {httpx.get(f"http://127.0.0.1:{address.port}{p}", trust_env=False).status_code for p in ("/", "/api")}
    assert (address.ip, codes) == ("127.0.0.1", {404})


def test_kubectl_goes_with_a_command_that_is_killed_even_behind_a_wrapper(clusters, home, monkeypatch):
    (home / "kubectl").write_text(f'#!/bin/sh\n{KUBECTL} "$@"\nexit $?\n')
    (home / "kubectl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
    kubeconfig = clusters.write(clusters.start(lambda _: (200, {})))
    command = [Path(sys.executable).with_name("metaray"), "list", "-w", f"--kubeconfig={kubeconfig}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        running = proxies()
        directory = Path(running[0].cmdline()[-1].partition("=")[2]).parent
        process.kill()
    assert len(running) == 2
    until(lambda: not any(map(_words, running)) and not directory.exists())


def test_it_goes_on_in_the_same_context_after_a_ctrl_c_and_needs_no_main_thread(clusters):
    first, second = clusters.start(), clusters.start()
    files = clusters.write(first, "a"), clusters.write(second, "b")

    async def read_twice():
        reader = Kubernetes(connect_as_user(None, None))
        try:
            before = await reader.read("/api")
            subprocess.run([KUBECTL, "config", "use-context", "b"], check=True)
            (proxy,) = proxies()
            proxy.send_signal(signal.SIGINT)
            until(lambda: proxy.status() == psutil.STATUS_ZOMBIE and proxy.num_threads() == 1)
            return before["port"], (await reader.read("/api"))["port"]
        finally:
            await reader.close()

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.setenv("KUBECONFIG", os.pathsep.join(files))
        assert pool.submit(asyncio.run, read_twice()).result() == (first, first)
    assert proxies() == []
