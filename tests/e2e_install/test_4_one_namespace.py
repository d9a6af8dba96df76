"""Installations that serve one namespace each: beside each other, and beside KubeRay."""

import subprocess
import time

import pytest

from metaray.kube.kinds import RAY_CLUSTER, RAY_JOB
from tests.e2e.kube import new_namespace, until
from tests.e2e.light import light_cluster, light_group
from tests.e2e_install.commands import CHART, METARAY, run, uids
from tests.e2e_install.test_1_migration import KUBERAY_CHART, delete_and_see_it_go, migrate
from tests.manifests import job


def install(kube, *arguments):
    where = ("-n", f"metaray-{kube.namespace}", "--create-namespace", f"--set=watchNamespace={kube.namespace}")
    run("helm", "install", "metaray", CHART, *where, "--set=hooks.replicas=1", "--wait", "--timeout=4m", *arguments)


def uninstall(kube):
    run("helm", "uninstall", "metaray", "-n", f"metaray-{kube.namespace}", "--wait")


def may(kube, component, verb, resource, namespace):
    account = f"--as=system:serviceaccount:metaray-{kube.namespace}:metaray-{component}"
    command = ["kubectl", "auth", "can-i", verb, resource, "-n", namespace, account]
    return subprocess.run(command, capture_output=True).returncode == 0


def test_two_installations_serve_their_own_namespaces_and_no_other():
    with new_namespace() as first, new_namespace() as second, new_namespace() as unserved:
        install(first, "--take-ownership", "--force-conflicts")
        install(second)
        expiring = job(clusterSelector={"ray.io/cluster": "none"}, activeDeadlineSeconds=1, deleteAfterJobFinishes=True)
        for kube in (unserved, first, second):
            kube.create(light_cluster(light_group(1)))
            kube.create(expiring)
        for kube, other in ((first, second), (second, first)):
            kube.wait(RAY_CLUSTER, "demo", state="ready")
            until(lambda kube=kube: not kube.get(RAY_JOB, "job"), "the installation's own janitor", 60)
            kube.create(job("held", suspend=True, shutdownAfterJobFinishes=True))
            kube.wait(RAY_JOB, "held", jobDeploymentStatus="Suspended")
            (finalizer,) = kube.get(RAY_JOB, "held")["metadata"]["finalizers"]
            assert finalizer.endswith(f"metaray-rayjob-{kube.namespace}")
            delete_and_see_it_go(kube, RAY_JOB, "held")
            for right in [(c, "get", r) for c in ("hooks", "metacontroller") for r in ("secrets", "pods", "rayjobs")]:
                assert (may(kube, *right, kube.namespace), may(kube, *right, other.namespace)) == (True, False)
            logs = run("kubectl", "logs", "-n", f"metaray-{kube.namespace}", "-l", "metaray.io/component", "--tail=-1")
            assert "forbidden" not in logs
        untouched = unserved.get(RAY_CLUSTER, "demo")
        assert (untouched["status"], unserved.pods()) == ({"observedGeneration": -1}, [])
        assert "finalizers" not in unserved.get(RAY_JOB, "job")["metadata"]
        run(METARAY, "doctor")
        assert "No installation serves" in run(METARAY, "doctor", "-n", unserved.namespace, code=1)
        for kube in (first, second):  # the second goes on without the release that has the CRDs
            delete_and_see_it_go(kube, RAY_CLUSTER, "demo")
            uninstall(kube)


@pytest.mark.skipif(not KUBERAY_CHART, reason="E2E_KUBERAY_CHART is not set")
def test_one_namespace_moves_there_and_back_while_kuberay_serves_the_other():
    no_wait = '--set-json=env=[{"name": "ENABLE_INIT_CONTAINER_INJECTION", "value": "false"}]'  # these heads run no Ray
    run("helm", "install", "kuberay-operator", KUBERAY_CHART, "-n", "kuberay", "--create-namespace", "--wait", no_wait)
    with new_namespace() as moved, new_namespace() as kept:
        for kube in (moved, kept):
            kube.create(light_cluster(light_group(1)))
            kube.wait(RAY_CLUSTER, "demo", state="ready")
        before = uids(moved) | uids(kept)

        def see_both_scale(replicas):
            for kube in (moved, kept):
                kube.scale("demo", replicas)
                kube.wait(RAY_CLUSTER, "demo", readyWorkerReplicas=replicas)
            time.sleep(3)
            assert (len(moved.workers()), len(kept.workers())) == (replicas, replicas)
            assert before.items() <= (uids(moved) | uids(kept)).items()

        migrate("-n", moved.namespace)
        install(moved, "--take-ownership", "--force-conflicts")
        see_both_scale(2)
        assert (len(moved.pods("metaray.io/serial")), len(kept.pods("controller-uid"))) == (1, 0)
        run(METARAY, "doctor")

        migrate("--back", "-n", moved.namespace)
        uninstall(moved)
        see_both_scale(3)
        delete_and_see_it_go(moved, RAY_CLUSTER, "demo")
    run("helm", "uninstall", "kuberay-operator", "-n", "kuberay", "--wait")
