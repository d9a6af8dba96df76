from metaray.kube import labels
from metaray.kube.kinds import EVENT, NAMESPACE, POD, RAY_JOB, SERVICE
from tests.manifests import cluster, cluster_spec, cronjob, group, job, names, serve_config, service, template


def story(world, handle):
    """In the order in which kubectl shows them."""
    own = [e for e in world.all(EVENT) if e.get("involvedObject", {}).get("uid") == handle.object["metadata"]["uid"]]
    return sorted(own, key=lambda event: (event["lastTimestamp"], event["metadata"]["name"]))


def reasons(world, handle):
    return [event["reason"] for event in story(world, handle)]


def messages(world, handle, reason):
    return [event["message"] for event in story(world, handle) if event["reason"] == reason]


def test_a_batch_of_pods_is_one_event_and_rest_has_none(world):
    demo = world.apply(cluster(group(20)))
    assert reasons(world, demo) == ["CreatedService", "CreatedHeadPod", "CreatedWorkerPod"]
    shown = ", ".join(names(world.workers)[:5])
    assert messages(world, demo, "CreatedWorkerPod") == [
        f"Created 20 pods {shown}, and 15 more: group small has 0 of 20 replicas"
    ]
    assert (world.writes_during(3600), demo.status["events"]) == ([], {"count": 3})


def test_a_batch_that_the_cache_shows_in_parts_is_still_one_event(world):
    demo = world.apply(cluster(group(0)))
    world.lag(POD)
    demo.patch_group(replicas=4)
    world.loop.frozen[POD.key] = world.all(POD)[:3]
    world.run(5)
    world.catch_up()
    assert [message[:14] for message in messages(world, demo, "CreatedWorkerPod")] == ["Created 4 pods"]


def test_a_replaced_pod_and_a_scale_down_say_why(world):
    demo = world.apply(cluster(group(2)))
    evicted = world.workers[0]
    world.node.set_status(evicted, phase="Failed", reason="Evicted")
    world.run(5)
    demo.patch_group(replicas=0)
    first, second = messages(world, demo, "DeletedWorkerPod")
    assert first == f"Deleted Pod {evicted['metadata']['name']}: Ray has ended in it (Evicted)"
    assert (second.startswith("Deleted 2 pods"), second.endswith("group small is scaled to 0")) == (True, True)


def test_only_pods_that_exist_are_told_as_created_and_a_refusal_is_told_once(world):
    world.store.pod_quota = 3
    demo = world.apply(cluster(group(5)))
    world.run(600)
    assert reasons(world, demo)[2:] == ["CreatedWorkerPod", "FailedToCreateWorkerPod"]
    assert (story(world, demo)[-1]["type"], "exceeded quota" in story(world, demo)[-1]["message"]) == ("Warning", True)
    world.store.pod_quota = None
    world.run(20)
    assert [message[:14] for message in messages(world, demo, "CreatedWorkerPod")] == [
        "Created 2 pods",
        "Created 3 pods",
    ]


def test_pods_that_were_refused_and_are_no_longer_wanted_get_no_event(world):
    world.store.pod_quota = 1
    demo = world.apply(cluster(group(5)))
    world.run(30)
    demo.patch_group(replicas=0)
    assert ("CreatedWorkerPod" in reasons(world, demo), "pending" in demo.status["events"]) == (False, False)


def test_each_mistake_in_the_spec_is_told_once(world):
    demo = world.apply(cluster(group()))
    demo.patch_group(minReplicas=-1)
    demo.patch_group(replicas=2)
    demo.patch_group(minReplicas=0, groupName="a b")
    assert [message.partition(":")[0] for message in messages(world, demo, "InvalidRayClusterSpec")] == [
        "spec.workerGroupSpecs[0].minReplicas",
        "spec.workerGroupSpecs[0].groupName",
    ]
    assert reasons(world, world.apply(job(name="j" * 48))) == ["InvalidRayJobMetadata"]


