"""Others change our pods and clusters, and make objects that look like our children."""

import pytest

from metaray.kube import labels
from metaray.kube.kinds import DISRUPTION_BUDGET, JOB, POD, RAY_CLUSTER, RAY_JOB, ROLE, SERVICE
from tests.manifests import cluster, cluster_spec, cronjob, env_of, group, head, job, names, service, template
from tests.world import Handle
from tests.world.outsiders import PROXY, inject_proxy, own_container
from tests.world.store import key_of

ENDED, RUNS = {"terminated": {"exitCode": 0}}, {"running": {}}


def own_cluster(world):
    return Handle(world, key_of(world.one(RAY_CLUSTER)))


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode", "SidecarMode"])
def test_a_job_completes_behind_a_mesh_proxy(world, mode):
    world.store.webhook = inject_proxy
    run = world.apply(job(submissionMode=mode))
    world.run(3)
    assert "RAY_AUTH_TOKEN" in env_of(own_container(world.workers[0]["spec"]))
    run.end_in_ray(then=15)
    assert run.outcome == ("Complete", "SUCCEEDED", None)


def test_a_proxy_that_keeps_the_submitters_pod_running_delays_no_failure(world):
    run = world.apply(job())
    world.run(3)
    world.node.runs_helpers, submitter = False, world.one(JOB)
    world.node.add_pod(
        submitter, phase="Running", containerStatuses=[world.node.ended(submitter, {"status": "FAILED"})]
    )
    run.end_in_ray("FAILED", then=25)
    assert run.outcome == ("Failed", "FAILED", "AppFailed")


def test_a_head_behind_a_proxy_serves_on_its_own_port(world):
    asked, ask = [], world.node.ask_proxy
    world.store.webhook, world.node.ask_proxy = inject_proxy, lambda query: asked.append(query.port) or ask(query)
    pod = template(ports=[{"name": "serve", "containerPort": 9000}])
    shop = world.apply(service(rayClusterConfig=cluster_spec(headGroupSpec=head(template=pod))))
    world.run(5)
    assert (shop.status["serviceStatus"], set(asked)) == ("Running", {9000})


@pytest.mark.parametrize("is_kuberays", [False, True])
@pytest.mark.parametrize(("proxy", "ray", "stays"), [(ENDED, RUNS, True), (RUNS, ENDED, False)])
def test_a_pod_is_dead_when_ray_has_ended_whatever_stands_first(world, is_kuberays, proxy, ray, stays):
    world.store.webhook = inject_proxy
    world.apply(cluster(group(template=template({"restartPolicy": "Never"}))))
    (worker,) = world.workers
    if is_kuberays:
        world.store.edit(worker, lambda pod: pod["metadata"]["annotations"].pop(labels.LAST_APPLIED))
    world.node.set_status(worker, containerStatuses=[{"name": PROXY, "state": proxy}, {"name": "ray", "state": ray}])
    world.run()
    assert (names(world.workers) == names([worker])) == stays


def test_a_service_changes_only_what_its_user_changed(world):
    mine, kueues, later = ({"key": key, "operator": "Exists"} for key in ("mine", "kueue", "later"))

    def config(maximum, *tolerations):
        return cluster_spec(group(maxReplicas=maximum, template=template({"tolerations": list(tolerations)})))

    shop = world.apply(service(rayClusterConfig=config(2, mine)))
    world.run(5)
    own_cluster(world).patch_group(minReplicas=1, template=template({"tolerations": [mine, kueues]}))
    for wanted, expected in ((config(3, mine), [mine, kueues]), (config(3, later), [kueues, later])):
        shop.patch(rayClusterConfig=wanted)
        (live,) = world.one(RAY_CLUSTER)["spec"]["workerGroupSpecs"]
        assert (live["minReplicas"], live["maxReplicas"], live["template"]["spec"]["tolerations"]) == (1, 3, expected)


def test_a_scale_gate_starts_no_cluster_and_is_kept(world):
    shop = world.apply(service(rayClusterConfig=cluster_spec(group(maxReplicas=2))))
    world.run(5)
    own_cluster(world).patch_group(scaleStrategy={"scaleGate": [{"type": "example.com/quota"}]})
    shop.patch(rayClusterConfig=cluster_spec(group(maxReplicas=3, scaleStrategy={"scaleGate": [{"type": "mine"}]})))
    gates = world.one(RAY_CLUSTER)["spec"]["workerGroupSpecs"][0]["scaleStrategy"]["scaleGate"]
    assert gates == [{"type": "example.com/quota"}, {"type": "mine"}]


