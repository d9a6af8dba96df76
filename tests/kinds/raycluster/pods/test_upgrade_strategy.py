import pytest

from metaray.api.raycluster import RayClusterSpec
from metaray.kinds.raycluster.template import hashes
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


def linger(world, pod, finalizers=("example.com/slow",)):
    world.store.edit(pod, lambda pod: pod["metadata"].update(finalizers=list(finalizers)))


@pytest.mark.parametrize("it_goes", [True, False], ids=["it goes", "its grace period ends"])
@pytest.mark.parametrize(
    "edit", [{"rayVersion": "2.62.0"}, {"workerGroupSpecs": [group(2, template=template(image="new"))]}]
)
def test_under_recreate_a_worker_keeps_its_place_while_it_terminates(world, edit, it_goes):
    demo = world.apply(cluster(group(2), **RECREATE))
    slow = world.workers[0]
    linger(world, slow)
    demo.patch(**edit)
    world.run(5)
    assert (len(world.all(POD)), len(world.workers)) == (3, 1)
    assert demo.status["reason"] == f"1 of 2 workers are ready; waiting for {slow['metadata']['name']} to go"
    if it_goes:
        linger(world, slow, ())
    world.run(1 if it_goes else 35)
    assert (len(world.workers), demo.condition("Ready")["status"]) == (2, "True")


def test_under_recreate_an_evicted_worker_is_still_replaced_at_once(world):
    world.apply(cluster(group(2), **RECREATE))
    world.run(5)
    world.node.ends_pods = False
    world.delete(world.workers[0])
    assert (len(world.all(POD)), len(world.workers)) == (4, 2)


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
