import json

import pytest

from metaray.kube import kinds, labels
from metaray.kube.kinds import JOB, POD, VOLCANO_POD_GROUP
from tests.manifests import cluster, group, job
from tests.world import World

GANG = {"ray.io/gang-scheduling-enabled": "true"}


def sub_group(name, least, key):
    pods = {"labelSelector": {"matchLabels": {"ray.io/group": name}}, "matchLabelKeys": [key]}
    return {"name": name, "subGroupSize": 1, "minSubGroups": least, **pods}


def test_volcano_gets_a_pod_group_before_the_pods_and_it_follows_the_spec():
    world = World(batchScheduler="volcano")
    demo = world.apply(cluster(group(2), metadata={"labels": {"volcano.sh/queue-name": "q"}}))
    assert world.one(VOLCANO_POD_GROUP)["spec"] == {
        "minMember": 3,
        "minResources": {"cpu": "1500m", "memory": "3Gi"},
        "queue": "q",
        "subGroupPolicy": [sub_group("headgroup", 1, "ray.io/group"), sub_group("small", 2, labels.REPLICA_INDEX)],
    }
    assert (
        world.head["spec"]["schedulerName"],
        world.head["metadata"]["annotations"]["scheduling.k8s.io/group-name"],
    ) == ("volcano", "ray-demo-pg")
    demo.patch_group(replicas=4)
    assert world.one(VOLCANO_POD_GROUP)["spec"]["minMember"] == 5


def test_a_jobs_pod_group_has_room_for_its_submitter_and_is_released_at_the_end():
    world = World(batchScheduler="volcano")
    run = world.apply(job(shutdownAfterJobFinishes=True))
    gang = world.one(VOLCANO_POD_GROUP)
    assert (gang["metadata"]["name"], gang["spec"]["minMember"], gang["spec"]["minResources"]["cpu"]) == (
        "ray-job-pg",
        2,
        "1500m",
    )
    assert world.one(JOB)["spec"]["template"]["metadata"]["annotations"]["volcano.sh/task-spec"] == "submittergroup"
    run.end_in_ray()
    assert world.all(VOLCANO_POD_GROUP) == []


def test_yunikorn_gets_the_task_groups_on_every_pod():
    world = World(batchScheduler="yunikorn")
    world.apply(job(metadata={"labels": GANG | {"yunikorn.apache.org/app-id": "app"}}))
    for pod in (world.head, world.one(JOB)["spec"]["template"]):
        groups = json.loads(pod["metadata"]["annotations"]["yunikorn.apache.org/task-groups"])
        assert [(g["name"], g["minMember"]) for g in groups] == [("headgroup", 1), ("small", 0), ("submittergroup", 1)]
        assert pod["metadata"]["labels"]["applicationId"] == "app"


def test_kai_gets_its_queue():
    world = World(batchScheduler="kai-scheduler")
    world.apply(cluster(metadata={"labels": {"kai.scheduler/queue": "q"}}))
    assert (world.head["spec"]["schedulerName"], world.head["metadata"]["labels"]["kai.scheduler/queue"]) == (
        "kai-scheduler",
        "q",
    )


def test_scheduler_plugins_gets_a_pod_group_only_for_a_gang():
    world = World(batchScheduler="scheduler-plugins")
    world.apply(cluster(group(2), metadata={"labels": GANG}))
    world.apply(cluster(name="loose"))
    assert world.one(kinds.PLUGINS_POD_GROUP)["spec"]["minMember"] == 3
    assert len(world.store.all(POD, {"scheduling.x-k8s.io/pod-group": "demo"})) == 3


def test_kubernetes_own_gang_is_replaced_when_its_size_changes():
    world = World(featureGates={"KubernetesWAS": True})
    world.apply(cluster(group(1), metadata={"labels": GANG})).patch_group(replicas=2)
    assert world.one(kinds.NATIVE_POD_GROUP)["spec"]["schedulingPolicy"] == {"gang": {"minCount": 3}}
    assert world.written("create", kinds.WORKLOAD) == ["demo", "demo"]
    assert [pod["spec"]["schedulingGroup"] for pod in world.all(POD)] == [{"podGroupName": "demo-cluster"}] * 3


@pytest.mark.parametrize(
    "settings",
    [{"batchScheduler": "volcano"}, {"batchScheduler": "scheduler-plugins"}, {"featureGates": "KubernetesWAS=true"}],
)
def test_a_suspended_cluster_reserves_nothing_once_its_pods_are_gone(settings):
    world = World(**settings)
    demo = world.apply(cluster(group(), metadata={"labels": GANG}))

    def gang():
        return [(obj["kind"], obj["spec"]) for kind in kinds.GANGS for obj in world.all(kind)]

    before, world.node.ends_pods = gang(), False
    demo.patch(suspend=True)
    assert gang() == before != []
    world.node.ends_pods = True
    world.run()
    assert (gang(), world.writes_during(60)) == ([], [])
    demo.patch(suspend=False)
    assert (gang(), demo.status["state"]) == (before, "ready")


def test_the_newer_workload_api_takes_an_autoscaling_cluster_and_is_resized_in_place():
    world = World(featureGates="KubernetesWAS=true")
    world.loop.lacks_kinds = (kinds.WORKLOAD, kinds.NATIVE_POD_GROUP, kinds.ROUTE)
    demo = world.apply(cluster(group(3, minReplicas=1), metadata={"labels": GANG}, enableInTreeAutoscaling=True))
    assert world.one(kinds.NATIVE_POD_GROUP_V3)["spec"] == {
        "workloadRef": {"workloadName": "demo", "templateName": "cluster"},
        "schedulingPolicy": {"gang": {"minCount": 2}},
    }
    assert world.head["spec"]["schedulingGroup"] == {"podGroupName": "demo-cluster"}
    demo.patch_group(minReplicas=2)
    (template,) = world.one(kinds.WORKLOAD_V3)["spec"]["podGroupTemplates"]
    assert (template["schedulingPolicy"]["gang"]["minCount"], world.written("delete", kinds.WORKLOAD_V3)) == (3, [])
