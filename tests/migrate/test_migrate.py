"""What `metaray migrate` refuses to stop, to lose or to delete."""

import json
from copy import deepcopy

import pytest

from metaray.api.base import Added
from metaray.api.raycronjob import RayCronJobSpec
from metaray.api.rayjob import RayJobSpec
from metaray.clients.blocking import opened
from metaray.kube import labels
from metaray.kube.json import pick
from metaray.kube.kinds import CONTROLLER_REVISION, JOB, NAMESPACE
from metaray.migrate import migration
from metaray.migrate.errors import KubeRayCannotServe
from tests.cli.test_commands import KUBERAY, commands_of, installed  # noqa: F401
from tests.manifests import cluster, cluster_spec, cronjob, group, job, pool, pooled_job, service

SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
TEMPLATE = cronjob()["spec"]["jobTemplate"]
ENV_FROM = [{"secretRef": {"name": "a"}}]
ADDED_TO_JOBS = {
    "workingDirFrom": [{"configMap": {"name": "code"}}],
    "envFrom": ENV_FROM,
    "failurePolicy": {"rules": []},
    "deleteAfterJobFinishes": True,
    "deleteAfterSeconds": 0,
}
ADDED_TO_CRON_JOBS = {
    "concurrencyPolicy": "Forbid",
    "startingDeadlineSeconds": 60,
    "successfulJobsHistoryLimit": 0,
    "failedJobsHistoryLimit": 1,
}


def store(api, manifest, **status):
    manifest = deepcopy(manifest)
    manifest["metadata"] |= {"namespace": "team", "uid": str(len(api.extra))}
    api.extra.append(manifest | {"status": status})


def run_kuberay(api, *arguments, release="v1.8.0"):
    api.extra += [json.loads(json.dumps(KUBERAY).replace("v1.7.0", release)), NAMESPACE.new("other")]
    api.extra[-2]["spec"]["template"]["spec"]["containers"][0]["args"] = list(arguments)


def refused(result):
    """The fields that it names."""
    assert (result.exit_code, result.stdout) == (1, ""), result.output
    return [line.split(": ")[1] for line in result.stderr.splitlines()[1:-1]]


def test_one_namespace_takes_kuberay_from_the_others_only_when_told_to(api, metaray):
    run_kuberay(api)
    assert commands_of(metaray("migrate", "-n", "team", "-o", "json"))[-1][-1] == "--replicas=1"
    stop, _ = commands_of(metaray("migrate", "-n", "team", "--stop-kuberay", "-o", "json"))
    assert stop[-1] == "--replicas=0"


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    ("flags", "advice"), [([], "--stop-kuberay"), (["--back"], "without -n"), (["--uninstall"], "without -n")]
)
def test_one_namespace_stops_no_operator_of_the_whole_cluster(api, metaray, flags, advice):
    run_kuberay(api)
    done = metaray("migrate", "-n", "team", *flags)
    assert (done.exit_code, done.stdout, advice in done.stderr) == (1, "", True)


@pytest.mark.parametrize(
    ("make", "model", "fields"), [(job, RayJobSpec, ADDED_TO_JOBS), (cronjob, RayCronJobSpec, ADDED_TO_CRON_JOBS)]
)
def test_back_refuses_each_added_field_until_its_loss_is_accepted(api, metaray, make, model, fields):
    assert set(fields) <= {info.alias for info in model.model_fields.values() if Added in info.metadata}
    store(api, make(**fields))
    assert refused(metaray("migrate", "--back")) == [f"spec.{name}" for name in fields]
    done = metaray("migrate", "--back", *(f"--without={name}" for name in fields))
    assert (done.exit_code, done.stderr.count("KubeRay would ignore it")) == (0, len(fields))


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (cluster(group(gracefulDrain=True)), "spec.workerGroupSpecs[0].gracefulDrain"),
        (
            service(rayClusterConfig=cluster_spec(group(disruptionBudget={"maxUnavailable": 1}))),
            "spec.rayClusterConfig.workerGroupSpecs[0].disruptionBudget",
        ),
        (job(metadata={"annotations": {labels.SPEC: "deleteAfterSeconds: 5"}}), "spec.deleteAfterSeconds"),
        (cronjob(jobTemplate=TEMPLATE | {"envFrom": ENV_FROM}), "spec.jobTemplate.envFrom"),
        (
            cronjob(
                jobTemplate={"metadata": {"annotations": {labels.SPEC: "deleteAfterSeconds: 5"}}, "spec": TEMPLATE}
            ),
            "spec.jobTemplate.spec.deleteAfterSeconds",
        ),
        (cluster(tlsOptions={"enabled": True}), "spec.tlsOptions"),
    ],
)
def test_back_finds_a_field_wherever_it_stands(api, metaray, manifest, field):
    run_kuberay(api, "--feature-gates=RayCronJob=true,RayClusterMTLS=false")
    store(api, manifest)
    assert refused(metaray("migrate", "--back")) == [field]


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (cluster(upgradeStrategy={"type": "RollingUpdate"}), "spec.upgradeStrategy.type"),
        (job(**SHARED, backoffLimit=1), "spec.backoffLimit"),
        (job(**SHARED, suspend=True), "spec.suspend"),
        (pooled_job(), "spec.clusterSelector"),
        (cronjob(jobTemplate={"spec": pooled_job()["spec"]}), "spec.jobTemplate.spec.clusterSelector"),
    ],
)
def test_what_kuberay_takes_for_invalid_cannot_be_accepted(api, metaray, manifest, field):
    store(api, manifest, **({"endTime": "2030-01-01T00:00:00Z"} if manifest["kind"] == "RayJob" else {}))
    assert refused(metaray("migrate", "--back", f"--without={field.rpartition('.')[2]}")) == [field]


