"""What KubeRay 1.8 added is accepted. Where it has no effect, a condition says so."""

import pytest

from metaray.kube.kinds import POD
from tests.manifests import cluster, cluster_spec, group, job, service
from tests.world import World

REFS = group(labelRefs=[{"valueFrom": {"nodeRef": {"fieldPath": "metadata.labels['zone']"}}}])
STANDBY = {"redisAddress": "redis:6379", "activePassiveHeadOptions": {"enabled": True}}
GATES = "NodeLabelDelivery=true,GCSFaultToleranceActivePassiveHead=true,RayNodeEventForwarder=true"


@pytest.mark.parametrize(
    ("settings", "manifest", "field"),
    [
        ({}, cluster(REFS), "spec.workerGroupSpecs[0].labelRefs"),
        ({}, job(rayClusterSpec=cluster_spec(REFS)), "spec.rayClusterSpec.workerGroupSpecs[0].labelRefs"),
        (
            {},
            service(rayClusterConfig=cluster_spec(group(), gcsFaultToleranceOptions=STANDBY)),
            "activePassiveHeadOptions",
        ),
        ({"featureGates": GATES, "nodeEventForwarder": {"enabled": True}}, cluster(group()), "nodeEventForwarder"),
    ],
)
def test_it_is_reported_and_stops_nothing(settings, manifest, field):
    world = World(**settings)
    ignored = world.apply(manifest).condition("FieldsIgnored")
    assert (ignored["reason"], f"{field}: has no effect" in ignored["message"]) == ("NoEffect", True)
    assert (len(world.pods("head")), len(world.workers)) == (1, 1)


def test_it_replaces_no_pod(world):
    options = {"redisAddress": "redis:6379"}
    demo = world.apply(cluster(group(), upgradeStrategy={"type": "Recreate"}, gcsFaultToleranceOptions=options))
    before = world.all(POD)
    demo.patch(workerGroupSpecs=[REFS], gcsFaultToleranceOptions=STANDBY)
    assert world.all(POD) == before


def test_the_collector_has_a_default_image_and_takes_a_security_context():
    world = World(collectorImage="example.com/collector")
    options = {"securityContext": {"runAsNonRoot": True}, "env": [{"name": "STORAGE_BACKEND", "value": "local"}]}
    world.apply(cluster(historyServerOptions={"collectorOptions": options}))
    collector = world.head["spec"]["containers"][1]
    assert (collector["image"], collector["securityContext"]) == ("example.com/collector", {"runAsNonRoot": True})
    assert {"RAY_AUTH_MODE", "RAY_AUTH_TOKEN"} <= {entry["name"] for entry in collector["env"]}
