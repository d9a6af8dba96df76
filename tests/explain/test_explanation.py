"""Advice follows from a wait's cause, whatever words stand in its sentence."""

import pytest

from metaray.api.causes import Cause
from metaray.explain import owner_tree
from metaray.explain.advice import ADVICE
from metaray.explain.explanation import explain
from metaray.readers.blocking import opened
from tests.manifests import ROOT, cluster, cronjob, job, service


@pytest.fixture
def why(api):
    def ask(handle):
        with opened(api.kubeconfig, None) as client:
            found = owner_tree.parents(client, "team", with_state=True)
        return explain(next(root for root in found if root.meta.uid == handle.object["metadata"]["uid"]))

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
