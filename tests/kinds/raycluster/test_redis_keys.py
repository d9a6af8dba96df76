import pytest

from metaray.kube.kinds import CONFIG_MAP, JOB, RAY_CLUSTER
from tests.manifests import cluster, cluster_spec, env_of, head, job, pool, service, template

VARIABLE = "RAY_external_storage_namespace"
FROM_A_MAP = {"valueFrom": {"configMapKeyRef": {"name": "store", "key": "prefix"}}}
ANNOTATIONS = {"ray.io/ft-enabled": "true", "ray.io/external-storage-namespace": "mine"}


def store(prefix="mine", address="redis:6379"):
    return {"gcsFaultToleranceOptions": {"redisAddress": address, "externalStorageNamespace": prefix}}


def by_variable(**entry):
    return store("") | {"headGroupSpec": head(template=template(env=[{"name": VARIABLE, **entry}]))}


def prefix_in(pod):
    return env_of(pod["spec"]["containers"][0])[VARIABLE]


def cleaned(world):
    return [prefix_in(each["spec"]["template"]) for each in world.all(JOB) if "cleanup" in each["metadata"]["name"]]


@pytest.mark.parametrize(
    ("fields", "annotations", "fixed"),
    [
        (store(), {}, "mine"),
        ({}, ANNOTATIONS, "mine"),
        (by_variable(value="mine"), {}, "mine"),
        (by_variable(**FROM_A_MAP), {}, "$(METARAY_FIXED_STORAGE_NAMESPACE)"),
    ],
)
def test_each_cluster_of_a_service_has_a_prefix_of_its_own(world, fields, annotations, fixed):
    spec = cluster_spec(**fields)
    metadata = {"annotations": annotations}
    shop = world.apply(service(metadata=metadata, rayClusterConfig=spec, rayClusterDeletionDelaySeconds=0))
    world.run(3)
    old = shop.status["activeServiceStatus"]["rayClusterName"]
    shop.patch(rayClusterConfig={"headGroupSpec": {"rayStartParams": {"num-cpus": "1"}}})
    world.run(8)
    new = shop.status["activeServiceStatus"]["rayClusterName"]
    assert (cleaned(world), prefix_in(world.head), new != old) == ([f"{fixed}-{old}"], f"{fixed}-{new}", True)


def test_so_has_each_cluster_of_a_pool_and_of_a_job(world):
    world.apply(pool(spare=2, rayClusterSpec=cluster_spec(**by_variable(value="mine"))))
    world.apply(job(rayClusterSpec=cluster_spec(**store())))
    expected = {f"mine-{each['metadata']['name']}" for each in world.all(RAY_CLUSTER)}
    assert ({prefix_in(pod) for pod in world.pods("head")}, len(expected)) == (expected, 3)


@pytest.mark.parametrize(
    ("other", "is_shared"),
    [
        (store(), True),
        (store() | {"suspend": True}, True),
        (store(address="redis://redis.team.svc.cluster.local"), True),
        (store(address="10.0.0.7:6379"), True),
        (store("mine@2"), True),
        (by_variable(value="mine"), True),
        (by_variable(**FROM_A_MAP), True),
        (store("mine-2"), False),
        (store(address="other:6379"), False),
    ],
)
def test_keys_that_another_cluster_uses_are_left(world, other, is_shared):
    world.store.create(CONFIG_MAP.new("store", data={"prefix": "mine"}))
    demo = world.apply(cluster(**store()))
    world.apply(cluster(name="other", **other))
    demo.delete()
    assert (cleaned(world), demo.object is None) == ([] if is_shared else ["mine"], is_shared)


def test_so_are_those_of_a_head_whose_cluster_names_another_prefix_by_now(world):
    demo = world.apply(cluster(**store()))
    world.apply(cluster(name="other", **store())).patch(**store("later"))
    demo.delete()
    assert (cleaned(world), demo.object) == ([], None)


def test_of_two_that_go_together_one_still_cleans(world):
    both = [world.apply(cluster(name=name, **store())) for name in ("a", "b")]
    for each in both:
        world.store.delete(each.object)
    world.run()
    assert set(cleaned(world)) == {"mine"}
