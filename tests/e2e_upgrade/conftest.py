"""These tests need what `tests/e2e` does, a cluster with no operator, and the git history."""

import shutil

import pytest

from tests.e2e.conftest import Operator
from tests.e2e.kube import new_namespace
from tests.upgrade import release
from tools.dev import HOW_TO_GET_IT


@pytest.fixture
def checkout(tmp_path):
    """The checkout's operator, which has not started."""
    operator = Operator(tmp_path / "checkout.log")
    yield operator
    operator.stop()


@pytest.fixture
def released(commit, tmp_path, tmp_path_factory):
    """The operator of the release that the test names as `commit`, running with its own CRDs and controllers."""
    if not shutil.which("metacontroller"):
        pytest.exit(HOW_TO_GET_IT, returncode=1)
    root = release.unpack(tmp_path_factory.mktemp("release"), commit)
    operator = Operator(tmp_path / "release.log", root)
    try:
        operator.start(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX="")
        # The archive has no bytecode, and only the hooks' process imports the server.
        assert list(root.glob("hooks/metaray/server/__pycache__/app.*.pyc")), "the hooks are not the release's"
        yield operator
    finally:
        operator.stop()


@pytest.fixture
def kube(released, checkout):
    """It is cleaned up before the operators stop."""
    with new_namespace() as client:
        yield client
