import os
import shutil
from types import SimpleNamespace

from metaray.agents import drain
from tests.manifests import cluster, group, template


def test_only_the_groups_that_ask_get_the_hook_with_their_grace_period(world):
    pod = template({"terminationGracePeriodSeconds": 600}, lifecycle={"postStart": {"sleep": {"seconds": 1}}})
    world.apply(cluster(group(gracefulDrain=True, template=pod), group(name="other")))
    (hooks,) = [
        hooks for pod in (world.head, *world.workers) if (hooks := pod["spec"]["containers"][0].get("lifecycle"))
    ]
    assert (sorted(hooks), hooks["preStop"]["exec"]["command"][-1]) == (["postStart", "preStop"], "600")


def test_a_users_own_hook_is_never_replaced(world):
    pod = template(lifecycle={"preStop": {"exec": {"command": ["ray", "stop"]}}})
    demo = world.apply(cluster(group(gracefulDrain=True, template=pod)))
    assert demo.condition("SpecValid")["message"].startswith("spec.workerGroupSpecs[0].gracefulDrain")


def test_the_hook_drains_its_own_node_and_waits_for_the_raylet(tmp_path, monkeypatch):
    raylet, ray = tmp_path / "7", tmp_path / "ray"
    raylet.mkdir()
    (raylet / "cmdline").write_text("/ray/raylet\0--node_id=abc\0--gcs-address=head:6379\0")
    ray.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked')
    ray.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")
    monkeypatch.setattr(drain, "time", SimpleNamespace(sleep=lambda _: shutil.rmtree(raylet)))
    drain.drain("30", tmp_path)
    assert (tmp_path / "asked").read_text().startswith("drain-node --address head:6379 --node-id abc")
    assert not raylet.exists()
