"""Advice follows from a wait's cause, whatever words stand in its sentence."""

import pytest

from metaray.api.attempts import FailureCause
from metaray.api.causes import Cause
from metaray.clients.blocking import opened
from metaray.install import crds
from metaray.kube import kinds
from metaray.view import object_view
from metaray.view.advice import ADVICE, AFTER_FAILURE
from metaray.view.state import Health
from tests.manifests import ROOT, cluster, cronjob, group, job, service


@pytest.fixture
def why(api, world):
    def ask(handle):
        (kind,) = (kind for kind in kinds.RAY if kind.name == handle.object["kind"])
        with opened(api.kubeconfig, None) as client:
            name = handle.object["metadata"]["name"]
            return client.run(object_view.read(client.reader, kind, "team", name, now=world.store.now)).explanation

    return ask


def test_every_cause_has_advice_and_is_in_the_manual():
    page = (ROOT / "docs/troubleshooting.md").read_text()
    assert [cause for cause in Cause if cause not in ADVICE or f"`{cause}`" not in page] == []


@pytest.mark.parametrize("make", [cluster, job, service])
def test_a_word_in_a_name_picks_no_advice(world, why, make):
    world.node.starts_pods = False
    subject = world.apply(make(name="suspended"))
    assert (subject.condition("Waiting")["reason"], why(subject).advice) == ("Starting", ADVICE[Cause.STARTING])


@pytest.mark.parametrize("make", [cluster, job, service])
@pytest.mark.parametrize(
    ("refusal", "cause"),
    [("exceeded quota: team", "QuotaExceeded"), ("violates PodSecurity, so it is invalid", "ChildForbidden")],
)
def test_the_cause_of_a_refused_pod_reaches_every_owner(world, why, make, refusal, cause):
    world.store.refusals["Pod"] = refusal
    subject = world.apply(make())
    world.run(10)
    assert (subject.condition("Waiting")["reason"], why(subject).advice) == (cause, ADVICE[Cause(cause)])


@pytest.mark.parametrize(
    "manifest",
    [
        cluster(suspend=True),
        job(suspend=True, shutdownAfterJobFinishes=True),
        service(suspend=True),
        cronjob(suspend=True),
    ],
    ids=lambda manifest: manifest["kind"],
)
def test_a_suspension_is_explained_until_it_ends(world, why, manifest):
    subject = world.apply(manifest)
    assert why(subject).advice == ADVICE[Cause.SUSPENDED]
    subject.patch(suspend=False)
    world.run(10)
    assert (subject.condition("Waiting"), why(subject).advice) == (None, "")


def test_a_cause_of_a_later_release_is_unknown():
    assert Cause("NotInventedYet") is Cause.UNKNOWN


@pytest.mark.parametrize("cause", FailureCause)
def test_every_failure_has_advice_and_is_in_the_manual(cause):
    section = (ROOT / "docs/troubleshooting.md").read_text().partition("\n## A job has failed\n")[2]
    assert (bool(AFTER_FAILURE[cause]), f"| `{cause}` |" in section) == (True, True)


def crashes(world, pod, restarts):
    state = {"state": {"running": {"startedAt": "2030-01-01T00:00:09Z"}}, "lastState": {"terminated": {"exitCode": 1}}}
    unready = [{"type": "Ready", "status": "False", "lastTransitionTime": "2030-01-01T00:00:00Z"}]
    statuses = [{"name": "ray", "restartCount": restarts, **state}]
    world.node.set_status(pod, phase="Running", conditions=unready, containerStatuses=statuses)
    world.run()


@pytest.mark.parametrize(("restarts", "cause"), [(1, "Starting"), (2, "CrashLoopBackOff")])
def test_nobody_is_told_to_wait_between_two_crashes(world, why, restarts, cause):
    world.node.starts_pods = False
    run = world.apply(job())
    crashes(world, world.head, restarts)
    assert (run.status["cause"], why(run).advice) == (cause, ADVICE[Cause.CRASH_LOOP])


def test_nobody_is_told_to_wait_for_a_start_that_has_taken_an_hour(world, why):
    world.node.starts_pods = False
    demo = world.apply(cluster())
    world.run(3600)
    assert why(demo).advice.startswith("after 1h that is unlikely to pass")
    assert why(demo).health is Health.ATTENTION


@pytest.mark.parametrize(
    "manifest",
    [job(backoffLimit=-1), cronjob("never"), service(upgradeStrategy={"type": "?"}), cluster(group(minReplicas=-1))],
    ids=lambda manifest: manifest["kind"],
)
def test_kubectl_get_shows_an_invalid_object(world, manifest):
    (definition,) = (definition for definition in crds.RAY if definition.kind.name == manifest["kind"])
    assert ".status.cause" in [column["jsonPath"] for column in definition.columns if "priority" not in column]
    assert world.apply(manifest).status["cause"] == "ValidationFailed"


def test_a_broken_application_shows_although_the_service_is_ready(world, why):
    shop = world.apply(service())
    world.run(5)
    world.node.application = {"status": "UNHEALTHY", "message": "Traceback\n  File x\nKeyError: 'price'"}
    world.run(5)
    assert (shop.condition("Ready")["status"], shop.status["cause"]) == ("True", "ApplicationFailed")
    assert why(shop).finding == "Application shop is UNHEALTHY. Traceback … KeyError: 'price'"


def test_no_advice_has_a_backtick():
    assert "`" not in str([*ADVICE.values(), *AFTER_FAILURE.values()])
