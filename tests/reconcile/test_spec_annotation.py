"""Typed clients erase the fields that we added. That replaces no pod, and `metaray.io/spec` keeps them."""

import pytest

from metaray.kube import labels
from metaray.kube.kinds import DISRUPTION_BUDGET, POD, RAY_CLUSTER, RAY_JOB
from tests.manifests import cluster, cluster_spec, cronjob, group, job, names, service
from tests.world.outsiders import write_back_typed

OURS = {"gracefulDrain": True, "disruptionBudget": {"maxUnavailable": 1}}
AS_YAML = "workerGroupSpecs:\r\n- {groupName: small, gracefulDrain: true, disruptionBudget: {maxUnavailable: 1}}\r\n"


def annotated(text):
    return {"annotations": {labels.SPEC: text}}


def drains(world):
    return ["lifecycle" in pod["spec"]["containers"][0] for pod in world.workers]


@pytest.mark.parametrize("strategy", ["Recreate", "RollingUpdate"])
def test_losing_our_fields_and_getting_them_back_replaces_no_pod(world, strategy):
    groups = group(**OURS), group(name="plain"), group(0, "empty", **OURS)
    demo = world.apply(cluster(*groups, upgradeStrategy={"type": strategy}))
    before = names(world.all(POD))
    demo.change(write_back_typed)
    assert (names(world.all(POD)), demo.status.get("outdatedPods")) == (before, None)
    demo.patch(workerGroupSpecs=list(groups))
    assert names(world.all(POD)) == before


def test_turning_the_drain_off_on_purpose_does_replace_them(world):
    demo = world.apply(cluster(group(**OURS), upgradeStrategy={"type": "RollingUpdate"}))
    demo.patch_group(gracefulDrain=False)
    assert drains(world) == [False]


def test_a_service_that_loses_them_keeps_its_cluster(world):
    shop = world.apply(service(rayClusterConfig=cluster_spec(group(**OURS))))
    world.run(5)
    before = names(world.all(POD))
    shop.change(write_back_typed)
    shop.patch(rayClusterConfig=cluster_spec(group(**OURS)))
    world.run(5)
    assert (names(world.all(POD)), len(world.all(DISRUPTION_BUDGET))) == (before, 1)


def test_the_annotation_holds_them_and_a_field_wins(world):
    demo = world.apply(cluster(group(2), metadata=annotated(AS_YAML)))
    demo.change(write_back_typed)
    assert (drains(world), world.one(DISRUPTION_BUDGET)["spec"]["minAvailable"]) == ([True, True], 1)
    demo.patch_group(disruptionBudget={"minAvailable": 2})
    assert world.one(DISRUPTION_BUDGET)["spec"]["minAvailable"] == 2


@pytest.mark.parametrize("make", [job, service, cronjob])
def test_they_survive_a_webhook_that_erases_them_from_every_child(world, make):
    spec = cluster_spec(group(**OURS))
    fields = {job: {"rayClusterSpec": spec}, service: {"rayClusterConfig": spec}}
    world.apply(make(**fields.get(make, {"schedule": "* * * * *", "jobTemplate": {"rayClusterSpec": spec}}), name="a"))
    world.store.webhook = write_back_typed
    for obj in world.all(RAY_CLUSTER):
        world.store.edit(obj, write_back_typed)
    world.run(65)
    world.delete(world.workers[0])
    assert (drains(world), len(world.all(DISRUPTION_BUDGET))) == ([True], 1)


def test_a_jobs_own_field_can_stand_there(world):
    run = world.apply(job(metadata=annotated("deleteAfterJobFinishes: true")))
    world.run(3)
    run.end_in_ray(then=10)
    assert world.all(RAY_JOB) == []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("workerGroupSpecs: [", "metadata.annotations.metaray.io/spec: line 1"),
        ("workerGroupSpecs: [{groupName: small, replicas: 9}]", "workerGroupSpecs[0].replicas is not a field that"),
        ("workerGroupSpecs: [{gracefulDrain: true}]", "each with its groupName"),
        ("headGroupSpec: 1", "headGroupSpec must be a mapping"),
        (
            "workerGroupSpecs: [{groupName: small, gracefulDrain: soon}]",
            "spec: workerGroupSpecs[0].gracefulDrain must be",
        ),
    ],
)
def test_a_bad_annotation_is_explained_and_costs_no_pod(world, text, complaint):
    demo = world.apply(cluster(group()))
    before = world.all(POD)
    demo.change(lambda obj: obj["metadata"].update(annotated(text)))
    assert (complaint in demo.condition("SpecValid")["message"], world.all(POD)) == (True, before)


def test_an_entry_for_a_removed_group_is_reported_and_stops_nothing(world):
    demo = world.apply(cluster(group(name="other"), metadata=annotated(AS_YAML)))
    assert (demo.status["state"], "no group is named small" in demo.condition("FieldsIgnored")["message"]) == (
        "ready",
        True,
    )
