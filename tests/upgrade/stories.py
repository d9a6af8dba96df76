"""What users have done under every release. Only `record.py` runs these, with a release's hooks and test helpers."""

from metaray.kube import kinds, labels
from tests.manifests import cluster, cluster_spec, cronjob, group, head, job, serve_config, service, template
from tests.world import Handle, World

RECREATE = {"upgradeStrategy": {"type": "Recreate"}}
ROLLING = {"upgradeStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}}
SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
NEW_HEAD = {"headGroupSpec": {"rayStartParams": {"num-cpus": "1"}}}


def _of_image(image):
    own = template(image=image)
    return cluster(group(2, template=own), headGroupSpec=head(template=own), rayVersion=None, **RECREATE)


def _draining():
    """Two groups of three drain, which the cluster's hash does not say."""
    return group(0, "first", gracefulDrain=True), group(0, "second"), group(0, "third", gracefulDrain=True)


def _clusters():
    """Most have an upgrade strategy, under which a changed hash costs pods."""
    rich = template(
        {"tolerations": [{"key": "spot"}], "volumes": [{"name": "tmp", "emptyDir": {"sizeLimit": "1Gi"}}]},
        {"labels": {"team": "a"}},
        env=[{"name": "A", "value": "b"}],
        ports=[{"name": "own", "containerPort": 9000, "protocol": "TCP"}],
        volumeMounts=[{"name": "tmp", "mountPath": "/tmp", "readOnly": False}],
    )
    scaling = {"enableInTreeAutoscaling": True, "autoscalerOptions": {"version": "v2", "idleTimeoutSeconds": 30}}
    redis = {"redisAddress": "redis:6379", "redisPassword": {"value": "secret"}}
    kept_head = head(disruptionBudget={"minAvailable": 1})
    return {
        "plain": cluster(group(2)),
        "recreate": cluster(group(2, template=rich, rayStartParams={"num-cpus": "1"}), group(1, "big"), **RECREATE),
        "rolling-update": cluster(group(2, template=rich), **ROLLING),
        "autoscaler": cluster(group(2, minReplicas=1, maxReplicas=9), **scaling, **RECREATE),
        "multi-host": cluster(group(2, numOfHosts=2), **ROLLING),
        "graceful-drain": cluster(group(2, gracefulDrain=True), **ROLLING),
        "some-drain": cluster(group(2), *_draining(), **RECREATE),
        "disruption-budget": cluster(
            group(2, disruptionBudget={"maxUnavailable": 1}), headGroupSpec=kept_head, **RECREATE
        ),
        "fault-tolerance": cluster(group(2), gcsFaultToleranceOptions=redis, **RECREATE),
        "token": cluster(group(2), authOptions={"mode": "token"}, **RECREATE),
        "old-ray": cluster(group(2), rayVersion="2.9.3", **RECREATE),
        "ray-tag": _of_image("rayproject/ray:2.61.0-py311"),
        "application-tag": _of_image("trainer:1.4.0"),
        "long-name": cluster(group(2), name="n" * 53, **RECREATE),
    }


def apply(world, manifest):
    handle = world.apply(manifest)
    world.run(20)
    return handle


def _scaled(world, manifest):
    """A worker has been replaced, so the serials have a gap."""
    apply(world, manifest)
    world.delete(world.workers[0])


def _suspended(world, manifest):
    apply(world, manifest).patch(suspend=True)


def _mid_roll(world, manifest):
    demo = apply(world, manifest)
    world.node.starts_pods = False
    demo.patch_group(rayStartParams={"num-cpus": "1"})


def _interactive(world, manifest):
    run = apply(world, manifest)
    world.node.submit(world.node.ray(run.status["rayClusterName"]), "mine")
    run.patch(jobId="mine")


def _beside_a_cluster(world, manifest):
    world.apply(cluster(group()))
    apply(world, manifest)


def _succeeded(world, manifest):
    apply(world, manifest).end_in_ray()


def _failed(world, manifest):
    apply(world, manifest).end_in_ray("FAILED", "exit 3")


def _mid_upgrade(world, manifest):
    shop = apply(world, manifest)
    world.node.starts_pods = False
    shop.patch(rayClusterConfig=NEW_HEAD, serveConfigV2=serve_config(2))


def _upgraded(world, manifest):
    apply(world, manifest).patch(rayClusterConfig=NEW_HEAD)


def _with_history(world, manifest):
    """Three ticks: the first job has succeeded, the second has failed, and the third runs."""
    cron = apply(world, manifest)
    for outcome in ("SUCCEEDED", "FAILED"):
        world.run(3600)
        Handle(world, (kinds.RAY_JOB.key, cron.status["active"][0]["name"])).end_in_ray(outcome)
    world.run(3600)


def _stories():
    with_workers = {"rayClusterConfig": cluster_spec(group())}
    on_spot = template({"tolerations": [{"key": "spot"}]})
    tuned = group(maxReplicas=2, disruptionBudget={"maxUnavailable": 1}, template=on_spot)
    return {
        **{f"cluster/ready/{name}": (_scaled, manifest) for name, manifest in _clusters().items()},
        "cluster/suspended": (_suspended, cluster(group(2))),
        "cluster/mid-roll": (_mid_roll, cluster(group(3), **ROLLING)),
        **{
            f"job/running/{mode}": (apply, job(submissionMode=mode))
            for mode in ("K8sJobMode", "HTTPMode", "SidecarMode")
        },
        "job/running/InteractiveMode": (_interactive, job(submissionMode="InteractiveMode")),
        "job/running/shared": (_beside_a_cluster, job(**SHARED)),
        "job/running/retried": (_failed, job(backoffLimit=2)),
        "job/suspended": (_suspended, job(shutdownAfterJobFinishes=True)),
        "job/finished/complete": (_succeeded, job()),
        "job/finished/failed": (_failed, job()),
        "job/finished/shut-down": (_succeeded, job(shutdownAfterJobFinishes=True)),
        "job/expiring": (_succeeded, job(shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=1800)),
        "service/serving": (apply, service(**with_workers)),
        "service/tuned": (apply, service(rayClusterConfig=cluster_spec(tuned))),
        "service/mid-upgrade": (_mid_upgrade, service(**with_workers)),
        "service/retiring": (_upgraded, service(**with_workers, rayClusterDeletionDelaySeconds=1800)),
        "cronjob/history": (_with_history, cronjob("0 * * * *", successfulJobsHistoryLimit=1)),
    }


def worlds():
    return at_rest(_stories())


def at_rest(stories):
    """Each story's name with its world, which is at rest."""
    for name, (story, manifest) in stories.items():
        world = World()
        story(world, manifest)
        world.run(60)
        assert world.writes_during(60) == [], name
        yield name, world
