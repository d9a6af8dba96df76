import pytest

from tests.kinds.rayservice.test_looking_after import WITHOUT_RESTARTS
from tests.manifests import cluster, cluster_spec, group, job, names


def ray_of(world):
    return world.node.ray(world.head["metadata"]["labels"]["ray.io/cluster"])


@pytest.mark.parametrize(
    ("state", "why"),
    [
        ({"jobs": [{"status": "RUNNING"}]}, "a job runs on it"),
        ({"actors": [{"state": "ALIVE", "ray_namespace": "serve"}]}, "actors live on it"),
        (None, "Ray does not say"),
    ],
)
def test_a_head_without_its_autoscaler_is_replaced_once_that_loses_nothing(world, state, why):
    demo = world.apply(cluster(group(1), **WITHOUT_RESTARTS))
    before = names([world.head])
    ray_of(world).state, world.node.answers = state, bool(state)
    world.node.end_sidecar(world.head, code=0)
    world.run(30)
    assert (names([world.head]), why in demo.condition("Stalled")["message"]) == (before, True)
    ray_of(world).state = {"jobs": [{"end_time": (world.store.now.timestamp() - 300) * 1000}]}
    world.node.answers = True
    world.run(11)
    assert (names([world.head]) != before, demo.status["state"]) == (True, "ready")


def test_an_autoscaler_that_always_ends_gets_new_heads_ever_more_slowly(world):
    world.apply(cluster(**WITHOUT_RESTARTS))
    heads = set()
    for _ in range(60):
        for head in world.pods("head"):
            heads.add(head["metadata"]["name"])
            world.node.end_sidecar(head)
        world.run(1)
    assert len(heads) == 7  # two successors at once, and then after 2, 4, 8 and 16 seconds


def test_a_running_job_keeps_its_head_and_ends_as_ray_says(world):
    train = world.apply(job(rayClusterSpec=cluster_spec(group(1), **WITHOUT_RESTARTS)))
    world.run(3)
    before, train.ray.state = names([world.head]), {"jobs": [{"status": "RUNNING"}]}
    world.node.end_sidecar(world.head)
    world.run(20)
    train.end_in_ray(then=5)
    assert (train.outcome[:2], names([world.head])) == (("Complete", "SUCCEEDED"), before)


def test_a_job_whose_autoscaler_ends_before_it_is_submitted_runs_on_a_new_head(world):
    world.node.starts_pods = False
    train = world.apply(job(rayClusterSpec=cluster_spec(group(1), **WITHOUT_RESTARTS)))
    world.node.start(world.head, ready=False)
    world.node.end_sidecar(world.head)
    world.run(2)
    world.node.starts_pods = True
    world.run(5)
    assert (train.outcome[:2], sum(world.node.submissions.values())) == (("Running", "RUNNING"), 1)
