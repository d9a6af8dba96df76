"""A service through the client, and `metaray wait` for one."""

import pytest

from metaray.client import Client, Timeout, VersionFailed, session
from metaray.clients.context import Context


@pytest.fixture
def client(api, monkeypatch):
    monkeypatch.setattr(session, "context_and_namespace", lambda *_: (Context.of("test", api.kubeconfig), "team"))
    with Client(kubeconfig=api.kubeconfig) as opened:
        yield opened


def test_a_wait_that_runs_out_during_an_outage_is_a_timeout(client, api, web, folder, kubectl):
    service = client.deploy("web", "app:app", image="ray:2.61.0")
    api.refusal = 503, {"message": "etcd is away"}
    with pytest.raises(Timeout, match="etcd is away"):
        service.wait(0)


def test_a_service_is_deployed_and_rolled_back(client, web, folder, kubectl, capfd):
    service = client.deploy("web", "app:app", image="ray:2.61.0", cpu=1, env={"A": "1"})
    with pytest.raises(Timeout, match="rayservice/web"):
        service.wait(0)
    assert (service.wait().version, service.state, web.variables) == (1, "Ready", {"A": "1"})
    (folder / "app.py").write_text("raise")
    with pytest.raises(VersionFailed, match="no model") as failure:
        client.deploy("web", "app:app").wait()
    assert (failure.value.serving_version, capfd.readouterr()) == (1, ("", ""))
    kubectl.calls.clear()
    waited = web.metaray("wait", "service/web")
    assert (waited.exit_code, "no model" in waited.stderr, kubectl.calls) == (1, True, [])
    client.service("web").rollback().wait()
    assert (web.files, web.metaray("wait", "service/web").exit_code) == ({"app.py": "one"}, 0)
