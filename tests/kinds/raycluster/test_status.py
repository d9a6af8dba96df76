from metaray.kube.kinds import POD, SERVICE
from tests.manifests import cluster, group, names, template


def test_a_ready_cluster_reports_its_counts_resources_and_addresses(world):
    gpus = template(
        resources={"limits": {"nvidia.com/gpu": 2, "google.com/tpu": 4, "cpu": 1}, "requests": {"cpu": "250m"}}
    )
    demo = world.apply(cluster(group(2, minReplicas=1, maxReplicas=5, template=gpus), group(3, "off", suspend=True)))
    address = world.head["status"]["podIP"]
    expected = {
        **dict.fromkeys(("desiredWorkerReplicas", "availableWorkerReplicas", "readyWorkerReplicas"), 2),
        "minWorkerReplicas": 1,
        "maxWorkerReplicas": 5,
        "state": "ready",
        "observedGeneration": 1,
        "desiredCPU": "1",
        "desiredMemory": "1Gi",
        "desiredGPU": "4",
        "desiredTPU": "8",
        "head": {
            "podName": names([world.head])[0],
            "podIP": address,
            "serviceName": "demo-head-svc",
            "serviceIP": address,
        },
        "endpoints": {"client": "10001", "dashboard": "8265", "gcs-server": "6379", "metrics": "8080", "serve": "8000"},
    }
    assert {key: demo.status.get(key) for key in expected} == expected
    assert {c["type"]: (c["status"], c["reason"]) for c in demo.status["conditions"]} == {
        "HeadPodReady": ("True", "HeadPodRunningAndReady"),
        "RayClusterProvisioned": ("True", "AllPodRunningAndReadyFirstTime"),
        "RayClusterSuspending": ("False", "RayClusterSuspending"),
        "RayClusterSuspended": ("False", "RayClusterSuspended"),
        "Ready": ("True", "AllPodsReady"),
    }


def test_state_stays_ready_through_a_scale_up_whose_stuck_worker_is_named(world):
    demo = world.apply(cluster(group(1)))
    world.node.starts_pods = False
    demo.patch_group(replicas=2)
    stuck = world.workers[-1]
    world.node.set_status(
        stuck, conditions=[{"type": "PodScheduled", "status": "False", "message": "Insufficient cpu"}]
    )
    world.run()
    assert (demo.status["state"], demo.condition("Ready")["status"]) == ("ready", "False")
    assert demo.status["reason"] == f"Pod {stuck['metadata']['name']} is not scheduled: Insufficient cpu"


def test_a_crashing_head_gives_its_containers_reason_and_ends_readiness(world):
    demo = world.apply(cluster())
    world.node.set_status(
        world.head,
        conditions=[{"type": "Ready", "status": "False", "reason": "ContainersNotReady", "message": "unready"}],
        containerStatuses=[
            {"name": "ray", "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off"}}}
        ],
    )
    world.run()
    ready = demo.condition("HeadPodReady")
    assert (ready["reason"], ready["message"], demo.status.get("state")) == (
        "CrashLoopBackOff",
        "unready; ray: back-off",
        None,
    )
    assert demo.condition("RayClusterProvisioned")["status"] == "True"


def test_a_refused_pod_shows_the_api_servers_message_without_further_writes_until_it_is_admitted(world):
    demo = world.apply(cluster(group(0)))
    world.store.refusals["Pod"] = "exceeded quota: few, requested: pods=1, used: pods=1"
    demo.patch_group(replicas=3)
    world.run(5)
    failure = demo.condition("ReplicaFailure")
    assert failure["reason"] == "FailedCreateWorkerPod"
    assert failure["message"].startswith('pods "demo-small-worker-')
    assert failure["message"].endswith('" is forbidden: exceeded quota: few, requested: pods=1, used: pods=1')
    assert world.writes_during(600) == []

    world.store.refusals.clear()
    world.run(20)
    assert (len(world.workers), demo.condition("ReplicaFailure")) == (3, None)


def test_a_foreign_object_in_a_childs_place_is_named(world):
    world.store.create(SERVICE.new("demo-head-svc", spec={}))
    demo = world.apply(cluster())
    world.run(5)
    assert "Service demo-head-svc exists" in demo.condition("ReplicaFailure")["message"]


def test_suspension_keeps_ready_until_the_pods_are_gone_and_is_carried_through(world):
    demo = world.apply(cluster(group(2)))
    before = names(world.all(POD))
    world.node.ends_pods = False
    demo.patch(suspend=True)
    assert (demo.status["state"], demo.condition("RayClusterSuspending")["status"]) == ("ready", "True")
    demo.patch(suspend=False)
    assert world.workers == []
    world.node.ends_pods = True
    world.run()
    assert (set(names(world.all(POD))) & set(before), demo.status["readyWorkerReplicas"]) == (set(), 2)


def test_a_suspended_cluster_keeps_its_service_and_resumes_when_the_field_is_removed(world):
    demo = world.apply(cluster(group(2), suspend=True))
    assert (demo.status["state"], world.all(POD), len(world.all(SERVICE))) == ("suspended", [], 1)
    assert world.writes_during(600) == []
    demo.patch(suspend=None)
    assert (demo.status["state"], sorted(demo.status["stateTransitionTimes"])) == ("ready", ["ready", "suspended"])
