"""Input past each limit, sent to a real server whose memory is capped."""

import json
import socket
import subprocess
import sys

import httpx
import pytest

from metaray.kube.kinds import POD
from tests.manifests import cluster, group, job, names, service
from tests.server.test_app import request_for
from tools import dev

CAP_KIB = 400 * 1024
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


@pytest.fixture(scope="module")
def capped():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["sh", "-c", f'ulimit -d {CAP_KIB} && exec "$@"', "sh", *dev.hooks_command(port), "--offline"]
    with subprocess.Popen(command) as server:
        try:
            dev.wait_until_listening(server, port)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client:
                yield client
        finally:
            server.terminate()


@pytest.mark.parametrize("field", ["replicas", "minReplicas", "numOfHosts"])
def test_two_billion_pods_are_refused_and_the_running_ones_stay(capped, world, field):
    request = request_for(world, world.apply(cluster(group(2))))
    request["parent"]["spec"]["workerGroupSpecs"][0][field] = 2_000_000_000
    answer = capped.post("/raycluster/sync", json=request).json()
    assert "past the limit of 10,000 pods" in answer["status"]["reason"]
    assert names(child for child in answer["children"] if child["kind"] == "Pod") == names(world.all(POD))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [(LAUGHS, "expands to over"), ("[" * 2000, "nested deeper"), ("a: b\n" * 100_000, "over the limit of 300,000")],
    ids=["aliases", "nesting", "length"],
)
def test_embedded_yaml_past_a_limit_is_explained_in_the_status(capped, text, complaint):
    for kind, parent in (("rayjob", job(runtimeEnvYAML=text)), ("rayservice", service(serveConfigV2=text))):
        assert complaint in json.dumps(capped.post(f"/{kind}/sync", json={"parent": parent}).json()["status"])


@pytest.mark.parametrize("depth", [300, 2_000_000])
def test_deep_nesting_is_refused(capped, depth):
    body = '{"parent": {"metadata": {"name": "a"}, "spec": {"a": ' + "[" * depth + "]" * depth + "}}}"
    response = capped.post("/raycluster/sync", content=body)
    assert (response.status_code, "recursion" in response.json()["detail"]) == (422, True)


def test_an_endless_body_is_cut_off(capped):
    assert capped.post("/raycluster/sync", content=(b" " * 2**20 for _ in range(200))).status_code == 413
    assert capped.get("/healthz").status_code == 200
