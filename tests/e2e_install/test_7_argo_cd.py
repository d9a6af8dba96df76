"""docs/gitops.md under Argo CD, in the namespace `argocd`. Each test goes on from the one before."""

import pytest

from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.kube.kinds import CONFIG_MAP, RAY_JOB, Kind
from tests.e2e.kube import Kube, new_namespace, until
from tests.e2e_install import gitops
from tests.e2e_install.commands import METARAY, run

APPLICATION = Kind("argoproj.io/v1alpha1", "Application", "applications")
REFRESH = "argocd.argoproj.io/refresh"
TRACKING = "application.resourceTrackingMethod"


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    with gitops.cluster_without_our_crds(tmp_path_factory.mktemp("git"), "applications.argoproj.io") as repositories:
        yield repositories


@pytest.fixture(scope="module")
def argo(git):
    client = Kube("argocd")
    original = client.get(CONFIG_MAP, "argocd-cm").get("data", {})
    health_check, _ = git.example("Ray objects with Argo CD")
    client.patch(CONFIG_MAP, "argocd-cm", health_check)
    yield client
    for application in client.list(APPLICATION):
        if application["spec"]["source"]["repoURL"].startswith(git.url):
            client.patch(APPLICATION, application["metadata"]["name"], {"metadata": {"finalizers": None}})
            client.delete(APPLICATION, application["metadata"]["name"])
    client.patch(CONFIG_MAP, "argocd-cm", [{"op": "replace", "path": "/data", "value": original}])


@pytest.fixture(scope="module")
def kube(argo):
    with new_namespace() as client:
        yield client


def refresh(argo, *names):
    """As `argocd app get --refresh` does it."""
    for name in names:
        argo.patch(APPLICATION, name, {"metadata": {"annotations": {REFRESH: "normal"}}})
    for name in names:
        until(lambda name=name: not dig(argo.get(APPLICATION, name), "metadata", "annotations", REFRESH), "a refresh")


def deliver(git, argo, kube, **directories):
    """Pushes directories, and gives each the page's Application."""
    git.push(**directories)
    for name in directories:
        _, application = git.example("Ray objects with Argo CD")
        application["metadata"]["name"] = application["spec"]["source"]["path"] = name
        application["spec"]["destination"]["namespace"] = kube.namespace
        gitops.apply(application)
    refresh(argo, *directories)


def wait_for(argo, name, health, seconds=90):
    """Until an Application is synced, with this health. Returns its status."""
    status = {}

    def matches():
        status.update(argo.status(APPLICATION, name))
        states = dig(status, "operationState", "phase"), dig(status, "sync", "status"), dig(status, "health", "status")
        return states == ("Succeeded", "Synced", health)

    try:
        until(matches, f"{name} to be Synced and {health}", seconds)
    except AssertionError as error:
        raise AssertionError(f"{error}; the status is {status}") from None
    return status


def assert_at_rest(argo, **healths):
    """A fresh comparison finds no difference, and starts no sync."""
    before = {name: wait_for(argo, name, health)["operationState"] for name, health in healths.items()}
    refresh(argo, *healths)
    for name in healths:
        status = argo.status(APPLICATION, name)
        assert (status["sync"]["status"], status["operationState"]) == ("Synced", before[name])
        assert "conditions" not in status


def assert_only_these_are_tracked(argo, name, objects):
    tracked = {(resource["kind"], resource["name"]) for resource in argo.status(APPLICATION, name)["resources"]}
    assert tracked == {(obj["kind"], obj["metadata"]["name"]) for obj in objects}


def test_the_chart_installs_and_only_real_drift_is_corrected(git, argo):
    system = Kube("metaray")
    gitops.apply(*git.example("The chart with Argo CD"))
    status = wait_for(argo, "metaray", "Healthy", 120)
    assert (len(status["history"]), status["operationState"].get("retryCount", 0)) == (1, 0)
    until(lambda: Kube("").status(kinds.JANITOR, "metaray"), "Metacontroller's first call", 60)
    run(METARAY, "doctor")
    assert_at_rest(argo, metaray="Healthy")
    system.delete(kinds.DISRUPTION_BUDGET, "metaray-hooks")
    until(lambda: system.get(kinds.DISRUPTION_BUDGET, "metaray-hooks"), "the correction", 60)


