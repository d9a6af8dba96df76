"""Every way to delete, and a restore from a backup."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from metaray.kube import labels
from metaray.kube.json import pick
from metaray.kube.kinds import CONTROLLER_REVISION, JOB, POD, RAY_CLUSTER, RAY_JOB, SECRET, SERVICE
from tests.e2e.kube import new_namespace, until
from tests.e2e.light import light_cluster, light_group
from tests.manifests import cluster_spec, job

METARAY = Path(sys.executable).with_name("metaray")


@pytest.mark.parametrize("seconds", [0.3, 6])
@pytest.mark.parametrize("policy", ["Foreground", "Orphan"])
def test_a_cluster_and_a_job_are_deleted_with_a_policy(shared, tally, faults, policy, seconds):
    name = f"{policy.lower()}-{int(seconds)}"
    shared.create(light_cluster(light_group(2), name=name))
    shared.create(job(name, entrypoint=tally.entrypoint(name, 600), clusterSelector={labels.CLUSTER: "shared"}))
    time.sleep(seconds)
    before = shared.identities(f"{labels.CLUSTER}={name}")
    for kind in (RAY_CLUSTER, RAY_JOB):
        shared.delete(kind, name, f"propagationPolicy={policy}")
        faults[policy] += 1
    until(lambda: not shared.get(RAY_CLUSTER, name) and not shared.get(RAY_JOB, name), "both to go", 100)
    left = shared.identities(f"{labels.CLUSTER}={name}")
    assert before.keys() <= left.keys() if policy == "Orphan" else not left
    assert tally[f"{name}/begun"] <= 1
    shared.call("DELETE", f"{shared.path(POD)}?labelSelector={labels.CLUSTER}={name}")


@pytest.mark.parametrize("is_running", [False, True])
def test_the_namespace_is_deleted(shared, tally, faults, is_running):
    with new_namespace() as kube:
        kube.create(light_cluster(light_group(2)))
        kube.create(job(entrypoint=tally.entrypoint("job", 600), rayClusterSpec=cluster_spec()))
        kube.wait(RAY_JOB, "job", **{"jobStatus": "RUNNING"} if is_running else {"attempt": 1})
    faults["namespace"] += 1
    until(lambda: not shared.call("GET", f"/api/v1/namespaces/{kube.namespace}"), "the namespace to go", 120)
    assert tally["job/begun"] <= 1


def as_restored(kind, obj):
    """An object as backup tools bring it back: with a new UID, and without its status, owners or node."""
    spec = {key: value for key, value in obj.get("spec", {}).items() if key not in ("nodeName", "clusterIPs")}
    metadata = pick(obj["metadata"], "name", "labels", "annotations", "finalizers")
    return {**kind.new(""), "metadata": metadata, **pick(obj, "data", "revision"), **({"spec": spec} if spec else {})}


def test_a_finished_job_and_a_cluster_are_restored_from_a_backup(tally, faults):
    with new_namespace() as old, new_namespace() as new:
        old.create(light_cluster(light_group(2)))
        old.create(
            job(entrypoint=tally.entrypoint("job", 0), rayClusterSpec=cluster_spec(), shutdownAfterJobFinishes=True)
        )
        before = old.finished("job")
        until(lambda: labels.SETTLED in old.get(RAY_JOB, "job")["metadata"].get("labels", {}), "the job to settle")
        backup = [(kind, old.list(kind)) for kind in (SECRET, SERVICE, CONTROLLER_REVISION, RAY_CLUSTER, RAY_JOB)]
        for kind, objects in [*backup[:3], (POD, old.pods(f"{labels.CLUSTER}=demo")), *backup[3:]]:
            for obj in objects:
                # As Go writes JSON. The API server takes other spacing in a ControllerRevision's data for an edit.
                new.kubectl("create", "-f", "-", stdin=json.dumps(as_restored(kind, obj)))
        faults["restore"] += 2
        restored = set(new.identities(f"{labels.CLUSTER}=demo"))
        for kind, name, field in ((RAY_CLUSTER, "demo", "reason"), (RAY_JOB, "job", "message")):
            until(lambda k=kind, n=name, f=field: "metaray migrate" in new.status(k, n).get(f, ""), "the advice", 30)

        script = subprocess.check_output([METARAY, "migrate", "-n", new.namespace])
        subprocess.run(["sh"], input=script, check=True)
        after = new.finished("job", 30)
        new.wait(RAY_CLUSTER, "demo", state="ready", readyWorkerReplicas=2)
        assert pick(after, "jobStatus", "endTime") == pick(before, "jobStatus", "endTime")
        assert (tally["job/begun"], new.list(JOB), set(new.identities(f"{labels.CLUSTER}=demo"))) == (1, [], restored)
        new.delete(RAY_JOB, "job")
        until(lambda: not new.list(CONTROLLER_REVISION), "the outcome and the output to go with the job")
