import pytest

from metaray.kube.kinds import JOB, RAY_CLUSTER
from tests.manifests import cluster_spec, group, job, template
from tests.world import Handle


def with_pods_that_run_but_are_unready(world, manifest):
    world.node.starts_pods = False
    run = world.apply(manifest)
    for pod in (world.head, *world.workers):
        world.node.start(pod, ready=False)
    world.run(30)
    return run


def test_the_submitter_starts_with_ray_and_the_job_waits_for_every_worker(world):
    run = with_pods_that_run_but_are_unready(world, job(rayClusterSpec=cluster_spec(group(2))))
    world.node.start(world.head)
    world.node.start(world.workers[0])
    world.run(30)
    assert (run.outcome[0], len(world.all(JOB)), world.node.submissions) == ("Initializing", 1, {})
    assert world.workers[1]["metadata"]["name"] in run.status["message"]
    world.node.start(world.workers[1])
    world.run(60)
    assert (run.outcome[:2], len(world.written("create", JOB))) == (("Running", "RUNNING"), 1)


@pytest.mark.parametrize(
    "pod",
    [
        template(readinessProbe={"exec": {"command": ["true"]}}),
        template({"readinessGates": [{"conditionType": "example.com/open"}]}),
        template({"initContainers": [{"name": "proxy", "restartPolicy": "Always"}]}),
        template({"containers": [{"name": "ray"}, {"name": "cache"}]}),
    ],
    ids=["probe", "gate", "native sidecar", "sidecar"],
)
def test_where_readiness_is_more_than_rays_the_submitter_waits_for_it(world, pod):
    with_pods_that_run_but_are_unready(world, job(rayClusterSpec=cluster_spec(group(template=pod))))
    assert world.all(JOB) == []


def test_a_cluster_that_is_scaled_down_meanwhile_still_gets_its_job(world):
    run = with_pods_that_run_but_are_unready(world, job())
    world.node.start(world.head)
    Handle(world, (RAY_CLUSTER.key, run.status["rayClusterName"])).patch_group(replicas=0)
    world.run(20)
    assert (run.outcome[:2], list(world.node.submissions.values())) == (("Running", "RUNNING"), [1])


@pytest.mark.parametrize("deadline", ["activeDeadlineSeconds", "preRunningDeadlineSeconds"])
def test_a_job_that_has_missed_a_deadline_is_never_submitted(world, deadline):
    run = with_pods_that_run_but_are_unready(world, job(**{deadline: 20}))
    world.node.start(world.head)
    world.node.start(world.workers[0])
    world.run(30)
    assert (run.outcome[0], world.all(JOB), world.node.submissions) == ("Failed", [], {})


def test_a_short_job_is_complete_once_its_submitter_has_exited(world):
    run = world.apply(job())
    world.run(2)
    world.node.runs_helpers = False
    run.end_in_ray(then=1)
    assert run.outcome[:2] == ("Running", "SUCCEEDED")
    submitter = world.one(JOB)
    world.node.add_pod(submitter, containerStatuses=[world.node.ended(submitter, {"status": "SUCCEEDED"})])
    world.run(0.2)
    assert run.outcome == ("Complete", "SUCCEEDED", None)


def test_a_job_at_rest_asks_ray_at_most_every_ten_seconds(world):
    world.apply(job())
    world.run(11)
    world.node.questions = 0
    world.run(60)
    assert 0 < world.node.questions <= 6
