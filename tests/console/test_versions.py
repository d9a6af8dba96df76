"""A service's versions, and the one answer on a service whose update has failed."""

import json
import re

import pytest

from metaray.kube.kinds import CONFIG_MAP, RAY_SERVICE, SECRET
from tests.console.reading import arguments, commands_on, text_of
from tests.kinds.rayservice.test_sync import serving
from tests.kinds.rayservice.test_versions import BAD, NEW_CLUSTER, SLOW, change
from tests.manifests import serve_config, service

PAGE = "/team/rayservices/shop"
ERROR = "It failed to start 3 times. Error:\nTraceback (most recent call last):\n\x1b[31mValueError: <no> such price"


@pytest.fixture(autouse=True)
def prices_decide(world):
    states = {BAD: {"status": "DEPLOY_FAILED", "message": ERROR}, SLOW: {"status": "DEPLOYING"}}
    world.node.application_of = lambda ray, app: states.get(app["args"]["price"], {"status": "RUNNING"})


def is_the_services(child):
    return child["metadata"]["ownerReferences"][0]["kind"] == "RayService"


def why(metaray):
    return json.loads(metaray("why", "rayservice/shop", "-o", "json").stdout)


def steps(metaray):
    return {command["purpose"]: arguments(command["line"]) for command in why(metaray)["commands"]}


@pytest.mark.parametrize("strategy", [{}, NEW_CLUSTER], ids=["in place", "on a new cluster"])
def test_a_failed_update_is_not_shown_as_ready(world, metaray, answer, strategy):
    shop = serving(world, service(upgradeStrategy=strategy))
    change(shop, BAD)
    assert answer(RAY_SERVICE, "shop") == ("Update failed", "ApplicationFailed", True)
    assert why(metaray)["verdict"] == (
        "Version 2 has failed, and version 1 serves. ValueError: <no> such price; "
        "mend the application and deploy it again, or roll back to version 1."
    )
    assert steps(metaray) == {
        "Roll back to version 1": ["rayservice/shop", "--to", "1"],
        "Try version 2 again": ["--overwrite", "rayservice/shop", "metaray.io/retry-version=2"],
        "Print its replicas' output": ["rayservice/shop"],
    }
    annotation = dict([steps(metaray)["Try version 2 again"][-1].split("=")])
    shop.change(lambda obj: obj["metadata"].update(annotations=annotation))
    assert shop.status["specVersion"] == 3


def test_the_last_five_versions_are_listed_with_the_one_that_serves(world, metaray, console):
    shop = serving(world)
    for price in (2, BAD, SLOW, BAD, SLOW, BAD):
        change(shop, price)
    block = metaray("why", "rayservice/shop").stdout.split("\n\n")[1]
    assert [" ".join(re.sub(r"\w+ ago", "", line).split()) for line in block.splitlines()] == [
        "Versions:",
        "7 Failed ApplicationFailed, the present spec",
        "Application shop is DEPLOY_FAILED. It failed to start 3 times. Error:",
        "Traceback (most recent call last):",
        "ValueError: <no> such price",
        "6 Abandoned",
        "5 Failed ApplicationFailed",
        "Application shop is DEPLOY_FAILED. It failed to start 3 times. Error: … ValueError: <no> such price",
        "4 Abandoned",
        "3 Failed ApplicationFailed",
        "Application shop is DEPLOY_FAILED. It failed to start 3 times. Error: … ValueError: <no> such price",
        "2 Serving",
    ]
    card = text_of(console.get(PAGE), "versions")
    assert re.findall(r"Version \d (\w+)", card) == ["Failed", "Abandoned"] * 2 + ["Failed", "Serving"]
    assert ("Failed ApplicationFailed the present spec" in card, card.count("ValueError: <no> such")) == (True, 3)


def test_only_the_version_with_the_traffic_is_serving(world, console):
    shop = serving(world, service(upgradeStrategy={"rollbackOnFailure": False}))
    change(shop, 2)
    page = console.get(PAGE)
    assert re.findall(r"Version \d (\w+)", text_of(page, "versions")) == ["Serving", "Served"]
    assert arguments(commands_on(page)["Roll back to version 1"]) == ["rayservice/shop", "--to", "1"]
    change(shop, BAD)
    assert "Serving" not in text_of(console.get(PAGE), "versions")


def test_a_first_version_that_fails_has_no_way_back(world, metaray, answer):
    world.apply(service(serveConfigV2=serve_config(BAD)))
    world.run(10)
    assert answer(RAY_SERVICE, "shop") == ("Not ready", "ApplicationFailed", True)
    assert (list(steps(metaray)), "roll back" in why(metaray)["verdict"]) == (["Try version 1 again"], False)


@pytest.mark.parametrize(
    ("fields", "cause", "end"),
    [
        (
            {"serveConfigV2": "applications: ["},
            "InvalidServeConfig",
            "correct the Serve config, or roll back to version 1.",
        ),
        (
            {"serveConfigV2": serve_config(SLOW), "upgradeStrategy": {"progressDeadlineSeconds": 10}},
            "ProgressDeadlineExceeded",
            "remove what held it up and try it again, or roll back to version 1.",
        ),
        (
            {"workingDirFrom": [{"configMap": {"name": "absent"}}]},
            "WorkingDirNotFound",
            "create it, or correct workingDirFrom. Version 1 serves meanwhile.",
        ),
    ],
)
def test_each_cause_has_its_advice(world, metaray, fields, cause, end):
    serving(world).patch(**fields)
    world.run(30)
    found = why(metaray)
    assert (found["cause"], found["needsAttention"], found["verdict"][-len(end) :]) == (cause, True, end)


def test_no_secret_is_read_or_shown(world, api, metaray, console):
    world.apply(CONFIG_MAP.new("code", data={"shop.py": "app = 1"}))
    serving(world, service(workingDirFrom=[{"configMap": {"name": "code"}}]))
    shown = metaray("why", "rayservice/shop").output + metaray("list").output + console.get(PAGE).text
    names = [secret["metadata"]["name"] for secret in world.all(SECRET) if is_the_services(secret)]
    assert (len(names) >= 2, [name for name in names if name in shown], "Serving" in shown) == (True, [], True)
    assert [path for _, path in api.requests if "secrets" in path] == []
