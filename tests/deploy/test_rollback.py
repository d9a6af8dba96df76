"""Which version `metaray rollback` returns to, and what comes back with it."""

from click.shell_completion import ShellComplete

from metaray.cli.main import main
from metaray.kube import labels
from metaray.kube.kinds import CONFIG_MAP, SECRET
from tests.manifests import service


def test_the_version_before_comes_back_with_its_code_and_variables_and_the_size_stays(web):
    web.create("--workers=1", "-e", "A=1")
    web.deploy("app:other", "--workers=3", "-e", "A=2", "-e", "B=2", code="two")
    done = web.rollback()
    assert done.stderr.startswith("Returning rayservice/web to version 1\n")
    assert done.stdout == "Version 3 of rayservice/web serves at http://web-serve-svc.team:8000\n"
    assert (web.files, web.variables, web.app["import_path"]) == ({"app.py": "one"}, {"A": "1"}, "app:app")
    assert web.spec["rayClusterConfig"]["workerGroupSpecs"][0]["minReplicas"] == 3
    assert "unchanged" in web.rollback("--to=1").stderr
    web.rollback("--to=2")
    assert (web.files, web.variables) == ({"app.py": "two"}, {"A": "2", "B": "2"})


def test_a_change_that_has_not_served_is_undone_and_the_version_that_serves_stays(web):
    web.create()
    web.deploy("app:app", code="two")
    spec, cluster = web.spec, web.cluster
    web.deploy("app:app", "-e", "A=1", code="raise", exits=1)
    assert web.rollback().stdout.startswith("Version 2 of")
    web.deploy("app:app", "-d", code="unseen")
    assert web.rollback().stdout.startswith("Version 2 of")
    assert (web.spec, web.cluster, web.condition("Stalled")) == (spec, cluster, None)


def test_a_manifests_code_comes_back_although_its_config_map_was_edited(world, web):
    code = world.store.create(CONFIG_MAP.new("code", data={"app.py": "one"}))
    own = [{"configMap": {"name": "code"}}]
    world.apply(service("web", workingDirFrom=own))
    world.run(5)
    web.patch(serveConfigV2="applications: [{import_path: 'app:other'}]")
    world.run(5)
    web.rollback()
    assert (web.spec["workingDirFrom"], web.app["import_path"]) == (own, "shop:app")
    world.store.edit(code, lambda copy: copy.update(data={"app.py": "two"}))
    world.run(10)
    assert "no longer names ConfigMap code" in web.rollback().stderr
    assert (web.files, "annotations" in web.object["metadata"]) == ({"app.py": "one"}, False)


def test_a_version_that_cannot_be_returned_to_is_refused_with_the_reason(world, web, kubectl):
    assert "There is no rayservice/web in namespace team" in web.rollback(exits=1).stderr
    web.create("--in-place", code="raise", exits=1)
    assert "No version of rayservice/web has served" in web.rollback(exits=1).stderr
    web.deploy("app:app", code="two")
    assert "keeps no other one that has served" in web.rollback(exits=1).stderr
    assert "Version 1 of rayservice/web has failed. Those to return to are: 2" in web.rollback("--to=1", exits=1).stderr
    for number in range(3, 7):
        web.deploy("app:app", code=str(number))
    world.store.delete(web.secrets("code")[0])
    world.store.delete(*world.store.all(SECRET, {labels.VERSION: "3"}))
    kubectl.calls.clear()
    reasons = {1: "is not kept any more", 2: "code or its variables, is gone", 3: "its spec is gone", 9: "not exist"}
    for number, reason in reasons.items():
        assert reason in web.rollback(f"--to={number}", exits=1).stderr
    assert kubectl.calls == []


def test_the_names_of_services_are_completed(world, api):
    world.store.create(service("web"))
    shell = ShellComplete(main, {}, "metaray", "_METARAY_COMPLETE")
    for command, name in (("deploy", "web"), ("rollback", "rayservice/web")):
        assert [item.value for item in shell.get_completions([command, "--kubeconfig", api.kubeconfig], "")] == [name]
