"""GPUs that a job holds and does not use."""

import pytest

from metaray.kube import labels
from tests.manifests import cluster, cluster_spec, head, job, template

HEAD = head(template=template(resources={"limits": {"nvidia.com/gpu": 2}}))
IN_A_GROUP = {f"GPU_group_{'a1' * 18}": 1.0, f"GPU_group_0_{'a1' * 18}": 1.0}


def idle(run):
    return run.status["attempts"][-1].get("idleGpus", {}).get("count", 0)


@pytest.mark.parametrize(("use", "count"), [([0, 0], 2), ([0, 90], 1), ([1, 90], 0), ([None, None], 0), ([None, 0], 1)])
def test_only_a_gpu_that_ray_reports_as_unused_is_idle(world, use, count):
    run = world.apply(job(rayClusterSpec=cluster_spec(headGroupSpec=HEAD)))
    run.ray.gpus = use
    world.run(400)
    assert idle(run) == count


def test_the_note_is_written_once_and_goes_when_they_are_used(world):
    run = world.apply(job(rayClusterSpec=cluster_spec(headGroupSpec=HEAD)))
    run.ray.gpus = [0, 0]
    world.run(700)
    assert (idle(run), world.writes_during(700)) == (2, [])
    run.ray.gpus = [50, 50]
    world.run(300)
    assert idle(run) == 0


@pytest.mark.parametrize(
    ("resource", "held", "use", "count"),
    [
        ("actors", {"GPU": 1.0}, [0, 0], 1),
        ("tasks", IN_A_GROUP, [0, 0], 1),
        ("actors", {"GPU": 1.0}, [0, 90], 0),
        ("actors", {"GPU": 2.0}, [0, 90], 1),
    ],
)
def test_on_a_shared_cluster_only_the_job_that_surely_holds_one_is_told(world, resource, held, use, count):
    world.apply(cluster(headGroupSpec=HEAD))
    runs = [world.apply(job(name, clusterSelector={labels.CLUSTER: "demo"})) for name in ("a", "b")]
    ray = runs[0].ray
    for number, run in enumerate(runs):
        ray.jobs[run.status["jobId"]]["job_id"] = f"0{number}"
    holder = {"job_id": "01", "node_id": world.head["metadata"]["uid"], "required_resources": held}
    ray.gpus, ray.state[resource] = use, [holder | {"state": "ALIVE" if resource == "actors" else "RUNNING"}]
    world.run(340)
    assert [idle(run) for run in runs] == [0, count]
