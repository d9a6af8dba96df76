"""From KubeRay to metaray and back. E2E_KUBERAY_CHART names KubeRay's Helm chart, whose image must be loaded."""

import os
import time

import pytest

from metaray.kube.kinds import JOB, RAY_CLUSTER, RAY_JOB, RAY_SERVICE
from tests.e2e.kube import new_namespace, until
from tests.e2e.light import light_cluster
from tests.e2e.serving import Load, config, create_shop
from tests.e2e_install.commands import METARAY, held_job, helm, release, run, uids
from tests.manifests import cluster, condition, group

KUBERAY_CHART = os.environ.get("E2E_KUBERAY_CHART")
TOKEN = {"authOptions": {"mode": "token"}}


def migrate(*arguments):
    run("sh", stdin=run(METARAY, "migrate", *arguments))


def delete_and_see_it_go(kube, kind, name):
    kube.delete(kind, name)
    until(lambda: not kube.get(kind, name), f"{name} to go")
    until(lambda: not [pod for pod in kube.pods() if pod["metadata"]["name"].startswith(name)], "its pods to go")


@pytest.mark.skipif(not KUBERAY_CHART, reason="E2E_KUBERAY_CHART is not set")
def test_a_busy_installation_moves_to_metaray_and_back_and_no_pod_restarts():
    run("helm", "install", "kuberay-operator", KUBERAY_CHART, "-n", "kuberay", "--create-namespace", "--wait")
    with new_namespace() as kube, new_namespace() as forgotten:
        kube.create(cluster(group(), upgradeStrategy={"type": "Recreate"}, **TOKEN))
        kube.create(held_job("theirs", **TOKEN))
        forgotten.create(light_cluster())
        kube.wait(RAY_JOB, "theirs", jobStatus="RUNNING")
        kube.wait(RAY_CLUSTER, "demo", state="ready")
        forgotten.wait(RAY_CLUSTER, "demo", state="ready")
        before, forgotten_before = uids(kube), uids(forgotten)
        assert "KubeRay is still running" in run(METARAY, "doctor", code=1)

        migrate("-n", kube.namespace, "--stop-kuberay")
        helm("install", "--take-ownership", "--force-conflicts")
        until(
            lambda: "waits for nothing" in run(METARAY, "why", "raycluster/demo", "-n", kube.namespace), "the takeover"
        )
        kube.create(held_job("ours"))
        advice = f"metaray migrate -n {forgotten.namespace}"
        until(lambda: advice in forgotten.status(RAY_CLUSTER, "demo").get("reason", ""), "advice in the status")
        assert advice in run(METARAY, "doctor", code=1)
        time.sleep(5)
        assert uids(forgotten) == forgotten_before
        migrate("-n", forgotten.namespace)
        until(lambda: "reason" not in forgotten.status(RAY_CLUSTER, "demo"), "the late takeover")
        assert uids(forgotten) == forgotten_before
        assert before.items() <= uids(kube).items()
        run(METARAY, "doctor")

        assert release(kube, "theirs") == 1
        delete_and_see_it_go(kube, RAY_JOB, "theirs")
        delete_and_see_it_go(forgotten, RAY_CLUSTER, "demo")
        kube.wait(RAY_JOB, "ours", jobStatus="RUNNING")
        before = uids(kube)

        migrate("--back")
        run("helm", "uninstall", "metaray", "-n", "metaray")
        kube.scale("demo", 2)
        kube.wait(RAY_CLUSTER, "demo", readyWorkerReplicas=2)
        assert before.items() <= uids(kube).items()
        assert release(kube, "ours") == 1
        delete_and_see_it_go(kube, RAY_JOB, "ours")
        delete_and_see_it_go(kube, RAY_CLUSTER, "demo")
    run("helm", "uninstall", "kuberay-operator", "-n", "kuberay", "--wait")


@pytest.mark.skipif(not KUBERAY_CHART, reason="E2E_KUBERAY_CHART is not set")
def test_a_service_that_is_taken_over_keeps_its_cluster_and_fails_no_request():
    run("helm", "install", "kuberay-operator", KUBERAY_CHART, "-n", "kuberay", "--create-namespace", "--wait")
    with new_namespace() as kube:
        create_shop(kube)
        load = Load(kube)
        load.wait_for("1")
        before = uids(kube)
        migrate()
        helm("install", "--take-ownership", "--force-conflicts")
        until(lambda: condition(kube.get(RAY_SERVICE, "shop"), "ServeConfigApplied"), "the takeover")
        load.wait_for("1", load.answers["1"] + 50)
        assert (uids(kube), kube.list(JOB)) == (before, [])
        kube.patch(RAY_SERVICE, "shop", {"spec": {"serveConfigV2": config(2)}})
        load.wait_for("2")
        answers = load.answers
        print(f"{sum(answers.values())} requests: {answers}")
        assert (set(answers), len(kube.list(RAY_CLUSTER)), before.items() <= uids(kube).items()) == (
            {"1", "2"},
            1,
            True,
        )
        delete_and_see_it_go(kube, RAY_SERVICE, "shop")
    run("helm", "uninstall", "kuberay-operator", "-n", "kuberay", "--wait")
    run("helm", "uninstall", "metaray", "-n", "metaray", "--wait")
