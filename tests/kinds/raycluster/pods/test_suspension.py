import pytest

from metaray.kube.kinds import POD
from tests.manifests import cluster, cluster_spec, group, job

IDLE = {"enableInTreeAutoscaling": True, "idleTerminationOptions": {"timeoutSeconds": 60}}


def test_a_cluster_that_ray_finds_idle_is_suspended_and_says_how_to_resume(world):
    demo = world.apply(cluster(group(), **IDLE))
    demo.patch(idleSuspend=True)
    assert (demo.status["state"], world.all(POD)) == ("suspended", [])
    assert "spec.idleSuspend" in demo.status["reason"]
    demo.patch(idleSuspend=False)
    assert (demo.status["state"], len(world.all(POD))) == ("ready", 2)


@pytest.mark.parametrize(
    "manifest",
    [
        cluster(**IDLE | {"enableInTreeAutoscaling": False}),
        cluster(**IDLE, autoscalerOptions={"version": "v1"}),
        job(rayClusterSpec=cluster_spec(**IDLE)),
    ],
    ids=["no autoscaler", "v1", "a job"],
)
def test_idle_suspension_is_refused_where_it_could_not_work(world, manifest):
    assert "idleTerminationOptions: " in world.apply(manifest).condition("SpecValid")["message"]