def test_a_crash_loop_is_told_once_for_each_of_its_faces(world):
    world.node.starts_pods = False
    demo = world.apply(cluster())
    for state in [{"waiting": {"reason": "CrashLoopBackOff"}}, {"terminated": {"exitCode": 1}}, {}] * 3:
        world.node.set_status(world.head, containerStatuses=[{"name": "ray", "state": state}])
        world.run()
    assert reasons(world, demo)[2:] == ["CrashLoopBackOff", "ContainerFailed"]


def test_a_job_tells_each_attempt_and_its_end(world):
    run = world.apply(job(backoffLimit=1, shutdownAfterJobFinishes=True))
    run.end_in_ray("FAILED", "the log", then=40, driver_exit_code=3)
    run.end_in_ray()
    told = [reason for reason in reasons(world, run) if "Service" not in reason]
    start = ["StartedAttempt", "CreatedRayCluster", "Submitted", "CreatedRayJobSubmitter"]
    assert sorted(told[:4]) == sorted(start)
    assert told[4] == "AppFailed"
    assert told[-2:] == ["Completed", "DeletedRayCluster"]
    assert messages(world, run, "AppFailed") == [
        "Attempt 1 has failed, and another follows. AppError: The driver exited with code 3: the log"
    ]
    assert [message[:9] for message in messages(world, run, "StartedAttempt")] == ["Attempt 1", "Attempt 2"]


def test_a_job_names_a_missing_cluster_as_kuberay_does(world):
    run = world.apply(job(clusterSelector={labels.CLUSTER: "gone"}))
    world.run(600)
    assert reasons(world, run) == ["StartedAttempt", "RayClusterNotFound"]


def test_a_lost_write_or_a_wiped_status_repeats_nothing(world):
    run = world.apply(job())
    world.loop.loses_status_of = (RAY_JOB,)
    run.end_in_ray(then=5)
    world.loop.loses_status_of = ()
    world.run(5)
    before = reasons(world, run)
    run.wipe_status()
    assert (before.count("Completed"), reasons(world, run)) == (1, before)


def test_a_service_tells_each_config_and_each_switch(world):
    shop = world.apply(service())
    world.run(5)
    old = shop.status["activeServiceStatus"]["rayClusterName"]
    shop.patch(serveConfigV2=serve_config(2))
    world.run(5)
    shop.patch(rayClusterConfig=cluster_spec(headGroupSpec={"template": template(image="other:2")}))
    world.run(100)
    new = shop.status["activeServiceStatus"]["rayClusterName"]
    assert messages(world, shop, "SwitchedTraffic") == [
        f"RayCluster {old} serves",
        f"RayCluster {new} serves, in place of {old}",
    ]
    assert [reasons(world, shop).count(reason) for reason in ("UpdatedServeApplications", "Ready", "NotReady")] == [
        3,
        1,
        0,
    ]
    assert messages(world, shop, "DeletedRayCluster") == [f"Deleted RayCluster {old}: it no longer serves"]


def test_a_cron_job_tells_its_jobs_and_its_suspension(world):
    cron = world.apply(cronjob())
    world.run(610)
    world.node.end_running_jobs("FAILED")
    world.run(5)
    cron.patch(suspend=True)
    world.run(3600)
    assert reasons(world, cron) == ["CreatedRayJob", "SawFailedJob", "SuspendedRayCronJob"]


def test_refused_events_hold_nothing_up_and_are_not_taken_for_a_childs_refusal(world):
    world.store.refusals["Event"] = "exceeded quota: events"
    run = world.apply(job())
    run.end_in_ray()
    assert (run.outcome[0], run.condition("ChildFailure"), world.writes_during(60)) == ("Complete", None, [])

    world.store.create(SERVICE.new("demo-head-svc", spec={}))
    demo = world.apply(cluster())
    world.run(5)
    assert demo.condition("Waiting")["reason"] == "UnclaimedChild"


def test_no_event_is_sent_into_a_terminating_namespace(world):
    run = world.apply(job())
    before = names(world.all(EVENT))
    world.store.edit(world.one(NAMESPACE), lambda obj: obj["metadata"].update(finalizers=["kubernetes"]))
    world.store.delete(world.one(NAMESPACE))
    run.delete()
    world.run(60)
    assert (run.object, names(world.all(EVENT))) == (None, before)
