"""Pods that are refused, or that fail at once."""

from itertools import pairwise

import pytest

from metaray.kube import labels
from metaray.kube.kinds import POD
from tests.manifests import cluster, group, head, template
from tests.world.store import Refused

REJECTION = {"phase": "Failed", "reason": "OutOfcpu", "message": "Pod was rejected: Node didn't have enough cpu"}


def reject(world, node_type):
    """Has the kubelet fail each such pod at once, and returns the times of their creation."""
    times, start = [], world.node.start

    def start_or_reject(pod):
        if pod["metadata"]["labels"][labels.NODE_TYPE] != node_type or "nodeName" not in pod["spec"]:
            return start(pod)
        times.append(world.store.now)
        return world.node.set_status(pod, **REJECTION)

    world.node.start = start_or_reject
    return times


@pytest.mark.parametrize("node_type", ["head", "worker"])
def test_the_waits_between_rejected_pods_grow_and_the_status_has_the_kubelets_reason(world, node_type):
    times, pinned = reject(world, node_type), template({"nodeName": "full"})
    demo = world.apply(cluster(group(template=pinned), headGroupSpec=head(template=pinned)))
    world.run(1500)
    waits = [round((later - earlier).total_seconds()) for earlier, later in pairwise(times)]
    assert waits == [0, 0, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 300]
    assert (demo.condition("Waiting")["reason"], "OutOfcpu" in demo.status["reason"]) == ("PodFailed", True)


def test_a_batch_that_fails_counts_once_and_a_mended_template_is_tried_at_once(world):
    times = reject(world, "worker")
    demo = world.apply(cluster(group(5, template=template({"nodeName": "full"})), group(1, "fine")))
    world.run(100)
    assert (len(times), demo.status["readyWorkerReplicas"]) == (5 * 8, 1)
    demo.patch_group(template=template())
    assert (demo.status["state"], demo.condition("Waiting")) == ("ready", None)


def test_pods_that_fail_now_and_then_are_replaced_at_once(world):
    demo = world.apply(cluster(group(2)))
    for _ in range(6):
        world.run(400)
        world.node.set_status(world.workers[0], phase="Failed")
        world.run()
        assert demo.status["readyWorkerReplicas"] == 2


def test_under_a_quota_no_worker_takes_the_room_of_its_head(world):
    world.store.pod_quota = 6
    for name in "abcdef":
        world.store.create(cluster(group(3), name=name))
    world.run(30)
    heads, workers = ({pod["metadata"]["labels"][labels.CLUSTER] for pod in world.pods(t)} for t in ("head", "worker"))
    assert (len(world.all(POD)), workers - heads) == (6, set())


def test_no_worker_stays_while_a_policy_refuses_the_head(world):
    def refuse_heads(obj):
        if obj["kind"] == "Pod" and obj["metadata"]["labels"][labels.NODE_TYPE] == "head":
            raise Refused(f'pods "{obj["metadata"]["name"]}" is forbidden: no heads')

    world.store.webhook = refuse_heads
    demo = world.apply(cluster(group(3)))
    world.run(30)
    assert (world.all(POD), demo.condition("ReplicaFailure")["reason"]) == ([], "FailedCreateHeadPod")


def test_a_pod_that_is_too_large_for_metacontroller_is_named_and_never_sent(world):
    pod = template(env=[{"name": "SCRIPT", "value": "a && b\n" * 9000}])  # Go spends six bytes on each ampersand
    demo = world.apply(cluster(group(template=pod), group(name="fine")))
    assert (demo.condition("Waiting")["reason"], len(world.workers)) == ("ChildTooLarge", 1)
    assert "over the limit of 256 KiB" in demo.status["reason"]
