"""Whatever describes a Service reaches every Service that is made from it."""

import pytest

from metaray.kube.kinds import SERVICE
from tests.manifests import cluster, cluster_spec, head, job, service

INTERNAL = {"networking.gke.io/load-balancer-type": "Internal"}
RANGES = {"loadBalancerSourceRanges": ["10.0.0.0/8"]}
BY_SERVICE = {
    "headGroupSpec": head(
        headService={"metadata": {"annotations": INTERNAL}, "spec": {"type": "LoadBalancer", **RANGES}}
    )
}
BY_TYPE = {
    "headGroupSpec": head(serviceType="LoadBalancer", headService={"spec": RANGES}),
    "headServiceAnnotations": INTERNAL,
}


@pytest.mark.parametrize(
    ("manifest", "count"),
    [
        (job(rayClusterSpec=cluster_spec(**BY_SERVICE)), 2),
        (job(rayClusterSpec=cluster_spec(**BY_TYPE)), 2),
        (service(rayClusterConfig=cluster_spec(**BY_SERVICE)), 2),
        (service(rayClusterConfig=cluster_spec(**BY_TYPE)), 3),
        (cluster(metadata={"annotations": {"ray.io/enable-serve-service": "true"}}, **BY_TYPE), 2),
    ],
)
def test_no_load_balancer_comes_out_public(world, manifest, count):
    world.apply(manifest)
    world.run(5)
    balancers = [obj for obj in world.all(SERVICE) if obj["spec"]["type"] == "LoadBalancer"]
    private = [
        o
        for o in balancers
        if INTERNAL.items() <= o["metadata"]["annotations"].items() and RANGES.items() <= o["spec"].items()
    ]
    assert (len(balancers), private) == (count, balancers)


def test_a_serve_service_with_a_type_of_its_own_takes_nothing_from_the_head(world):
    world.apply(service(rayClusterConfig=cluster_spec(**BY_TYPE), serveService={"spec": {"type": "LoadBalancer"}}))
    world.run(5)
    assert INTERNAL.keys().isdisjoint(world.store.get(SERVICE, "shop-serve-svc")["metadata"]["annotations"])