def test_each_object_gets_its_verdict(git, argo, kube):
    deliver(
        git,
        argo,
        kube,
        light=gitops.light_objects(),
        real=gitops.real_objects(),
        failed=gitops.failed_job(),
        invalid=gitops.invalid_cluster(),
        suspended=gitops.suspended_objects(),
        running=[gitops.waiting_job(), gitops.endless_job()],
    )
    wait_for(argo, "failed", "Degraded")
    wait_for(argo, "invalid", "Degraded")
    wait_for(argo, "suspended", "Suspended")
    wait_for(argo, "light", "Healthy")
    wait_for(argo, "real", "Healthy", 120)
    assert kube.status(RAY_JOB, "quick")["jobStatus"] == "SUCCEEDED"
    assert kube.status(kinds.RAY_SERVICE, "greeter")["serviceStatus"] == "Running"
    kube.wait(RAY_JOB, "endless", jobStatus="RUNNING")
    wait_for(argo, "running", "Progressing")


def assert_no_child_is_tracked(argo, kube):
    gitops.wait_for_children(kube)
    before = gitops.lasting_uids(kube)
    assert_at_rest(argo, metaray="Healthy", light="Healthy", real="Healthy", running="Progressing", failed="Degraded")
    assert_only_these_are_tracked(argo, "light", gitops.light_objects())
    assert_only_these_are_tracked(argo, "real", gitops.real_objects())
    assert_only_these_are_tracked(argo, "running", [gitops.waiting_job(), gitops.endless_job()])
    assert_only_these_are_tracked(argo, "failed", gitops.failed_job())
    assert before <= gitops.lasting_uids(kube)


def test_no_child_is_tracked_by_annotation(argo, kube):
    assert_no_child_is_tracked(argo, kube)


def test_a_sync_leaves_the_replicas_to_the_autoscaler(git, argo, kube):
    def deliver_cluster(cluster):
        deliver(git, argo, kube, light=[cluster, *gitops.light_objects()[1:]])
        wait_for(argo, "light", "Healthy", 40)

    gitops.assert_the_autoscaler_keeps_its_say(kube, deliver_cluster)


def test_no_child_is_tracked_by_label(argo, kube):
    argo.patch(CONFIG_MAP, "argocd-cm", {"data": {TRACKING: "label"}})
    refresh(argo, "metaray", "light", "real", "running", "failed")
    until(lambda: kube.list(kinds.RAY_CLUSTER_POOL, labels.INSTANCE), "the pool's label", 60)
    # A cluster gets its parent's labels only when it is created, so new ones are needed. Argo CD puts the jobs back.
    kube.kubectl("delete", "rayclusters", "--selector=metaray.io/pool,!metaray.io/job")
    until(lambda: kube.list(kinds.RAY_CLUSTER, f"metaray.io/pool,{labels.INSTANCE}"), "a spare with the label", 60)
    kube.kubectl("delete", "rayjobs", "pooled", "late")
    until(lambda: kube.list(kinds.RAY_CLUSTER, f"metaray.io/handed-over,{labels.INSTANCE}"), "the hand-over", 60)
    until(lambda: kube.list(kinds.RAY_CLUSTER, f"{labels.INSTANCE}=failed"), "the failed job's new cluster", 60)
    assert_no_child_is_tracked(argo, kube)
    assert kube.status(RAY_JOB, "pooled")["attempt"] == 1


def test_new_values_upgrade_the_application(argo, kube):
    def upgrade():
        helm = {"valuesObject": {"settings": gitops.NEW_SETTINGS}}
        argo.patch(APPLICATION, "metaray", {"spec": {"source": {"helm": helm}}})
        refresh(argo, "metaray")
        wait_for(argo, "metaray", "Healthy")

    gitops.assert_an_upgrade_restarts_no_ray_pod(kube, upgrade)


def test_what_leaves_git_goes_with_its_children(git, argo, kube):
    """Argo CD deletes in the foreground, during which metaray can create no child to stop a driver."""
    assert gitops.endless_job_runs(kube)
    deliver(git, argo, kube, running=[CONFIG_MAP.new("running")], light=[CONFIG_MAP.new("light")])
    gitops.wait_until_the_light_objects_are_gone(kube)
    until(lambda: not kube.get(RAY_JOB, "endless"), "the running job to go", 90)
    assert not gitops.endless_job_runs(kube)
    until(lambda: not kube.list(kinds.RAY_CLUSTER, "metaray.io/pool"), "the pooled job's cluster to go", 30)


def test_deleting_the_application_keeps_the_crds_and_the_ray_objects(argo, kube):
    gitops.assert_removal_keeps_the_ray_objects(
        kube, lambda: argo.kubectl("delete", "applications/metaray", "--timeout=90s")
    )


def test_nothing_is_healthy_before_metaray_has_seen_it(git, argo, kube):
    directories = {f"new-{obj['kind'].lower()}": [obj] for obj in gitops.new_objects()}
    deliver(git, argo, kube, **directories)
    for name in directories:
        wait_for(argo, name, "Progressing", 30)
