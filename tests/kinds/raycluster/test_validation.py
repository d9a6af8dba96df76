import pytest

from metaray.kube.kinds import POD
from tests.manifests import cluster, group, head, names, template
from tests.world import World

AUTOSCALING = {"enableInTreeAutoscaling": True}
V2 = {**AUTOSCALING, "autoscalerOptions": {"version": "v2"}}


def with_env(name, value="1"):
    return {"headGroupSpec": head(template=template(env=[{"name": name, "value": value}]))}


def workers(*groups):
    return {"workerGroupSpecs": list(groups)}


def history(**env):
    variables = [{"name": name, "value": value} for name, value in env.items()]
    return {"historyServerOptions": {"collectorOptions": {"image": "collector", "env": variables}}}


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (workers(group(replicas="three")), "spec.workerGroupSpecs[0].replicas: must be a valid integer"),
        (workers(group(template={"spec": {"containers": []}})), "[0].template.spec.containers: must have a container"),
        (
            workers(group(template=template(resources={"limits": {"cpu": "lots"}}))),
            "resources.limits.cpu: must be a quantity",
        ),
        (workers(group(template=template(ports=[{"name": "a"}]))), "containers[0].ports[0].containerPort: is required"),
        (workers(group(), group()), "[1].groupName: repeats small"),
        (workers(group(name="a b")), "[0].groupName: must be a label value"),
        (workers(group(minReplicas=-1)), "minReplicas: cannot be negative"),
        (workers(group(minReplicas=2, maxReplicas=1)), "maxReplicas: cannot be negative or below minReplicas"),
        (workers(group(2_000_000_000)), "[0].replicas: takes the cluster past the limit of 10,000 pods"),
        (workers(group(1, numOfHosts=2_000_000_000)), "past the limit"),
        (workers(group(resources={"CPU": "1"}, rayStartParams={"num-cpus": "1"})), "rayStartParams.num-cpus"),
        (workers(group(rayStartParams={"labels": "a=b"})), "rayStartParams.labels"),
        (workers(group(labels={"a": "b; reboot"})), "labels.a: must be a valid Kubernetes label"),
        (workers(group(suspend=True)) | AUTOSCALING, "[0].suspend"),
        (workers(group(idleTimeoutSeconds=5)) | AUTOSCALING, "idleTimeoutSeconds: needs autoscalerOptions.version v2"),
        (workers(group(priority=1)) | V2 | {"rayVersion": "2.55.0"}, "priority"),
        (
            workers(group(template=template({"restartPolicy": "Always"}))) | V2 | {"rayVersion": "2.55.0"},
            "restartPolicy: must be Never",
        ),
        (with_env("RAY_enable_autoscaler_v2"), "spec.enableInTreeAutoscaling"),
        (with_env("RAY_enable_autoscaler_v2") | V2, "spec.autoscalerOptions.version"),
        (with_env("RAY_REDIS_ADDRESS"), "cannot set RAY_REDIS_ADDRESS"),
        (with_env("REDIS_PASSWORD") | {"gcsFaultToleranceOptions": {}}, "cannot set REDIS_PASSWORD"),
        ({"gcsFaultToleranceOptions": {"storage": {}}}, "storage: needs the backend rocksdb"),
        ({"gcsFaultToleranceOptions": {"backend": "rocksdb", "redisAddress": "r"}}, "redisAddress: cannot be combined"),
        ({"gcsFaultToleranceOptions": {"backend": "rocksdb", "storage": {"claimName": "c", "size": 1}}}, "claimName"),
        ({"authOptions": {"mode": "token"}, "rayVersion": "2.51.0"}, "spec.rayVersion: must be 2.52.0 or later"),
        ({"authOptions": {"enableK8sTokenAuth": True}}, "needs authOptions.mode token"),
        ({"networkPolicy": {"mode": "DenyAllEgress", "head": {"ingressRules": [{}]}}}, "head.ingressRules"),
        ({"networkPolicy": {"workerGroups": [{"groupName": "x"}]}}, "workerGroups[0].groupName: names no worker group"),
        (with_env("RAY_USE_TLS") | {"tlsOptions": {"enabled": True}}, "cannot set RAY_USE_TLS"),
        ({"headGroupSpec": head(serviceType="ExternalName")}, "serviceType: cannot be ExternalName"),
        ({"headGroupSpec": head(headService={"spec": {"type": "ExternalName"}})}, "spec.type: cannot be ExternalName"),
        (history(STORAGE_BACKEND="s3"), "env: must set S3_REGION"),
        (history(STORAGE_BACKEND="azureblob", AZURE_STORAGE_AUTH_MODE="default"), "must set AZURE_STORAGE_ACCOUNT_URL"),
        ({"headGroupSpec": {"headService": {"metadata": {"name": "example.com/#"}}}}, "headService.metadata.name"),
        ({"headGroupSpec": None}, "spec.headGroupSpec: is required"),
    ],
)
def test_an_invalid_edit_is_explained_and_costs_no_child(world, edit, complaint):
    demo = world.apply(cluster(group(2)))
    valid, children = demo.object["spec"], dict(world.store.objects)
    demo.patch(**edit)

    assert complaint in demo.condition("SpecValid")["message"]
    assert complaint in demo.status["reason"]
    assert children.keys() <= world.store.objects.keys()
    changed = [obj for key, obj in world.store.objects.items() if obj != children.get(key)]
    assert [obj.get("reason", obj["kind"]) for obj in changed] == ["RayCluster", "InvalidRayClusterSpec"]
    demo.change(lambda obj: obj.update(spec=valid))
    assert (demo.condition("SpecValid"), demo.status.get("reason")) == (None, None)


@pytest.mark.parametrize("name", ["c" * 54, "1st", "a.b"])
def test_a_name_that_cannot_name_a_service_is_explained(world, name):
    assert "metadata.name" in world.apply(cluster(name=name)).status["reason"]
    assert names(world.all(POD)) == []


def test_a_gate_that_is_turned_off_refuses_its_field():
    demo = World(featureGates="RayClusterNetworkPolicy=false").apply(cluster(networkPolicy={}))
    assert "spec.networkPolicy: needs the feature gate RayClusterNetworkPolicy" in demo.status["reason"]
