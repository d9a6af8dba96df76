import pytest

from metaray.kube.kinds import POD, RAY_CLUSTER
from tests.kinds.rayjob.cleanup.test_deletion_strategy import rule
from tests.manifests import cluster_spec, group, job, names, template

SHARED = {"clusterSelector": {"ray.io/cluster": "demo"}}


def rules(*entries):
    return {"deletionStrategy": {"deletionRules": list(entries)}}


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"name": "j" * 48}, "metadata.name"),
        ({"rayClusterSpec": None}, "spec.rayClusterSpec: is required"),
        (
            {"rayClusterSpec": cluster_spec(group(minReplicas=-1))},
            "spec.rayClusterSpec.workerGroupSpecs[0].minReplicas",
        ),
        ({"rayClusterSpec": cluster_spec(upgradeStrategy={"type": "Recreate"})}, "upgradeStrategy.type"),
        (
            {"rayClusterSpec": cluster_spec(authOptions={"mode": "token", "enableK8sTokenAuth": True})},
            "enableK8sTokenAuth",
        ),
        ({"runtimeEnvYAML": "a: b\n- c"}, "spec.runtimeEnvYAML: line 2"),
        ({"runtimeEnvYAML": "just text"}, "spec.runtimeEnvYAML: line 1: must be a mapping"),
        ({"entrypointResources": "{a: 1}"}, "spec.entrypointResources"),
        ({"entrypoint": "x" * 200_000}, "spec.entrypoint: takes the submission past the limit"),
        ({"submissionMode": "JobMode"}, "spec.submissionMode: must be one of K8sJobMode"),
        ({"activeDeadlineSeconds": 0}, "spec.activeDeadlineSeconds"),
        ({"backoffLimit": -1}, "spec.backoffLimit"),
        ({"suspend": True}, "spec.suspend: needs shutdownAfterJobFinishes"),
        ({"ttlSecondsAfterFinished": 5}, "spec.ttlSecondsAfterFinished: needs shutdownAfterJobFinishes"),
        ({"clusterSelector": {"team": "a"}}, "spec.clusterSelector.ray.io/cluster"),
        ({"submitterPodTemplate": {}}, "spec.submitterPodTemplate.spec.containers"),
        ({"submissionMode": "InteractiveMode", "backoffLimit": 1}, "spec.backoffLimit"),
        ({"submissionMode": "SidecarMode", "submitterPodTemplate": template()}, "spec.submitterPodTemplate"),
        (SHARED | {"suspend": True, "submissionMode": "InteractiveMode"}, "spec.suspend"),
        (SHARED | rules(rule("DeleteCluster", 0)), "deletionRules[0].policy: cannot be DeleteCluster"),
        (rules(rule("DeleteSelf", 0), rule("DeleteSelf", 1)), "deletionRules[1].policy: repeats"),
        (rules(rule("DeleteWorkers", 9), rule("DeleteCluster", 1)), "deletionRules[1].condition.ttlSeconds"),
        ({"shutdownAfterJobFinishes": True} | rules(rule("DeleteSelf", 0)), "deletionRules: cannot be combined"),
        (
            {"deletionStrategy": {"onSuccess": {}, "onFailure": {"policy": "DeleteSelf"}}},
            "onSuccess.policy: is required",
        ),
    ],
)
def test_an_invalid_job_names_the_field_and_starts_nothing(world, fields, complaint):
    run = world.apply(job(**fields))
    assert run.outcome == ("ValidationFailed", None, "ValidationFailed")
    assert complaint in run.status["message"]
    assert world.all(RAY_CLUSTER) == []


def test_correcting_the_spec_does_not_revive_the_job_and_the_status_says_so(world):
    run = world.apply(job(backoffLimit=-1))
    run.patch(backoffLimit=0)
    assert (run.outcome[0], "create it again" in run.condition("Running")["message"]) == ("ValidationFailed", True)


def test_a_bad_edit_harms_neither_a_running_job_nor_a_finished_one(world):
    run = world.apply(job())
    pods = names(world.all(POD))
    run.patch(suspend=True)
    world.run(600)
    assert (run.outcome, names(world.all(POD))) == (("Running", "RUNNING", None), pods)
    assert "spec.suspend" in run.condition("SpecValid")["message"]
    run.patch(suspend=None)
    run.end_in_ray()
    run.patch(backoffLimit=-1)
    assert run.outcome == ("Complete", "SUCCEEDED", None)
