"""Metacontroller garbles the repeated keys of a list in a child that it updates."""

import re

import pytest

from metaray.kube.kinds import RAY_CLUSTER
from tests.manifests import cluster_spec, head, job, service, template


def as_the_kubelet_expands(env):
    values = {}
    for entry in (entry for entry in env if "value" in entry):
        values[entry["name"]] = re.sub(r"\$\$|\$\((\w+)\)", lambda m: values.get(m[1], m[0]), entry["value"])
    return values


@pytest.mark.parametrize("make", [lambda spec: job(rayClusterSpec=spec), lambda spec: service(rayClusterConfig=spec)])
def test_repeated_variables_ports_and_aliases_keep_their_meaning(world, make):
    pairs = [("A", "1"), ("B", "$(A) $$(A)"), ("A", "$(A):2"), ("C", "old"), ("C", "new"), ("D", "$(A)")]
    env = [{"name": name, "value": value} for name, value in pairs]
    ports = [
        {"name": name, "containerPort": port} for name, port in (("web", 8000), ("serve", 8000), ("dashboard", 8265))
    ]
    aliases = [{"ip": "10.0.0.1", "hostnames": [name]} for name in "ab"]
    world.apply(
        make(cluster_spec(headGroupSpec=head(template=template({"hostAliases": aliases}, env=env, ports=ports))))
    )
    world.run(5)
    world.delete(world.head)
    ray = world.head["spec"]["containers"][0]
    assert as_the_kubelet_expands(env).items() <= as_the_kubelet_expands(ray["env"]).items()
    assert [port["name"] for port in ray["ports"]] == ["serve", "dashboard", "metrics"]
    assert world.head["spec"]["hostAliases"] == [{"ip": "10.0.0.1", "hostnames": ["a", "b"]}]
    assert world.one(RAY_CLUSTER)["metadata"]["generation"] == 1
