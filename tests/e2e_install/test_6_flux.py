"""docs/gitops.md under Flux. Each test goes on from the one before."""

import re
import time

import pytest

from metaray.kube import kinds
from metaray.kube.kinds import RAY_JOB, Kind
from tests.e2e.kube import Kube, new_namespace, until
from tests.e2e_install import gitops
from tests.e2e_install.commands import CHART, METARAY, run
from tests.manifests import condition, holds

SOURCE = Kind("source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories")
RELEASE = Kind("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases")
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
IMPATIENT = {"timeout": "30s", "retryInterval": "1h"}
"""Flux names what is in progress only when it gives up, and waits for at least that long."""


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    root = tmp_path_factory.mktemp("git")
    with gitops.cluster_without_our_crds(root, "helmreleases.helm.toolkit.fluxcd.io") as repositories:
        yield repositories
        run("kubectl", "delete", "helmreleases", "metaray", "-n", "metaray", "--ignore-not-found", "--timeout=1m")


@pytest.fixture(scope="module")
def kube(git):
    with new_namespace() as client:
        yield client


def reconcile(kube, kind, name):
    """As `flux reconcile` does it. Returns the object afterwards."""
    now = str(time.time())
    kube.patch(kind, name, {"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": now}}})
    kube.wait(kind, name, lastHandledReconcileAt=now)
    return kube.get(kind, name)


def deliver(git, kube, name, objects, **changes):
    """Pushes a directory, and gives it the page's Kustomization."""
    revision = git.push(**{name: objects})
    source, kustomization = git.example("Ray objects with Flux")
    source["metadata"]["namespace"] = kube.namespace
    kustomization["metadata"] = {"name": name, "namespace": kube.namespace}
    kustomization["spec"] |= {"path": f"./{name}", "targetNamespace": kube.namespace, **changes}
    gitops.apply(source)
    reconcile(kube, SOURCE, "apps")
    until(lambda: revision in kube.status(SOURCE, "apps").get("artifact", {}).get("revision", ""), "the commit", 30)
    gitops.apply(kustomization)
    return revision


def complaints(kube, name, revision=""):
    """Waits for the end of a health check. Returns the verdict on each object that is not `Current`."""

    def ready():
        kustomization = kube.get(KUSTOMIZATION, name)
        found, status = condition(kustomization, "Ready"), kustomization["status"]
        is_over = found and found["status"] != "Unknown" and revision in status.get("lastAttemptedRevision", "")
        return found if is_over and (found["status"] == "False" or revision in found["message"]) else None

    found = until(ready, f"the verdict on {name}", 120)
    verdicts = re.findall(r"(\w+)/[\w-]+/([\w-]+) status: '(\w+)'", found["message"])
    assert verdicts or found["status"] == "True", found["message"]
    return {f"{kind}/{name}": verdict for kind, name, verdict in verdicts}


def test_the_chart_installs_and_only_real_drift_is_corrected(git):
    system = Kube("metaray")
    run("kubectl", "apply", "-f", f"{CHART}/plain/namespace.yaml")
    gitops.apply(*git.example("The chart with Flux"))
    until(lambda: holds(system.get(RELEASE, "metaray"), "Ready"), "the release", 120)
    until(lambda: Kube("").status(kinds.JANITOR, "metaray"), "Metacontroller's first call", 60)
    run(METARAY, "doctor")

    def drifts():
        return [event["message"] for event in system.list(kinds.EVENT) if event["reason"] == "DriftDetected"]

    assert holds(reconcile(system, RELEASE, "metaray"), "Ready")
    system.delete(kinds.DISRUPTION_BUDGET, "metaray-hooks")
    reconcile(system, RELEASE, "metaray")
    until(lambda: system.get(kinds.DISRUPTION_BUDGET, "metaray-hooks"), "the correction", 30)
    (drift,) = until(drifts, "the Event", 30)
    assert drift.splitlines()[1:] == ["PodDisruptionBudget/metaray/metaray-hooks removed"]
    assert len(system.status(RELEASE, "metaray")["history"]) == 1


def test_each_object_gets_its_verdict(git, kube):
    deliver(git, kube, "light", gitops.light_objects())
    deliver(git, kube, "real", gitops.real_objects())
    deliver(git, kube, "failed", gitops.failed_job())
    deliver(git, kube, "invalid", gitops.invalid_cluster())
    deliver(git, kube, "suspended", gitops.suspended_objects())
    deliver(git, kube, "running", [gitops.waiting_job(), gitops.endless_job()], **IMPATIENT)
    assert complaints(kube, "failed") == {"RayJob/late": "Failed"}
    assert complaints(kube, "invalid") == {"RayCluster/invalid": "Failed"}
    assert complaints(kube, "suspended") == {}
    assert complaints(kube, "light") == {}
    assert complaints(kube, "real") == {}
    assert kube.status(RAY_JOB, "quick")["jobStatus"] == "SUCCEEDED"
    assert kube.status(kinds.RAY_SERVICE, "greeter")["serviceStatus"] == "Running"
    assert complaints(kube, "running") == {"RayJob/pooled": "InProgress", "RayJob/endless": "InProgress"}


def test_no_child_is_pruned_and_nothing_is_applied_again(git, kube):
    gitops.wait_for_children(kube)
    before = gitops.lasting_uids(kube)
    for name in ("light", "real", "suspended"):
        assert holds(reconcile(kube, KUSTOMIZATION, name), "Ready")
    assert [event for event in kube.list(kinds.EVENT) if re.search(r"/\S+ configured", event.get("message", ""))] == []

    def deliver_cluster(cluster):
        revision = deliver(git, kube, "light", [cluster, *gitops.light_objects()[1:]])
        assert complaints(kube, "light", revision) == {}

    gitops.assert_the_autoscaler_keeps_its_say(kube, deliver_cluster)
    assert before <= gitops.lasting_uids(kube)


def test_new_values_upgrade_the_release(kube):
    system = Kube("metaray")

    def upgrade():
        changed = system.patch(RELEASE, "metaray", {"spec": {"values": {"settings": gitops.NEW_SETTINGS}}})
        system.wait(RELEASE, "metaray", 120, observedGeneration=changed["metadata"]["generation"])
        assert holds(system.get(RELEASE, "metaray"), "Ready")

    gitops.assert_an_upgrade_restarts_no_ray_pod(kube, upgrade)


def test_what_leaves_git_goes_with_its_children(git, kube):
    assert gitops.endless_job_runs(kube)
    deliver(git, kube, "running", [kinds.CONFIG_MAP.new("running")], **IMPATIENT)
    deliver(git, kube, "light", [kinds.CONFIG_MAP.new("light")])
    gitops.wait_until_the_light_objects_are_gone(kube)
    until(lambda: not kube.get(RAY_JOB, "endless"), "the running job to go", 90)
    assert not gitops.endless_job_runs(kube)
    until(lambda: not kube.list(kinds.RAY_CLUSTER, "metaray.io/pool"), "the pooled job's cluster to go", 30)


def test_deleting_the_release_keeps_the_crds_and_the_ray_objects(kube):
    gitops.assert_removal_keeps_the_ray_objects(kube, lambda: Kube("metaray").kubectl("delete", "helmrelease/metaray"))


def test_nothing_is_ready_before_metaray_has_seen_it(git, kube):
    deliver(git, kube, "new", gitops.new_objects(), **IMPATIENT)
    expected = {f"{kind.name}/new": "InProgress" for kind in kinds.RAY} | {"RayCronJob/new": "Unknown"}
    assert complaints(kube, "new") == expected
