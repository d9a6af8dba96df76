"""GCS fault tolerance, with a real Redis."""

from metaray.kube.kinds import POD, RAY_CLUSTER, SERVICE
from tests.e2e.kube import until
from tests.manifests import cluster, group, names

PASSWORD = "two words"
COUNTER = "import ray; ray.init(namespace='e2e')\n"
MAKE = """
@ray.remote(num_cpus=1)
class Counter:
    count = 0
    def add(self):
        self.count += 1
        return self.count
ray.get(Counter.options(name="counter", lifetime="detached").remote().add.remote())"""


def test_an_actor_outlives_the_head_and_redis_is_emptied_with_the_cluster(kube):
    server = {"name": "redis", "image": "redis:7.4", "command": ["redis-server", "--requirepass", PASSWORD]}
    kube.create(POD.new("redis", {"app": "redis"}, spec={"containers": [server]}))
    kube.create(SERVICE.new("redis", spec={"selector": {"app": "redis"}, "ports": [{"port": 6379}]}))
    manifest = cluster(
        group(), gcsFaultToleranceOptions={"redisAddress": "redis:6379", "redisPassword": {"value": PASSWORD}}
    )
    manifest["spec"]["headGroupSpec"]["rayStartParams"] = {"num-cpus": "0"}
    kube.create(manifest)
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    (first,), workers = kube.heads(), names(kube.workers())
    kube.python_in(first, COUNTER + MAKE)

    kube.delete(POD, first["metadata"]["name"])
    (second,) = until(kube.heads, "a new head")
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    assert kube.python_in(second, COUNTER + "print(ray.get(ray.get_actor('counter').add.remote()))").split()[-1] == "2"
    assert names(kube.workers()) == workers

    def keys():
        return int(kube.kubectl("exec", "redis", "--", "redis-cli", "--no-auth-warning", "-a", PASSWORD, "DBSIZE"))

    assert keys() > 0
    kube.delete(RAY_CLUSTER, "demo")
    until(lambda: not kube.get(RAY_CLUSTER, "demo"), "the cluster to go")
    assert keys() == 0
