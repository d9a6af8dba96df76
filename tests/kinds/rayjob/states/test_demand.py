"""A job that asks Ray for what no node has."""

import pytest

from metaray.kube import labels
from tests.manifests import cluster, cluster_spec, group, job, template

GPU = "{'CPU': 1.0, 'GPU': 1.0}: 1+ pending tasks/actors"
WITH_GPU = template(resources={"limits": {"cpu": "4", "nvidia.com/gpu": 1}})


def autoscaled(**fields):
    return cluster_spec(group(), group(0, "gpu", template=WITH_GPU, **fields), enableInTreeAutoscaling=True)


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode"])
@pytest.mark.parametrize("age", [0, 50, 130, 3000])
def test_it_is_told_within_two_minutes_and_ends_with_the_demand(world, mode, age):
    run = world.apply(job(submissionMode=mode))
    world.run(age)
    run.ray.demands = GPU
    world.run(110)
    assert (run.status["cause"], run.condition("Stalled")["reason"]) == ("InfeasibleDemand",) * 2
    assert run.condition("Waiting")["message"].startswith("The job asks for {CPU: 1, GPU: 1}. No node of RayCluster")
    assert world.writes_during(200) == []
    run.ray.demands = ""
    world.run(60)
    assert run.condition("Waiting") is None


@pytest.mark.parametrize(
    ("demands", "spec", "is_infeasible"),
    [
        ("{'CPU': 2.0}: 900+ pending tasks/actors", cluster_spec(group()), False),
        ("{'CPU': 3.0}: 1+ pending tasks/actors", cluster_spec(group()), True),
        (GPU, autoscaled(), False),
        (GPU, autoscaled(maxReplicas=0), True),
        ("{'GPU': 1.0, 'accelerator_type:A100': 0.001}: 1+ pending tasks/actors", autoscaled(), False),
        ("{'GPU': 2.0}: 1+ pending tasks/actors", autoscaled(), True),
        ("{'GPU': 1.0} * 3 (PACK): 1+ pending placement groups", autoscaled(maxReplicas=3), False),
        ("{'GPU': 1.0} * 3 (PACK): 1+ pending placement groups", autoscaled(maxReplicas=2), True),
        ("{'CPU': 1.0} * 2, {'CPU': 0.5} * 1 (STRICT_PACK): 1+ pending placement groups", cluster_spec(group(3)), True),
        ("{'CPU': 1.0} * 3 (STRICT_SPREAD): 1+ pending placement groups", cluster_spec(group()), True),
        (f"{{'CPU_group_0_{'a1' * 18}': 1.0}}: 1+ pending tasks/actors", cluster_spec(group()), False),
        (
            "{'x': 1.0}: 1+ pending tasks/actors",
            cluster_spec(group(0, resources={"x": "1"}), enableInTreeAutoscaling=True),
            False,
        ),
        ("{nonsense: 1}: 1+ pending tasks/actors", cluster_spec(group()), False),
    ],
)
def test_only_what_no_node_and_no_group_can_give_counts(world, demands, spec, is_infeasible):
    run = world.apply(job(rayClusterSpec=spec))
    run.ray.demands = demands
    world.run(30)
    assert run.status.get("cause") == ("InfeasibleDemand" if is_infeasible else None)


def test_on_a_shared_cluster_only_the_job_that_asks_is_told(world):
    world.apply(cluster())
    runs = [world.apply(job(name, clusterSelector={labels.CLUSTER: "demo"})) for name in ("a", "b")]
    ray = runs[0].ray
    for number, run in enumerate(runs):
        ray.jobs[run.status["jobId"]]["job_id"] = f"0{number}"
    ray.demands = GPU
    ray.state["tasks"] = [
        {"job_id": "01", "state": "PENDING_NODE_ASSIGNMENT", "required_resources": {"CPU": 1, "GPU": 1}}
    ]
    world.run(30)
    assert [run.status.get("cause") for run in runs] == [None, "InfeasibleDemand"]


@pytest.mark.parametrize("fields", [{}, {"submissionMode": "HTTPMode"}, {"clusterSelector": {labels.CLUSTER: "demo"}}])
def test_ray_is_asked_less_than_a_quarter_as_often_as_every_three_seconds(world, fields):
    world.apply(cluster())
    world.apply(job(**fields))
    world.run(600)
    before = world.node.questions
    world.run(1500)
    assert world.node.questions - before < 1500 / 3 / 4
