"""Good and bad versions of a service under steady load, also while the operator is killed."""

import time

import pytest

from metaray.kube.kinds import JOB, RAY_CLUSTER, RAY_SERVICE
from tests.drills import shop
from tests.drills.test_kills import crash
from tests.e2e.kube import new_namespace, until
from tests.manifests import holds
from tests.servers import serving

OUTAGE_SECONDS = 60


@pytest.fixture
def missing_image():
    with serving(lambda request: (404, b""), "127.0.0.1") as registry:
        yield f"{registry}/ray:2.61.0"


@pytest.mark.parametrize("place", ["new_cluster", "in_place"])
@pytest.mark.parametrize("way", [shop.ByCommand, shop.ByManifest])
def test_the_requests_that_fail_are_counted(way, place, tmp_path, missing_image):
    with new_namespace() as kube:
        user = way(kube, place == "in_place", tmp_path)
        assert user.ship(shop.code("one")) == ""
        updates = {
            "a good update": (lambda: user.ship(shop.code("two")), "", "two"),
            "an import error": (lambda: user.ship(shop.IMPORT_ERROR), "No module named 'no_such_module'", "two"),
            "a failing __init__": (lambda: user.ship(shop.FAILING_INIT), "ValueError: no model", "two"),
            "a missing image": (lambda: user.ship(shop.code("two"), missing_image), missing_image, "two"),
            "a rollback": (user.roll_back, "", "one"),
        }
        failed, gaps = {}, {}
        with shop.Load(kube) as load:
            for what, (update, error, word) in updates.items():
                began = time.monotonic()
                told = update()
                seconds = time.monotonic() - began
                assert (error in told, bool(told)) == (True, bool(error)), told
                until(lambda: shop.is_alone(kube), "the other cluster to go")
                load.wait_for(word)
                failed[what], gaps[what] = shop.report(f"{way.__name__}, {place}, {what}", load.take(), seconds)
        if place == "new_cluster":
            assert failed == {what: [] for what in updates}
        assert failed["a missing image"] == []
        assert max(gaps.values()) < OUTAGE_SECONDS


def outcome(kube):
    return kube.status(RAY_SERVICE, "shop")["versions"][-1]["outcome"]


STEPS = {
    "begun": lambda kube: True,
    "a second cluster": lambda kube: len(kube.list(RAY_CLUSTER)) == 2,
    "being sent": lambda kube: kube.list(JOB),
    "sent": lambda kube: holds(kube.get(RAY_SERVICE, "shop"), "ServeConfigApplied") or outcome(kube) != "Deploying",
    "judged": lambda kube: outcome(kube) != "Deploying",
    "retired": lambda kube: kube.status(RAY_SERVICE, "shop").get("retiredClusters"),
}


@pytest.mark.parametrize("victim", ["hooks", "metacontroller"])
def test_a_kill_at_any_step_changes_no_outcome(operator, faults, victim):
    with new_namespace() as kube:
        user = shop.ByManifest(kube, is_in_place=False)
        assert user.ship(shop.code("one")) == ""

        def ship(what, text, *steps):
            began = time.monotonic()
            user.apply(text)
            for step in steps:
                until(lambda step=step: STEPS[step](kube), step)
                crash(victim, operator)
                faults["update"] += 1
            told = user.settle()
            until(lambda: shop.is_alone(kube), "the other cluster to go")
            load.wait_for("two")
            failed, _ = shop.report(f"{victim} killed, {what}", load.take(), time.monotonic() - began)
            return told, failed

        with shop.Load(kube) as load:
            assert ship("a good update", shop.code("two"), *STEPS) == ("", [])
            told, failed = ship("a failing __init__", shop.FAILING_INIT, *[*STEPS][:-1])
            assert ("no model" in told, failed) == (True, [])
            user.is_in_place = True
            told, _ = ship("an import error in place", shop.IMPORT_ERROR, "begun", "being sent", "sent", "judged")
            assert "no_such_module" in told
        outcomes = [version["outcome"] for version in kube.status(RAY_SERVICE, "shop")["versions"]]
        assert outcomes == ["Served", "Served", "Failed", "Failed"]
