"""Measurements of metaray's pools, and of `metaray run` on one."""

from __future__ import annotations

import base64
import json
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import Request, urlopen

import make_wheels
import workloads
from kube import Kube, Object, path, until
from real import field, time_job

FROM_THE_POOL = {"metaray.io/pool": "bench"}
LEAST_INSTALL_SECONDS = 20


def warm(kube: Kube, namespace: str, cluster: Object | None = None, **fields: object) -> None:
    kube.create(workloads.pool("bench", cluster or workloads.cluster_spec(1), **fields), namespace)
    until(lambda: field(kube, "rayclusterpools", namespace, "bench", "ready"), 180, "a spare", 0.1)
    time.sleep(workloads.SETTLE_SECONDS)


def pool(kube: Kube, namespace: str, max_clusters: int = 1, mode: str = "K8sJobMode") -> Object:
    """One task on a pool's spare: from creation to each step, and to `Complete`."""
    warm(kube, namespace, maxClusters=max_clusters)
    seen: dict[str, float] = {}

    def on_job(_: str, job: Object) -> None:
        if job.get("status", {}).get("rayClusterName"):
            seen.setdefault("holds_cluster", time.time())

    def on_pod(_: str, pod: Object) -> None:
        if "job-name" in pod["metadata"]["labels"]:
            seen.setdefault("submitter_created", time.time())

    kube.watch("rayjobs", namespace, on_job)
    kube.watch("pods", namespace, on_pod)
    start = time.time()
    entrypoint = f"date +began=%s.%N; {workloads.ENTRYPOINT.strip()}; date +ended=%s.%N"
    figures = time_job(
        kube, namespace, workloads.selecting("task", FROM_THE_POOL, entrypoint=entrypoint, submissionMode=mode)
    )
    for pod in kube.items("pods", namespace, "job-name=task") if mode == "K8sJobMode" else ():
        log = kube.call("GET", f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}/log")
        stamps = (line.partition("=") for line in log.splitlines() if line.startswith(("began=", "ended=")))
        seen |= {f"driver_{step}": float(moment) for step, _, moment in stamps}
    return figures | {f"{step}_seconds": moment - start for step, moment in seen.items()}


def pool_floor(kube: Kube, namespace: str) -> Object:
    """The same task, posted straight to the Ray of a spare: until Ray says that it has succeeded."""
    warm(kube, namespace)
    (cluster,) = kube.items("rayclusters", namespace)
    (secret,) = kube.items("secrets", namespace, f"ray.io/cluster={cluster['metadata']['name']}")
    token = base64.b64decode(secret["data"]["auth_token"]).decode()
    url = f"http://{cluster['status']['head']['podIP']}:8265/api/jobs/"
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    start = time.monotonic()
    urlopen(Request(url, json.dumps({"entrypoint": workloads.ENTRYPOINT, "submission_id": "floor"}).encode(), headers))
    until(
        lambda: json.load(urlopen(Request(url + "floor", None, headers)))["status"] == "SUCCEEDED", 60, "the job", 0.1
    )
    return {"seconds": time.monotonic() - start}


def packages(kube: Kube, namespace: str, modules: int = 320) -> Object:
    """That task with no packages; with local wheels on a plain pool; and with those on a pool that has them."""
    lines = ["--no-index", "--find-links /wheels", *make_wheels.PACKAGES]
    cluster = _with_wheels(workloads.cluster_spec(1), modules)
    imports = f"import {', '.join(make_wheels.PACKAGES)}; import ray"
    needing_them = {
        "entrypoint": workloads.ENTRYPOINT.strip().replace("import ray", imports),
        "runtimeEnvYAML": json.dumps({"pip": lines[::-1]}),
    }

    def on_a_new_pool(name: str, of_pool: Object, of_job: Object) -> float:
        _empty(kube, namespace)
        warm(kube, namespace, cluster, maxClusters=1, **of_pool)
        seconds: float = time_job(kube, namespace, workloads.selecting(name, FROM_THE_POOL, **of_job))["seconds"]
        kube.delete("rayclusterpools", namespace, "bench")
        return seconds

    none = on_a_new_pool("none", {}, {})
    built = on_a_new_pool("built", {"runtimeEnvYAML": json.dumps({"pip": lines})}, needing_them)
    plain = on_a_new_pool("plain", {}, needing_them)
    if plain - none < LEAST_INSTALL_SECONDS:
        raise RuntimeError(f"the wheels cost the job only {plain - none:.0f} s. Ask for more than {modules} modules")
    return {
        "seconds": built,
        "no_packages_seconds": none,
        "plain_pool_seconds": plain,
        "ratio_to_no_packages": built / none,
    }


def _with_wheels(cluster: Object, modules: int) -> Object:
    """Each pod writes them for itself before Ray starts."""
    mounts = [{"name": "wheels", "mountPath": "/wheels"}]
    command = ["python", "-c", Path(make_wheels.__file__).read_text(), "/wheels", str(modules)]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = group["template"]["spec"]
        pod["volumes"] = [{"name": "wheels", "emptyDir": {}}]
        pod["initContainers"] = [
            {"name": "wheels", "image": workloads.IMAGE, "command": command, "volumeMounts": mounts}
        ]
        pod["containers"][0]["volumeMounts"] = mounts
    return cluster


def _empty(kube: Kube, namespace: str) -> None:
    """An earlier job's pods would take CPU time from the next."""
    until(lambda: not kube.items("rayclusters", namespace), 60, "the clusters to go", 0.2)
    kube.call("DELETE", f"{path('pods', namespace)}?gracePeriodSeconds=1")
    until(lambda: not kube.items("pods", namespace), 60, "the pods to go", 0.2)


def run(kube: Kube, namespace: str) -> Object:
    """One task on a spare by `metaray run` with a small folder, until it exits; then the same by `kubectl create`."""
    warm(kube, namespace, maxClusters=1)
    metaray = [str(Path(sys.executable).with_name("metaray")), "run", "-n", namespace, "--pool=bench", "--name=run"]
    with TemporaryDirectory() as folder:
        Path(folder, "task.py").write_text(shlex.split(workloads.ENTRYPOINT)[-1])
        start = time.monotonic()
        subprocess.run([*metaray, "--", "python", "task.py"], cwd=folder, check=True, capture_output=True)
        seconds = time.monotonic() - start
    ran = kube.get("rayjobs", namespace, "run") or {}
    until(lambda: not kube.get("rayclusters", namespace, ran["status"]["rayClusterName"]), 60, "its cluster to go", 0.2)
    until(lambda: len(kube.items("pods", namespace, "ray.io/is-ray-node=yes")) == 2, 60, "its pods to go", 0.2)
    until(lambda: field(kube, "rayclusterpools", namespace, "bench", "ready"), 180, "the next spare", 0.1)
    time.sleep(workloads.SETTLE_SECONDS)
    start, same = time.monotonic(), json.dumps(workloads.resource("RayJob", "created", ran["spec"]))
    subprocess.run(
        ["kubectl", "create", "-n", namespace, "-f", "-"], input=same.encode(), check=True, capture_output=True
    )
    until(lambda: field(kube, "rayjobs", namespace, "created", "jobDeploymentStatus") == "Complete", 60, "the job", 0.1)
    by_kubectl = time.monotonic() - start
    return {"seconds": seconds, "kubectl_create_seconds": by_kubectl, "extra_seconds": seconds - by_kubectl}
