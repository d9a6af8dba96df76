"""The hooks' code on its way from the checkout, through ConfigMaps, into a pod on the stock image."""

import base64
import hashlib
import os
import random
import re
import subprocess
import sys
import zipfile

import pytest

from tests.certificates import make_certificate, server_context
from tests.e2e_install.index import Index
from tests.install.test_chart import containers, needs_helm, of_kind
from tests.servers import serving
from tools import generate
from tools.installer.wheel import Archive

USERNAME, PASSWORD = "robot-of-the-team", 'p@ss "wo\\rd/#'


def make_wheel(folder, name, content=b""):
    path, info = folder / f"{name}-1-py3-none-any.whl", f"{name}-1.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}.py", content)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


class Pod:
    """The volumes of one, with a wheel of more than ten parts whose dependency is on a private index."""

    def __init__(self, folder):
        self.parts, self.secret, self.target = folder / "parts", folder / "secret", folder / "venv"
        self.code = random.Random(0).randbytes(6 * 2**20)
        lock = f"needed==1 --hash=sha256:{hashlib.sha256(make_wheel(folder, 'needed').read_bytes()).hexdigest()}"
        self.archive = Archive.of(make_wheel(folder, "hooks", self.code), lock)
        self.parts.mkdir()
        self.secret.mkdir()
        for config_map in self.archive.config_maps():
            ((key, content),) = config_map["binaryData"].items()
            assert len(content) < 2**20
            (self.parts / key).write_bytes(base64.b64decode(content))

    def start(self, url):
        command = [sys.executable, generate.CHART / "wheel/install.py", self.archive.sha256, url]
        environment = {"PATH": os.environ["PATH"], "PIP_CONFIG_FILE": os.devnull}
        done = subprocess.run([*command, self.parts, self.secret, self.target], env=environment, capture_output=True)
        return done.returncode, (done.stdout + done.stderr).decode()


@pytest.fixture
def pod(tmp_path):
    return Pod(tmp_path)


def test_a_pod_installs_once_from_a_private_index_and_prints_no_credential(pod, tmp_path):
    certificate, key = make_certificate(tmp_path, "IP:127.0.0.1")
    (pod.secret / "ca.crt").write_bytes(certificate.read_bytes())
    (pod.secret / "username").write_text(USERNAME)
    with serving(Index(tmp_path, USERNAME, PASSWORD), tls=server_context(certificate, key)) as index:
        code, output = pod.start(f"https://{index}/private")
        assert (code, "401 Client Error" in output, USERNAME in output) == (1, True, False)
        (pod.secret / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
        assert pod.start(f"https://{index}/private") == (0, "")
    (code,), (_,) = pod.target.rglob("hooks.py"), pod.target.rglob("needed.py")
    assert code.read_bytes() == pod.code
    assert pod.start(f"https://{index}/private") == (0, "")


def test_a_pod_runs_no_other_code_than_its_spec_names(pod):
    (pod.parts / "3").write_bytes(b"other")
    code, output = pod.start("http://127.0.0.1:1")
    assert (code, "do not hold the code" in output, pod.target.exists()) == (1, True, False)


def test_the_same_files_give_the_same_names(tmp_path):
    wheel = make_wheel(tmp_path, "hooks")
    first = Archive.of(wheel, "a")
    os.utime(wheel, (10**9, 10**9))
    assert (Archive.of(wheel, "a") == first, Archive.of(wheel, "b").sha256 == first.sha256) == (True, False)


def test_every_dependency_has_a_hash_and_no_index():
    lock = (generate.ROOT / "requirements.lock").read_text()
    requirements = lock.replace("\\\n", "").splitlines()
    assert (len(requirements) > 20, "://" in lock) == (True, False)
    assert [line for line in requirements if not re.search(r"==.* --hash=sha256:", line)] == []


@needs_helm
def test_the_chart_mounts_each_part_and_shows_the_secret_only_to_the_installation():
    archive = Archive(bytes(2**20 + 1))
    given = f"--set=wheel.sha256={archive.sha256},wheel.parts=3,wheel.indexSecretName=index"
    objects = generate.render(given)
    found, pod = containers(objects), of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]
    sources = pod["volumes"][0]["projected"]["sources"]
    assert [s["configMap"]["name"] for s in sources] == [c["metadata"]["name"] for c in archive.config_maps()]
    assert found["install"]["command"][2] == (generate.CHART / "wheel/install.py").read_text()
    assert found["install"]["securityContext"] == found["hooks"]["securityContext"]
    assert [name for name, c in found.items() if "index" in str(c.get("volumeMounts"))] == ["install"]
    assert found["hooks"]["image"] == "docker.io/library/python:3.11-slim"

    own = containers(generate.render(given, "--set=hooks.image.repository=registry.test/ours,hooks.image.tag=a"))
    assert ("install" in own, own["hooks"]["image"]) == (False, "registry.test/ours:a")
