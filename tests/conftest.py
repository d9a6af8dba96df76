import gc
import inspect
import signal
import ssl

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from metaray.cli.main import main
from metaray.clients import blocking, connection
from tests.servers import ApiServer, serving, write_kubeconfig
from tests.world import World
from tests.world.decisions import NoDecisions
from tests.world.loop import Loop

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # in the background, a child would inherit that it is ignored
gc.set_threshold(50_000)  # as the hooks do: requests make many objects and few cycles


def pytest_collection_finish():
    """The modules and the tests stay to the end, so no later collection has to walk them."""
    gc.freeze()


@pytest.fixture(autouse=True)
def decide_anew_where_the_hooks_may_be_patched(request):
    if "monkeypatch" in inspect.signature(request.function).parameters:
        request.getfixturevalue("monkeypatch").setattr(Loop, "decisions", NoDecisions())


@pytest.fixture
def world():
    return World()


@pytest.fixture
def api(world, tmp_path, monkeypatch):
    """The world's objects behind an API server. `api.extra` holds more, and `api.kubeconfig` leads to it.

    In this process the commands read it without kubectl, which is quicker. tests/clients has the real one.
    """
    monkeypatch.setattr(blocking, "connect_as_user", connection.connect)
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda *_: None)  # slow, and the API server has no TLS
    server = ApiServer(lambda: [*world.store.objects.values(), *server.extra])
    server.extra = []
    with serving(server) as address:
        server.kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", address)
        yield server
        server.is_open = False
    assert {verb for verb, _ in server.requests} <= {"GET"}


@pytest.fixture
def metaray(api):
    return lambda command, *arguments: CliRunner().invoke(main, [command, "--kubeconfig", api.kubeconfig, *arguments])
