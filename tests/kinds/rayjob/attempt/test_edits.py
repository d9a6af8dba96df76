"""An edit of a job either takes effect, or is reported."""

import pytest

from metaray.kube import labels
from tests.manifests import cluster, cluster_spec, group, job, template
from tests.world.outsiders import write_back_typed


def ignored(run):
    return [
        problem.partition(":")[0]
        for problem in (run.condition("FieldsIgnored") or {"message": ""})["message"].split("; ")
        if problem
    ]


@pytest.mark.parametrize("edited", [group(template=template(image="right")), group(2)])
def test_an_edit_of_a_cluster_that_exists_is_reported_until_an_attempt_uses_it(world, edited):
    world.node.starts_pods = False
    run = world.apply(job(shutdownAfterJobFinishes=True))
    run.patch(rayClusterSpec=cluster_spec(edited), entrypoint="python other.py")
    assert ignored(run) == ["spec.rayClusterSpec"]
    run.patch(suspend=True)
    run.patch(suspend=False)
    assert (ignored(run), run.status["attempt"]) == ([], 2)


@pytest.mark.parametrize("mode", ["K8sJobMode", "SidecarMode"])
def test_an_edit_of_what_is_submitted_is_reported_and_can_be_taken_back(world, mode):
    run = world.apply(job(submissionMode=mode))
    run.patch(entrypoint="python other.py", runtimeEnvYAML="pip: [a]", jobId="mine", backoffLimit=3)
    assert ignored(run) == ["spec.entrypoint", "spec.runtimeEnvYAML", "spec.jobId"]
    run.patch(entrypoint="python train.py", runtimeEnvYAML=None, jobId=None)
    assert ignored(run) == []


def test_a_typed_client_makes_no_edit(world):
    run = world.apply(job(submitterPodTemplate=template()))
    run.change(write_back_typed)
    assert ignored(run) == []


def test_a_misspelt_cluster_can_be_corrected_but_one_in_use_is_kept(world):
    world.apply(cluster())
    run = world.apply(job(clusterSelector={labels.CLUSTER: "dmeo"}))
    run.patch(clusterSelector={labels.CLUSTER: "demo"})
    assert (run.outcome[1], ignored(run), run.status["attempts"][0]["rayClusterName"]) == ("RUNNING", [], "demo")
    run.patch(clusterSelector={labels.CLUSTER: "other"})
    assert (run.status["rayClusterName"], ignored(run)) == ("demo", ["spec.clusterSelector"])
