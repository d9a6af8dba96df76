"""The Ray container's command and probes, run by a real shell with a stand-in for `ray`."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.manifests import cluster, cluster_spec, group, head, service, template
from tests.servers import serving


@pytest.mark.parametrize(
    ("written", "before"),
    [
        ({"command": ["bash", "-c"]}, []),
        ({"command": ["/bin/bash"]}, []),
        ({"command": ["/bin/sh", "-c", "--"], "args": ["echo a b"]}, ["a b"]),
        ({"command": ["bash", "-c", "echo 'a  b'; echo c;"]}, ["a  b", "c"]),
        ({"args": ["echo a # a comment"]}, ["a"]),
        ({"args": ["cat <<END\na\nEND\n"]}, ["a"]),
        ({"args": ["true &"]}, []),
        ({"command": [sys.executable, "-c", "print('a b')"]}, ["a b"]),
    ],
)
def test_ray_starts_after_whatever_the_user_wrote(world, tmp_path, written, before):
    (tmp_path / "ray").write_text('#!/bin/sh\necho "ray $1"')
    (tmp_path / "ray").chmod(0o755)
    world.apply(cluster(headGroupSpec=head(template=template(**written))))
    ray, env = world.head["spec"]["containers"][0], {"PATH": f"{tmp_path}:{os.defpath}"}
    done = subprocess.run(
        ray["command"] + ray["args"], env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.stdout.splitlines() == [*before, "ray start"], done.stderr


@pytest.mark.parametrize(("answer", "code"), [((200, b"success"), 0), ((503, b"no"), 1)])
def test_the_probes_work_in_an_image_without_wget(world, tmp_path, answer, code):
    for name, path in (("python", sys.executable), ("grep", shutil.which("grep")), ("bash", shutil.which("bash"))):
        (tmp_path / name).symlink_to(path)
    with serving(lambda request: answer) as address:
        params = {"dashboard-agent-listen-port": address.rpartition(":")[2], "include-dashboard": "false"}
        world.apply(cluster(rayVersion=None, headGroupSpec=head(rayStartParams=params)))
        command = world.head["spec"]["containers"][0]["readinessProbe"]["exec"]["command"]
        assert subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True).returncode == code


@pytest.mark.parametrize("location", ["HeadOnly", "Disabled"])
def test_a_worker_without_a_proxy_is_probed_as_any_other_and_gets_no_traffic(world, location):
    config = f"{{proxy_location: {location}, applications: [{{name: a, import_path: 'a:b'}}]}}"
    world.apply(service(serveConfigV2=config, rayClusterConfig=cluster_spec(group())))
    (worker,) = world.workers
    probe = worker["spec"]["containers"][0]["readinessProbe"]
    assert (probe["httpGet"]["path"], worker["metadata"]["labels"]["ray.io/serve"]) == ("/api/healthz", "false")


@pytest.mark.parametrize(
    ("fields", "flag"),
    [
        (
            {"template": template(resources={"limits": {"huawei.com/Ascend910B": 2, "huawei.com/Ascend910B-core": 9}})},
            '{"NPU":2}',
        ),
        ({"template": template(resources={"limits": {"huawei.com/Ascend910B-memory": 9}})}, None),
        ({"resources": {"huawei.com/npu": "4", "google.com/tpu": "1"}}, '{"NPU":4,"TPU":1}'),
    ],
)
def test_accelerators_get_rays_names(world, fields, flag):
    world.apply(cluster(group(**fields)))
    line = world.workers[0]["spec"]["containers"][0]["args"][0]
    assert f"--resources='{flag}'" in line if flag else "--resources" not in line
