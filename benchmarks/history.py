"""What finished jobs cost: a new job's wait when all of them are synced, and Metacontroller's memory."""

from __future__ import annotations

import math
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import clones
import cost
import own_metacontroller
import workloads
from audit import AuditLog
from kube import Kube, Object, path, until
from kubelet import NODE, SimulatedNode
from real import field
from resting import Dashboard

POOL = "bench"
PATIENCE_SECONDS = 3600
QUIET_SECONDS = 3
INTO_THE_RESYNC_SECONDS = 0.5
OUTPUT = "".join(f"step {step}: loss {1 / step}\n" for step in range(1, 101))


def history(kube: Kube, namespace: str, count: int = 2000) -> Object:
    """A new job on a pool, among finished ones: at rest, after Metacontroller's restart, and during its resync."""
    address = os.environ["TESTBED_NODE_IP"]
    node, dashboard = SimulatedNode(kube, namespace, address=address), Dashboard(address)
    with own_metacontroller.running():
        create_pool(kube, namespace)
        family = clones.family_of(kube, finish_a_job(kube, namespace, node, dashboard))
        wait_for_a_spare(kube, namespace)
    with own_metacontroller.running() as pid:
        empty = after_a_start(kube, namespace, pid)
    clones.seed(kube, family, [name_of(number) for number in range(1, count)])
    until(cost.control_plane_is_at_rest, 600, "the control plane to take in the jobs", 0)
    last_copy = kube.get("rayjobs", namespace, name_of(count - 1))
    with own_metacontroller.running() as pid:
        full = after_a_start(kube, namespace, pid)
        if kube.get("rayjobs", namespace, name_of(count - 1)) != last_copy:
            raise RuntimeError("the operator has changed a copy, so the copies are not like the finished job")
        at_rest = statistics.median(time_a_new_job(kube, namespace) for _ in range(3))
        resync = during_a_resync(kube, namespace, math.ceil(full["until_idle_seconds"]))
    return {
        "rest_seconds": at_rest,
        **{f"restart_{name}": value for name, value in full.items()},
        **{f"empty_restart_{name}": value for name, value in empty.items()},
        **{f"resync_{name}": value for name, value in resync.items()},
        "restart_to_rest": full["seconds"] / at_rest,
        "resync_to_rest": resync["seconds"] / at_rest,
        "kib_per_job": (full["peak_mib"] - empty["peak_mib"]) * 1024 / (count - 1),
        "json_bytes": clones.sizes(family),
    }


def name_of(number: int) -> str:
    return f"finished-{number:06}"


def create_pool(kube: Kube, namespace: str) -> None:
    """A submitter gets its head's operating system. No node has this one, so it waits to be placed."""
    cluster = workloads.cluster_spec(0, NODE)
    cluster["headGroupSpec"]["template"]["spec"]["nodeSelector"] = {"kubernetes.io/os": NODE}
    kube.create(workloads.pool(POOL, cluster), namespace)
    wait_for_a_spare(kube, namespace)


def wait_for_a_spare(kube: Kube, namespace: str) -> None:
    def has_only_a_spare() -> bool:
        return bool(field(kube, "rayclusterpools", namespace, POOL, "ready")) and (
            len(kube.items("rayclusters", namespace)) == 1
        )

    until(has_only_a_spare, PATIENCE_SECONDS, "a spare", 0.2)


def finish_a_job(kube: Kube, namespace: str, node: SimulatedNode, dashboard: Dashboard) -> Object:
    """By `metaray run`. Returns the job once the operator writes nothing more."""
    name = name_of(0)
    metaray = [str(Path(sys.executable).with_name("metaray")), "run", "-n", namespace, "--pool", POOL, "--name", name]
    with TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(f"print({OUTPUT!r})")
        subprocess.run([*metaray, "--detach", "--", "python", "train.py"], cwd=folder, check=True, capture_output=True)
    (submitter,) = until(lambda: kube.items("pods", namespace, f"job-name={name}"), 60, "the submitter", 0.2)
    binding = {"metadata": {"name": submitter["metadata"]["name"]}, "target": {"kind": "Node", "name": NODE}}
    kube.call("POST", f"{path('pods', namespace, submitter['metadata']['name'])}/binding", binding)
    node.start(submitter)
    until(lambda: field(kube, "rayjobs", namespace, name, "jobStatus") == "RUNNING", 60, "the job to run", 0.2)
    dashboard.finish(str(field(kube, "rayjobs", namespace, name, "jobId")), OUTPUT)
    node.finish(submitter)
    until(lambda: field(kube, "rayjobs", namespace, name, "jobDeploymentStatus") == "Complete", 60, "its end", 0.2)
    wait_for_a_spare(kube, namespace)
    until(lambda: kube.items("jobs", namespace, "metaray.io/archived"), 120, "its submitter to be archived", 0.5)

    def is_quiet() -> bool:
        log = AuditLog(namespace)
        time.sleep(QUIET_SECONDS)
        return not log.writes()

    until(is_quiet, 120, "the last write", 0)
    return kube.get("rayjobs", namespace, name) or {}


def time_a_new_job(kube: Kube, namespace: str) -> float:
    """Until it runs, for which it passes the RayJobs' controller and their decorator. Then it is deleted."""
    manifest = workloads.selecting("new", {"metaray.io/pool": POOL}, submitterPodTemplate=workloads.submitter(NODE))
    start = time.monotonic()
    kube.create(manifest, namespace)
    until(lambda: field(kube, "rayjobs", namespace, "new", "jobStatus") == "RUNNING", PATIENCE_SECONDS, "the new job")
    seconds = time.monotonic() - start
    kube.delete("rayjobs", namespace, "new")
    until(lambda: not kube.get("rayjobs", namespace, "new"), PATIENCE_SECONDS, "the new job to go", 0.2)
    until(lambda: not kube.get("jobs", namespace, "new"), PATIENCE_SECONDS, "its submitter to go", 0.2)
    wait_for_a_spare(kube, namespace)
    return seconds


def after_a_start(kube: Kube, namespace: str, pid: int) -> Object:
    log, start = AuditLog(namespace), time.monotonic()
    seconds = time_a_new_job(kube, namespace)
    own_metacontroller.wait_until_idle()
    return {
        "seconds": seconds,
        "until_idle_seconds": time.monotonic() - start,
        "hook_calls": own_metacontroller.hook_calls(),
        "reads": log.reads().total(),
        "writes": log.writes().total(),
        "peak_mib": cost.peak_mebibytes([pid]),
    }


def during_a_resync(kube: Kube, namespace: str, period: int) -> Object:
    """The period has to outlast the syncs that changing it causes. Those are no more than a restart's."""
    with own_metacontroller.resync_period(kube, period):
        time.sleep(period - INTO_THE_RESYNC_SECONDS)
        log, calls = AuditLog(namespace), own_metacontroller.hook_calls()
        time.sleep(2 * INTO_THE_RESYNC_SECONDS)
        seconds = time_a_new_job(kube, namespace)
        return {"seconds": seconds, "hook_calls": own_metacontroller.hook_calls() - calls, "reads": log.reads().total()}
