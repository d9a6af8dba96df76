"""`doctor` and `migrate` where installations serve one namespace each, beside each other or beside KubeRay."""

import json
from copy import deepcopy
from functools import cache
from importlib.metadata import version

import pytest
from click.testing import CliRunner

from metaray.cli.main import main
from metaray.install import crds
from metaray.kube.kinds import CONFIG_MAP, NAMESPACE
from tests.cli.test_commands import KUBERAY, as_kuberay_left_them, commands_of
from tests.install.test_chart import needs_helm
from tests.manifests import cluster
from tools import generate

pytestmark = needs_helm


@cache
def rendered(namespace):
    return generate.render(f"--set=watchNamespace={namespace}", f"--namespace=metaray-{namespace}")


@pytest.fixture
def metaray(api):
    api.extra += [*(definition.manifest() for definition in (*crds.RAY, crds.JANITOR)), NAMESPACE.new("other")]
    api.special["/version"] = 200, {}
    return lambda *arguments: CliRunner().invoke(main, [*arguments, "--kubeconfig", api.kubeconfig])


def install(api, *namespaces):
    for namespace in namespaces:
        api.extra += deepcopy(rendered(namespace))
        hooks = f"/api/v1/namespaces/metaray-{namespace}/services/http:metaray-hooks:8000/proxy/readyz"
        api.special[hooks] = 200, {"version": version("metaray")}


def run_kuberay(api, *arguments):
    deployment = deepcopy(KUBERAY)
    deployment["spec"]["template"]["spec"]["containers"][0]["args"] = list(arguments)
    deployment["spec"]["template"]["spec"]["volumes"] = [{"name": "config", "configMap": {"name": "settings"}}]
    api.extra.append(deployment)


def arguments_given(commands):
    return [
        json.loads(command[-1])[0]["value"]
        for command in commands
        if command[:2] == ["patch", "-n"] and "args" in command[-1]
    ]


def test_doctor_passes_two_installations_beside_a_kuberay_that_serves_others(api, metaray):
    install(api, "team", "second")
    run_kuberay(api, "--watch-namespace", "other")
    result = metaray("doctor")
    assert (result.exit_code, "FAIL" in result.stdout) == (0, False), result.stdout
    assert "No installation serves other" in metaray("doctor", "-n", "other").stdout


def test_doctor_finds_a_namespace_that_is_served_twice_a_missing_right_and_an_earlier_finalizer(world, api, metaray):
    world.apply(cluster(gcsFaultToleranceOptions={"redisAddress": "redis:6379"}))
    install(api, "team", "second")
    run_kuberay(api, "--watch-namespace=other,team")
    next(obj for obj in api.extra if (obj["kind"], obj["metadata"]["name"]) == ("Role", "metaray-hooks-team"))[
        "rules"
    ].pop(0)
    report = metaray("doctor").stdout
    assert "and serves team too. Run `metaray migrate -n team`" in report
    assert "metaray-hooks may not get configmaps" in report
    assert "another installation's finalizer metacontroller.io/compositecontroller-metaray-raycluster," in report
    assert metaray("doctor", "-n", "second").exit_code == 0
    assert '"op": "remove", "path": "/metadata/finalizers/0"' in metaray("migrate", "-n", "team").stdout


@pytest.mark.parametrize(
    ("watched", "flags"), [(["--watch-namespace", "team,other"], []), ([], []), ([], ["--keep-kuberay"])]
)
def test_migrate_takes_one_namespace_from_kuberay(world, api, metaray, watched, flags):
    world.apply(cluster())
    as_kuberay_left_them(world)
    run_kuberay(api, "--qps=5", *watched)
    commands = commands_of(metaray("migrate", "-n", "team", *flags, "-o", "json"))
    assert [command[0] for command in commands[:5]] == ["scale", "wait", "patch", "scale", "label"]
    assert (arguments_given(commands), commands[3][-1]) == ([["--qps=5", "--watch-namespace=other"]], "--replicas=1")
    assert "make install ARGS=--watch-namespace=team" in metaray("migrate", "-n", "team", *flags).stdout


def test_migrate_leaves_a_kuberay_alone_that_serves_other_namespaces(api, metaray):
    run_kuberay(api, "--config=/etc/kuberay/config.yaml")
    settings = CONFIG_MAP.new("settings", data={"config.yaml": "watchNamespace: other,second"})
    settings["metadata"]["namespace"] = "ray-system"
    api.extra.append(settings)
    assert commands_of(metaray("migrate", "-n", "team", "-o", "json")) == []
    assert "Set `watchNamespace: other` there" in metaray("migrate", "-n", "second").stderr
    assert "--keep-kuberay needs -n" in metaray("migrate", "--keep-kuberay").stderr


def test_migrate_back_stops_one_installation_and_gives_kuberay_its_namespace(api, metaray):
    install(api, "team", "second")
    run_kuberay(api, "--watch-namespace=other")
    script = metaray("migrate", "--back", "-n", "team").stdout
    assert ("compositecontroller/metaray-rayjob-team" in script, "second" in script) == (True, False)
    assert "helm uninstall metaray -n metaray-team" in script
    commands = commands_of(metaray("migrate", "--back", "-n", "team", "-o", "json"))
    assert arguments_given(commands) == [["--watch-namespace=other,team"]]


@pytest.mark.parametrize("watched", [[], ["--watch-namespace=second,other"]])
def test_migrate_back_gives_kuberay_no_namespace_that_metaray_keeps(api, metaray, watched):
    install(api, "team", "second")
    api.extra.append(NAMESPACE.new("second"))
    run_kuberay(api, *watched)
    api.extra[-1]["spec"]["replicas"] = 0
    commands = commands_of(metaray("migrate", "--back", "-n", "team", "-o", "json"))
    ((flag,),) = arguments_given(commands)
    assert set(flag.partition("=")[2].split(",")) == {"other", "team"}
