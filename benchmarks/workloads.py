"""The manifests that every operator is measured on."""

from __future__ import annotations

import os

from kube import Object

RAY_VERSION = os.environ.get("TESTBED_RAY_VERSION", "2.61.0")
IMAGE = f"rayproject/ray:{RAY_VERSION}"

SETTLE_SECONDS = 5
"""Ray goes on starting for a while after it is ready."""

# The head offers no CPU, so the task needs the worker.
ENTRYPOINT = """python -c "import ray; ray.init(); print('answer', ray.get(ray.remote(lambda: 6 * 7).remote()))" """


def template(name: str, node: str | None) -> Object:
    container = {
        "name": name,
        "image": IMAGE,
        "resources": {"limits": {"cpu": "2", "memory": "4Gi"}, "requests": {"cpu": "1", "memory": "4Gi"}},
    }
    return {"spec": {"containers": [container], **({"nodeName": node} if node else {})}}


def submitter(node: str) -> Object:
    return {"spec": template("submitter", node)["spec"] | {"restartPolicy": "Never"}}


def cluster_spec(workers: int, node: str | None = None) -> Object:
    group = {"groupName": "small", "replicas": workers, "minReplicas": 0, "maxReplicas": 100_000}
    return {
        "rayVersion": RAY_VERSION,
        "authOptions": {"mode": "token"},
        "headGroupSpec": {"rayStartParams": {"num-cpus": "0"}, "template": template("ray-head", node)},
        "workerGroupSpecs": [{**group, "rayStartParams": {}, "template": template("ray-worker", node)}],
    }


def resource(kind: str, name: str, spec: Object) -> Object:
    return {"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def cluster(name: str, workers: int, node: str | None = None) -> Object:
    return resource("RayCluster", name, cluster_spec(workers, node))


def job(name: str, **fields: object) -> Object:
    return resource("RayJob", name, {"entrypoint": ENTRYPOINT.strip(), "rayClusterSpec": cluster_spec(1), **fields})


def selecting(name: str, selector: Object, **fields: object) -> Object:
    return resource("RayJob", name, {"entrypoint": ENTRYPOINT.strip(), "clusterSelector": selector, **fields})


def pool(name: str, cluster: Object, **fields: object) -> Object:
    return resource("RayClusterPool", name, {"rayClusterSpec": cluster, **fields}) | {"apiVersion": "metaray.io/v1"}


SERVE_CODE = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "code"},
    "data": {
        "answer.py": "from ray import serve\n@serve.deployment\ndef answer():\n    return '42'\napp = answer.bind()"
    },
}


def service(name: str) -> Object:
    pod = template("ray-head", None)
    pod["spec"]["volumes"] = [{"name": "code", "configMap": {"name": "code"}}]
    pod["spec"]["containers"][0] |= {
        "env": [{"name": "PYTHONPATH", "value": "/code"}],
        "volumeMounts": [{"name": "code", "mountPath": "/code"}],
    }
    config = {"rayVersion": RAY_VERSION, "authOptions": {"mode": "token"}, "headGroupSpec": {"template": pod}}
    serve = "applications: [{name: answer, import_path: 'answer:app'}]"
    return resource("RayService", name, {"serveConfigV2": serve, "rayClusterConfig": config})