@pytest.mark.parametrize("label", [labels.CLUSTER, labels.GROUP, labels.NODE_TYPE])
def test_a_quarantined_worker_is_replaced_and_left_alone(world, label):
    demo = world.apply(cluster(group(2)))
    sick = world.store.edit(world.workers[0], lambda pod: pod["metadata"]["labels"].pop(label))
    world.run()
    assert (len(world.all(POD)), demo.status["readyWorkerReplicas"]) == (4, 2)
    demo.patch_group(replicas=1)
    assert (len(world.all(POD)), demo.status["readyWorkerReplicas"]) == (3, 1)
    demo.patch(suspend=True)
    assert (world.all(POD), demo.status["state"]) == ([sick], "suspended")


def test_a_quarantined_head_that_has_a_store_gets_no_twin(world):
    demo = world.apply(cluster(gcsFaultToleranceOptions={"redisAddress": "redis:6379"}))
    world.store.edit(world.head, lambda pod: pod["metadata"]["labels"].pop(labels.CLUSTER))
    world.run(5)
    assert (len(world.all(POD)), "has lost the label" in demo.status["reason"]) == (1, True)


def test_a_service_from_kubectl_expose_outlives_the_cluster(world):
    demo = world.apply(cluster())
    marks = world.head["metadata"]["labels"]
    mine = world.apply(SERVICE.new("mine", marks, spec={"selector": marks, "ports": [{"port": 8265}]}))
    spec = mine.object["spec"]
    assert world.writes_during(30) == []
    demo.delete()
    assert (mine.object["spec"], names(world.all(SERVICE))) == (spec, ["mine"])


@pytest.mark.parametrize("everywhere", [False, True])
@pytest.mark.parametrize("kind", [SERVICE, DISRUPTION_BUDGET, ROLE, POD])
def test_a_copy_of_a_clusters_child_stays_as_its_user_made_it(world, kind, everywhere):
    demo = world.apply(cluster(group(disruptionBudget={"maxUnavailable": 1}), enableInTreeAutoscaling=kind is ROLE))
    original = world.all(kind)[-1]
    copy = world.copy(original, "demo-debug", everywhere=everywhere)
    copy.change(lambda obj: obj["rules"].pop() if kind is ROLE else obj["spec"].update(mine=True))
    before = {key: value for key, value in copy.object.items() if key != "metadata"}
    demo.patch(suspend=True)
    world.run(10)
    assert {key: value for key, value in copy.object.items() if key != "metadata"} == before
    assert (demo.status["state"], world.writes_during(30)) == ("suspended", [])


def test_copies_of_the_other_kinds_children_are_never_deleted(world):
    shop, cron = world.apply(service()), world.apply(cronjob("* * * * *", successfulJobsHistoryLimit=0))
    world.run(65)
    of_shop = world.store.get(RAY_CLUSTER, shop.status["activeServiceStatus"]["rayClusterName"])
    copies = [world.copy(of_shop, "shop-debug"), world.copy(world.one(RAY_JOB), "cron-again")]
    copies.append(world.copy(world.store.get(SERVICE, "shop-serve-svc"), "public", everywhere=True))
    cron.patch(suspend=True)
    world.run(5)
    world.node.end_running_jobs("SUCCEEDED")
    shop.patch(suspend=True)
    world.run(100)
    assert (all(copy.object for copy in copies), names(world.all(RAY_JOB))) == (True, ["cron-again"])
    assert shop.condition("Suspended")["status"] == "True"


def test_a_renamed_head_service_still_goes(world):
    demo = world.apply(cluster(headGroupSpec=head(headService={"metadata": {"name": "first"}})))
    demo.patch(headGroupSpec={"headService": {"metadata": {"name": "second"}}})
    assert names(world.all(SERVICE)) == ["second"]


@pytest.mark.parametrize("spec", [{"type": "ExternalName", "externalName": "ray.other.svc"}, {"clusterIP": "None"}])
def test_no_ray_is_read_through_a_service_that_does_not_select_the_head(world, spec):
    world.store.create(SERVICE.new("taken", spec=spec))
    world.apply(cluster(headGroupSpec=head(headService={"metadata": {"name": "taken"}})))
    world.node.runs_helpers = False
    run = world.apply(job(clusterSelector={labels.CLUSTER: "demo"}, submissionMode="InteractiveMode", jobId="theirs"))
    world.run(10)
    assert (world.node.questions, "Service taken does not select the head" in run.status["message"]) == (0, True)
