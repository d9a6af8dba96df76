"""These tests need a cluster, Ray's image in it, and the real Metacontroller."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.kube import new_namespace, until
from tests.manifests import ROOT
from tools.dev import HOW_TO_GET_IT

IS_INSTALLED = os.environ.get("E2E_INSTALLED") == "true"


class Operator:
    """metaray as `make dev` runs it, from the source under `root`."""

    def __init__(self, log, root=ROOT):
        self.log, self.root, self.process = log, root, None

    def start(self, **environment):
        self.stop()
        environment["PYTHONPATH"] = str(self.root / "hooks")  # it comes before the installed package
        with self.log.open("w") as output:
            command = [sys.executable, "-m", "tools.dev"]
            self.process = subprocess.Popen(
                command, cwd=self.root, env=os.environ | environment, stdout=output, stderr=output
            )
        until(lambda: self.process.poll() is not None or "Serving on" in self.log.read_text(), "the hooks")
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()


@pytest.fixture(scope="session", autouse=True)
def running_operator(tmp_path_factory):
    if IS_INSTALLED:
        yield None
        return
    if not shutil.which("metacontroller"):
        pytest.exit(HOW_TO_GET_IT, returncode=1)
    operator = Operator(tmp_path_factory.mktemp("operator") / "log")
    operator.start()
    yield operator
    operator.stop()


@pytest.fixture
def operator(running_operator):
    """An operator that the test may restart with other settings."""
    if not running_operator:
        pytest.skip("the test restarts the operator, and E2E_INSTALLED says that it is not ours to restart")
    yield running_operator
    running_operator.start()


@pytest.fixture
def restart_operator(running_operator):
    """Ends the hooks and Metacontroller, and has them start again."""
    pods = ["kubectl", "delete", "pods", "--all-namespaces", "--selector=metaray.io/component", "--wait=false"]
    return running_operator.start if running_operator else lambda: subprocess.run(pods, check=True)


@pytest.fixture
def kube():
    with new_namespace() as client:
        yield client


@pytest.fixture
def start(kube, tmp_path):
    """Starts the command `metaray` in the test's namespace and folder."""

    def started(*arguments):
        command = [Path(sys.executable).with_name("metaray"), "-n", kube.namespace, *arguments]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return started


@pytest.fixture
def metaray(start):
    def run(*arguments):
        process = start(*arguments)
        out, err = process.communicate(timeout=240)
        print(err)
        return process.returncode, out, err

    return run