def test_back_to_1_7_refuses_what_came_with_1_8(api, metaray):
    run_kuberay(api, release="v1.7.0")
    store(api, cluster(idleSuspend=True))
    store(api, cronjob(jobTemplate={"metadata": {"labels": {"queue": "a"}}, "spec": TEMPLATE}))
    assert refused(metaray("migrate", "--back")) == ["spec.idleSuspend", "spec.jobTemplate.metadata"]


def test_back_takes_what_loses_nothing(api, metaray):
    store(api, cluster(group(gracefulDrain=False), upgradeStrategy={"type": "Recreate"}))
    store(api, cronjob(concurrencyPolicy="Allow"))
    store(api, job(envFrom=ENV_FROM), endTime="2030-01-01T00:00:00Z")
    done = metaray("migrate", "--back")
    assert done.exit_code == 0
    assert done.stderr == "Warning: Check that KubeRay's feature gate RayCronJob is on, since your objects need it\n"


def test_back_deletes_a_pool_only_when_told_to_and_says_so(world, metaray):
    world.apply(pool())
    assert refused(metaray("migrate", "--back")) == [
        "KubeRay has no pools. To delete it with its spares, add --delete-pools"
    ]
    done = metaray("migrate", "--back", "--delete-pools", "-o", "json")
    assert commands_of(done)[0][:5] == ["delete", "-n", "team", "rayclusterpools.metaray.io", "small"]
    assert "RayClusterPool/small in team: the script deletes it" in done.stderr


@pytest.mark.usefixtures("installed")
def test_uninstall_keeps_every_object_and_leaves_no_finalizer(world, metaray):
    world.apply(pool())
    world.apply(job(deleteAfterSeconds=5))
    commands = commands_of(metaray("migrate", "--uninstall", "-o", "json"))
    assert all("controller/" in command[-1] for command in commands if command[0] == "delete")
    changes = {command[4]: json.loads(command[-1])[-1]["op"] for command in commands if command[0] == "patch"}
    objects = [obj["metadata"] for obj in world.store.objects.values() if obj["kind"].startswith("Ray")]
    assert changes == {metadata["name"]: "remove" for metadata in objects if metadata.get("finalizers")}
    assert "job" in changes


def test_each_deployment_of_kuberay_is_stopped(api, metaray):
    api.extra += [KUBERAY, json.loads(json.dumps(KUBERAY).replace("ray-system", "second"))]
    scaled = [command[2] for command in commands_of(metaray("migrate", "-o", "json")) if command[0] == "scale"]
    assert sorted(scaled) == ["ray-system", "second"]


def test_from_python_the_steps_and_the_refusals_are_values(api):
    store(api, pool())
    with opened(api.kubeconfig, None) as cluster_api:
        with pytest.raises(KubeRayCannotServe) as caught:
            migration.to_kuberay(cluster_api)
        planned = migration.to_kuberay(cluster_api, delete_pools=True)
    (refusal,) = caught.value.refusals
    assert refusal.startswith("RayClusterPool/small in team: KubeRay has no pools")
    assert planned.warnings == ["RayClusterPool/small in team: the script deletes it, with its spares"]
    assert planned.steps[0].commands == [
        ["delete", "-n", "team", "rayclusterpools.metaray.io", "small", "--cascade=foreground"]
    ]


@pytest.mark.usefixtures("installed")
def test_a_restored_job_gets_back_what_metacontroller_would_not_adopt(world, metaray):
    first = world.apply(job(shutdownAfterJobFinishes=True))
    first.end_in_ray(then=60)
    backup = [world.store.get(CONTROLLER_REVISION, "job-outcome"), world.one(JOB)]
    first.delete()
    for obj in backup:
        world.store.create(obj | {"metadata": pick(obj["metadata"], "name", "labels")})
    uid = world.apply(job(shutdownAfterJobFinishes=True)).object["metadata"]["uid"]
    patches = [command for command in commands_of(metaray("migrate", "-o", "json")) if command[0] == "patch"]
    owners = {command[4]: json.loads(command[-1])["metadata"]["ownerReferences"][0]["uid"] for command in patches}
    assert owners == {"job": uid, "job-outcome": uid}
