"""GCS fault tolerance, with a real Redis and a real volume."""

import pytest

from metaray.kube.kinds import POD, RAY_CLUSTER, SERVICE, VOLUME_CLAIM, Kind
from tests.e2e.kube import until
from tests.manifests import RAY_RELEASE, cluster, group, head, names, template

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


@pytest.mark.skipif(RAY_RELEASE < (2, 61), reason="this Ray has no RocksDB backend")
def test_rocksdb_keeps_the_heads_state_and_retain_keeps_its_volume(kube):
    name = kube.namespace
    disk = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": name}
    disk["hostPath"] = {"path": f"/var/lib/kubelet/{name}", "type": "DirectoryOrCreate"}
    kube.call("POST", "/api/v1/persistentvolumes", Kind("v1", "PersistentVolume", "").new(name, spec=disk))
    storage = {"storageClassName": name, "deletionPolicy": "Retain"}
    as_root = head(template=template({"securityContext": {"runAsUser": 0}}))  # the host's directory is root's
    kube.create(cluster(headGroupSpec=as_root, gcsFaultToleranceOptions={"backend": "rocksdb", "storage": storage}))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    (first,) = kube.heads()
    store = COUNTER + "from ray.experimental import internal_kv as kv\n"
    kube.python_in(first, store + "kv._internal_kv_put('key', 'kept')")

    kube.delete(POD, first["metadata"]["name"])
    (second,) = until(kube.heads, "a new head")
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    assert kube.python_in(second, store + "print(kv._internal_kv_get('key').decode())").split()[-1] == "kept"
    kube.delete(RAY_CLUSTER, "demo")
    until(lambda: not kube.list(POD), "the head to go")
    assert "deletionTimestamp" not in kube.get(VOLUME_CLAIM, "demo-gcs-pvc")["metadata"]
