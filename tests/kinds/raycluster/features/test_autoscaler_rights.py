import pytest

from metaray.kinds.raycluster.cleanup.idle_finalizer import FINALIZER
from metaray.kinds.raycluster.features.autoscaler_rights import RULES
from metaray.kube import rbac
from metaray.kube.kinds import EVENT, JOB, POD, ROLE, ROLE_BINDING
from tests.manifests import cluster, group

AUTOSCALING = {"enableInTreeAutoscaling": True}
DELETING = {**AUTOSCALING, "idleTerminationOptions": {"timeoutSeconds": 60, "policy": "Delete"}}
SECRETS = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}


def may(world, verb, name):
    right = {"apiGroups": ["ray.io"], "resources": ["rayclusters"], "resourceNames": [name], "verbs": [verb]}
    return not rbac.lacking([right], world.one(ROLE)["rules"])


@pytest.mark.parametrize(("fields", "deletes"), [(AUTOSCALING, False), (DELETING, True)])
def test_the_autoscaler_may_change_only_its_own_cluster(world, fields, deletes):
    world.apply(cluster(**fields))
    assert [may(world, verb, name) for name in ("demo", "other") for verb in ("patch", "delete")] == [
        True,
        deletes,
        False,
        False,
    ]


@pytest.mark.parametrize(
    "rule",
    [SECRETS, {**RULES[0], "verbs": ["*"]}, {**RULES[0], "apiGroups": ["", "apps"]}, {**RULES[2], "verbs": ["delete"]}],
)
def test_a_role_of_the_clusters_name_that_grants_more_is_not_bound(world, rule):
    role = world.store.create(ROLE.new("demo", rules=[*RULES, rule]))
    demo = world.apply(cluster(**AUTOSCALING))
    assert (world.all(ROLE_BINDING), world.all(POD), demo.condition("Waiting")["reason"]) == ([], [], "RoleTooBroad")
    world.store.edit(role, lambda obj: obj["rules"].pop())
    world.run(15)
    assert (len(world.all(ROLE_BINDING)), demo.status["state"]) == (1, "ready")


def test_a_binding_that_exists_stays(world):
    role = world.store.create(ROLE.new("demo", rules=RULES))
    demo = world.apply(cluster(group(0), **AUTOSCALING))
    world.store.edit(role, lambda obj: obj["rules"].append(SECRETS))
    demo.patch_group(replicas=1)
    assert (len(world.all(ROLE_BINDING)), len(world.workers)) == (1, 1)


def delete_as_ray_does(demo):
    demo.change(lambda obj: obj["metadata"]["finalizers"].append(FINALIZER))
    demo.delete()


def test_a_job_takes_the_autoscalers_finalizer_off_with_the_autoscalers_account(world):
    demo, world.node.runs_helpers = world.apply(cluster(group(), **DELETING)), False
    delete_as_ray_does(demo)
    pod = world.one(JOB)["spec"]["template"]["spec"]
    assert (pod["serviceAccountName"], pod["automountServiceAccountToken"], world.all(POD)) == ("demo", True, [])
    assert [event["reason"] for event in world.all(EVENT)].count("DeletedIdleRayCluster") == 1
    world.node.runs_helpers = True
    world.run()
    assert (demo.object, world.all(JOB), world.all(ROLE)) == (None, [], [])


def test_that_job_is_repeated_ever_more_slowly_and_its_error_is_shown(world):
    demo = world.apply(cluster(**DELETING))
    world.node._run_helper = lambda job: world.node.end_helper(job, "Failed", {"message": "403 Forbidden"})
    delete_as_ray_does(demo)
    world.run(600)
    assert (len(world.written("create", JOB)), "403 Forbidden" in demo.status["reason"]) == (7, True)


def test_a_cluster_that_ray_has_suspended_has_kuberays_reason(world):
    demo = world.apply(cluster(**AUTOSCALING, idleTerminationOptions={"timeoutSeconds": 0}))
    demo.patch(idleSuspend=True)
    assert demo.condition("RayClusterSuspended")["reason"] == "RayClusterIdleSuspended"
