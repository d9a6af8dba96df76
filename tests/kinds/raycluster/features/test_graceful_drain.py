import os
import shutil
import sys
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


def test_on_ray_2_9_the_hook_finds_its_node_by_address_and_names_it_in_hex(tmp_path, monkeypatch):
    raylet, asked = tmp_path / "7", []
    raylet.mkdir()
    (raylet / "cmdline").write_text("/ray/raylet\0--node_ip_address=10.0.0.2\0--gcs-address=head:6379\0")
    nodes = {
        bytes([number]): {"node_name": name, "state": state}
        for number, name, state in ((10, b"10.0.0.1", 0), (11, b"10.0.0.2", 1), (12, b"10.0.0.2", 0))
    }
    gcs = SimpleNamespace(get_all_node_info=lambda: nodes, drain_node=lambda *request: asked.append(request[:2]))
    monkeypatch.setitem(sys.modules, "ray._raylet", SimpleNamespace(GcsClient=lambda address: gcs))
    reasons = SimpleNamespace(DRAIN_NODE_REASON_PREEMPTION=2)
    monkeypatch.setitem(sys.modules, "ray.core.generated.autoscaler_pb2", reasons)
    monkeypatch.setattr(drain, "time", SimpleNamespace(sleep=lambda _: shutil.rmtree(raylet)))
    drain.drain("30", tmp_path)
    assert asked == [(b"0c", 2)]
