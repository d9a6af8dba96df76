"""Small manifests for tests to vary."""

import os
from pathlib import Path

import pytest

from metaray.kinds.raycluster.ray_release import RayRelease

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
SAMPLES = sorted((SHARED / "corpus").glob("kuberay*/**/*.json"))
needs_corpus = pytest.mark.skipif(not SAMPLES, reason="the corpus in ../shared is absent")

RAY_VERSION = os.environ.get("E2E_RAY_VERSION", "2.61.0")
RAY_RELEASE = RayRelease.parse(RAY_VERSION)
IMAGE = os.environ.get("E2E_RAY_IMAGE", f"rayproject/ray:{RAY_VERSION}")


def template(spec=None, metadata=None, **container):
    resources = {"limits": {"cpu": "2", "memory": "3Gi"}, "requests": {"cpu": "500m", "memory": "1Gi"}}
    containers = [{"name": "ray", "image": IMAGE, "resources": resources, **container}]
    return {**({"metadata": metadata} if metadata else {}), "spec": {"containers": containers, **(spec or {})}}


def head(**fields):
    return {"template": template(), **fields}


def group(replicas=1, name="small", **fields):
    return {"groupName": name, "replicas": replicas, "template": template(), **fields}


def cluster_spec(*groups, **fields):
    workers = {"workerGroupSpecs": list(groups)} if groups else {}
    spec = {"rayVersion": RAY_VERSION, "headGroupSpec": head(), **workers, **fields}
    return {key: value for key, value in spec.items() if value is not None}


def resource(kind, name, spec, metadata=None):
    return {"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"name": name, **(metadata or {})}, "spec": spec}


def cluster(*groups, name="demo", metadata=None, **fields):
    return resource("RayCluster", name, cluster_spec(*groups, **fields), metadata)


def job(name="job", metadata=None, **fields):
    own = {} if "clusterSelector" in fields else {"rayClusterSpec": cluster_spec(group())}
    return resource("RayJob", name, {"entrypoint": "python train.py", **own, **fields}, metadata)


def pool(name="small", **fields):
    manifest = resource("RayClusterPool", name, {"rayClusterSpec": cluster_spec(), **fields})
    return manifest | {"apiVersion": "metaray.io/v1"}


def pooled_job(name="job", pool="small", **fields):
    return job(name, clusterSelector={"metaray.io/pool": pool}, **fields)


def serve_config(price=1):
    return f"applications:\n- name: shop\n  import_path: shop:app\n  args: {{price: {price}}}\n"


def service(name="shop", metadata=None, **fields):
    return resource(
        "RayService", name, {"serveConfigV2": serve_config(), "rayClusterConfig": cluster_spec(), **fields}, metadata
    )


def cronjob(schedule="*/10 * * * *", name="cron", **fields):
    template = {"entrypoint": "python train.py", "rayClusterSpec": cluster_spec()}
    return resource("RayCronJob", name, {"schedule": schedule, "jobTemplate": template, **fields})


def condition(obj, type):
    return next((c for c in obj.get("status", {}).get("conditions", []) if c["type"] == type), None)


def holds(obj, type):
    return (condition(obj, type) or {}).get("status") == "True"


def env_of(container):
    return {entry["name"]: entry.get("value", entry.get("valueFrom")) for entry in container.get("env", [])}


def names(objects):
    return sorted(obj["metadata"]["name"] for obj in objects)
