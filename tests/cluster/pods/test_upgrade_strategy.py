import pytest

from metaray.api.raycluster import RayClusterSpec
from metaray.cluster.template import hashes
from metaray.kube.kinds import POD
from tests.manifests import cluster, group, names, template

RECREATE = {"upgradeStrategy": {"type": "Recreate"}}


def test_by_default_an_edit_touches_no_pod_and_the_status_counts_the_outdated(world):
    demo = world.apply(cluster(group(2)))
    demo.patch_group(template=template(image="new"), replicas=3)
    assert (world.written("delete", POD), demo.status["outdatedPods"]) == ([], 2)


def test_recreate_replaces_every_pod_and_no_new_worker_meets_the_old_head(world):
    demo = world.apply(cluster(group(2), **RECREATE))
    before = names(world.all(POD))
    world.node.ends_pods = False
    demo.patch_group(template=template(image="new"))
    assert (sorted(world.written("delete", POD)), names(world.all(POD))) == (before, before)
    world.node.ends_pods = True
    world.run()
    assert (len(world.all(POD)), set(names(world.all(POD))) & set(before)) == (3, set())


@pytest.mark.parametrize(
    "edit",
    [
        {"replicas": 3, "minReplicas": 1, "maxReplicas": 9, "scaleStrategy": {"workersToDelete": ["other"]}},
        {"template": template({"tolerations": [{"operator": "Exists"}], "schedulingGates": [{"name": "a"}]})},
        {
            "template": template(
                {},
                {"labels": {}},
                resources={"limits": {"cpu": "2000m", "memory": "3072Mi"}, "requests": {"cpu": "0.5", "memory": "1Gi"}},
            )
        },
    ],
    ids=["scaling", "admission", "a typed client"],
)
def test_recreate_ignores_what_changes_no_pod(world, edit):
    world.apply(cluster(group(2), **RECREATE)).patch_group(**edit)
    assert world.written("delete", POD) == []


def test_the_hashes_that_running_pods_store_never_change():
    pod = {"spec": {"containers": [{"name": "ray", "image": "ray:2", "resources": {"limits": {"cpu": "500m"}}}]}}
    workers = [{"groupName": "a", "template": pod, "rayStartParams": {"num-cpus": "1"}}]
    spec = RayClusterSpec.model_validate(
        {
            "rayVersion": "2.61.0",
            "enableInTreeAutoscaling": True,
            "headGroupSpec": {"template": pod},
            "workerGroupSpecs": workers,
        }
    )
    assert [hashes.spec_hash(spec), *(hashes.template_hash(spec, group) for group in spec.groups)] == [
        "3a9406fe14ce9a9d",
        "f2d5437e18438119",
        "a19fb9ec49a02505",
    ]
