import json
import urllib.error

import pytest

from metaray.agents.remove_finalizer import remove
from tests.certificates import make_certificate, make_intermediate, server_context
from tests.servers import serving


def api_server(finalizers, *, loses_races=0, code=200, tls=None):
    def respond(request):
        nonlocal loses_races
        if code != 200 or request.headers["Authorization"] != "Bearer secret":
            return code if code != 200 else 401, {}
        if request.command == "PATCH":
            if loses_races:
                loses_races -= 1
                finalizers.pop(0)
            test, removal = json.loads(request.body)
            index = int(test["path"].rpartition("/")[2])
            if finalizers[index : index + 1] != [test["value"]] or removal != {"op": "remove", "path": test["path"]}:
                return 422, {}
            del finalizers[index]
        return 200, {"metadata": {"finalizers": finalizers}}

    return serving(respond, tls=tls)


@pytest.fixture
def account(tmp_path):
    (tmp_path / "token").write_text("secret")
    return tmp_path


@pytest.mark.parametrize(("races", "left"), [(0, ["a", "b"]), (1, ["b"])])
def test_it_removes_only_its_own_finalizer(account, races, left):
    finalizers = ["a", "rays", "b"]
    with api_server(finalizers, loses_races=races) as address:
        remove(f"http://{address}/cluster", "rays", account)
    assert finalizers == left


def test_it_fails_without_the_right(account):
    with api_server(["rays"], code=403) as address, pytest.raises(urllib.error.HTTPError, match="403"):
        remove(f"http://{address}/cluster", "rays", account)


def test_the_clusters_ca_may_be_an_intermediate(account):
    finalizers = ["rays"]
    own = make_certificate(account, "IP:127.0.0.1", issuer=make_intermediate(account, "ca"))
    with api_server(finalizers, tls=server_context(*own)) as address:
        remove(f"https://{address}/cluster", "rays", account)
    assert finalizers == []
