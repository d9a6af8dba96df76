"""What `metaray deploy` makes of its options, and what a later call keeps."""

import json
import re
from pathlib import Path

import yaml

from metaray.kube import labels
from metaray.kube.kinds import CONFIG_MAP, RAY_CLUSTER
from tests.manifests import cluster_spec, group, service


def sizes(web):
    config = web.spec["rayClusterConfig"]
    groups = config.get("workerGroupSpecs", [])
    limits = (groups or [config["headGroupSpec"]])[0]["template"]["spec"]["containers"][0]["resources"]["limits"]
    return [(each["minReplicas"], each["replicas"], each["maxReplicas"]) for each in groups], limits


def test_a_folder_serves_and_the_same_input_again_writes_nothing(world, web, kubectl, folder):
    options = ["--workers=2", "-e", "A=1", "--runtime-env={pip: [a]}", "--deadline=20m"]
    first = web.create(*options)
    assert first.stdout == "Version 1 of rayservice/web serves at http://web-serve-svc.team:8000\n"
    assert first.stderr.startswith(f"Sending 1 file (1 KiB) from {folder}\nCreated rayservice/web\n")
    assert (web.files, web.variables, len(world.workers)) == ({"app.py": "one"}, {"A": "1"}, 2)
    kubectl.calls.clear()
    again = web.create(*options)
    assert (again.stdout, again.stderr, kubectl.calls) == (first.stdout, "rayservice/web is unchanged\n", [])
    web.delete()
    assert web.secrets("code") + web.secrets("env") == []


def test_what_a_later_call_does_not_name_stays_and_no_other_folder_is_sent(web, folder, monkeypatch):
    Path("deps.txt").write_text("a==1")
    web.create("--workers=2", "--cpu=1", "-e", "A=1", "-e", "B=2", "--runtime-env={pip: deps.txt, env_vars: {C: x}}")
    before, first = web.spec, web.cluster
    monkeypatch.chdir(folder.parent)
    assert "The code stays as it is" in web.deploy("-e", "B=3", code="other").stderr
    assert (web.files["app.py"], web.variables) == ("one", {"A": "1", "B": "3", "C": "x"})
    assert (web.spec | {"envFrom": before["envFrom"]}, web.cluster != first) == (before, True)
    web.deploy("app:other", "--keep-code", "--unset-env=A", "--unset-env=C")
    assert (web.app["import_path"], web.app["runtime_env"]["pip"]) == ("app:other", ["a==1"])
    assert (web.files["app.py"], web.variables) == ("one", {"B": "3"})
    assert "has no module main, so name the folder" in web.deploy("main:app", exits=2).stderr
    web.deploy("--unset-env=B", "--runtime-env={pip: null}", "-d")
    assert ("envFrom" in web.spec, "pip" in web.spec["serveConfigV2"]) == (False, False)
    assert "envFrom" not in web.object["metadata"]["annotations"][labels.SPEC]


def test_new_code_gets_a_new_cluster_unless_in_place_was_asked_for_which_stays(web):
    web.create()
    first = web.cluster
    assert web.deploy("app:app", code="two").stdout.startswith("Version 2 of")
    second = web.cluster
    web.deploy("app:app", "--in-place", code="three")
    web.deploy("--working-dir=.", code="four")
    assert (second != first, web.cluster, web.files) == (True, second, {"app.py": "four"})
    web.deploy("app:other", "--new-cluster")
    assert web.cluster != second


def test_the_size_follows_the_options_between_a_lone_head_workers_and_the_autoscaler(world, web):
    limits = {"cpu": "2", "memory": "9Gi", "nvidia.com/gpu": 1}
    web.create("--memory=9Gi", "--gpu=1")
    lone = web.spec
    assert sizes(web) == ([], limits)
    web.deploy("--workers=3")
    assert (sizes(web), "gpu" in json.dumps(world.store.get(RAY_CLUSTER, web.cluster)["spec"]["headGroupSpec"])) == (
        ([(3, 3, 3)], limits),
        False,
    )
    assert web.deploy("--workers=1").stdout.startswith("Version 2 of")
    assert world.store.get(RAY_CLUSTER, web.cluster)["spec"]["workerGroupSpecs"][0]["maxReplicas"] == 1
    web.deploy("--workers=0", "-d")
    assert web.spec == lone
    web.deploy("--max-workers=5", "--gpu=0", "-d")
    web.deploy("--workers=2", "-d")
    assert sizes(web) == ([(2, 2, 5)], {"cpu": "2", "memory": "9Gi"})
    assert web.spec["rayClusterConfig"]["enableInTreeAutoscaling"]


def test_a_config_with_local_paths_is_shipped_however_it_was_saved(web):
    Path("src").mkdir()
    Path("src/app.py").write_text("inner")
    Path("deps.txt").write_text("a==1")
    apps = [
        {"name": "a", "import_path": "app:a", "runtime_env": {"working_dir": "./src", "pip": "deps.txt"}},
        {"name": "b", "import_path": "b:b", "route_prefix": "/b", "runtime_env": {"working_dir": "s3://b/b.zip"}},
    ]
    Path("serve.yaml").write_text(yaml.dump({"applications": apps}), encoding="utf-8-sig", newline="\r\n")
    web.deploy("--config=serve.yaml", "--image=ray:2.61.0")
    assert (web.files, web.app["runtime_env"]["pip"]) == ({"app.py": "inner"}, ["a==1"])
    assert "s3://b/b.zip" in web.spec["serveConfigV2"]
    assert "unchanged" in web.deploy("--config=serve.yaml").stderr
    assert "has 2 applications" in web.deploy("app:app", exits=2).stderr
    Path("serve.yaml").write_text("applications: [{name: a, import_path: 'app:a'}]")
    assert "runtime environment had pip" in web.deploy("--config=serve.yaml", "--dry-run").stderr


def test_the_code_may_move_to_a_remote_place_or_into_the_image(web):
    web.create()
    web.deploy("--working-dir=s3://a/b.zip", "-d")
    assert "The code is what working_dir names" in web.deploy("app:app", "-d").stderr
    assert ("workingDirFrom" in web.spec, "s3://a/b.zip" in web.spec["serveConfigV2"]) == (False, True)
    assert web.deploy("--working-dir=.").stdout.startswith("Version 1 of")
    assert "sent earlier is not part" in web.deploy("--no-working-dir").stderr
    assert "No code is sent" in web.deploy("in_image:app").stderr
    assert (web.files, web.app["import_path"]) == ({}, "in_image:app")


def test_options_go_over_a_template_and_its_own_service_is_the_address(web):
    front = {"metadata": {"name": "front"}, "spec": {"ports": [{"name": "serve", "port": 80, "targetPort": 8000}]}}
    manifest = service(metadata={"labels": {"team": "a"}}, rayClusterConfig=cluster_spec(group(1)), serveService=front)
    Path("../web.yaml").write_text(yaml.dump(manifest))
    options = ["app:app", "-f", "../web.yaml", "--workers=2", "--image=ray:2.60.0"]
    assert web.deploy(*options, "-e", "A=1", "--in-place").stdout.endswith(" at http://front.team:80\n")
    assert "unchanged" in web.deploy(*options).stderr
    assert (web.app["args"], web.variables, sizes(web)[0]) == ({"price": 1}, {"A": "1"}, [(2, 2, 2)])
    assert (web.object["metadata"]["labels"], web.spec["rayClusterConfig"]["authOptions"]) == ({"team": "a"}, {})
    Path("../export.yaml").write_text(yaml.dump(web.object))
    assert "unchanged" in web.deploy("-f", "../export.yaml").stderr
    assert "variables from an earlier deploy" in web.metaray("deploy", "other", "-f", "../export.yaml").stderr


def test_a_manifests_service_keeps_all_that_is_not_named(world, web):
    world.store.create(CONFIG_MAP.new("code", data={"app.py": "theirs"}))
    config = "applications: [{import_path: 'app:app', runtime_env: {working_dir: .}}]  # ours"
    world.apply(service("web", serveConfigV2=config, workingDirFrom=[{"configMap": {"name": "code"}}]))
    before = web.spec
    assert "The code is what workingDirFrom names" in web.deploy("app:app", "-e", "A=1").stderr
    assert (web.files, web.spec) == ({"app.py": "theirs"}, before | {"envFrom": web.spec["envFrom"]})
    assert "annotations" not in web.object["metadata"]
    assert "has no worker group" in web.deploy("--workers=1", exits=2).stderr


def test_values_are_only_in_a_secret_whose_name_says_nothing_of_them(world, web, kubectl):
    printed = [web.create("-e", "TOKEN=open-sesame", "--dry-run").output for _ in range(2)]
    assert (kubectl.calls, "TOKEN: <not shown>" in printed[0]) == ([], True)
    assert len({re.search(r"web-env-\S+", text)[0] for text in printed}) == 2
    printed.append(web.create("-e", "TOKEN=open-sesame").output)
    world.store.refusals["Secret"] = "not for you"
    printed.append(web.deploy("-e", "B=1", exits=1).output)
    assert '"TOKEN": "[hidden:TOKEN]"' in printed[-1]
    shown = json.dumps([printed, kubectl.calls, web.object, [secret["metadata"] for secret in web.secrets("env")]])
    assert ("open-sesame" in shown, "b3Blbi1zZXNhbWU" in shown) == (False, False)


def test_variables_whose_secret_is_gone_are_not_dropped_in_silence(world, web):
    web.create("-e", "A=1")
    world.store.delete(*web.secrets("env"))
    assert "Give them again" in web.deploy("app:app", exits=2).stderr
    assert "with it the variables of earlier calls" in web.deploy("-e", "A=2").stderr
    assert web.variables == {"A": "2"}


def test_a_mistake_is_named_before_anything_is_written(metaray, kubectl):
    Path("list.yaml").write_text("applications: [{name: a}]")
    Path("service.yaml").write_text(yaml.dump(service()))
    Path("shapeless.yaml").write_text(yaml.dump(service(rayClusterConfig={"headGroupSpec": 1})))
    mistakes = {
        "web --image=a": "give the application",
        "web app:app": "--image: a new service needs an image",
        "Web_1 app:app --image=a": "NAME: must be up to 47",
        "rayjob/web app:app": "must be a RayService",
        "web app.py:app --image=a": "such as app:app",
        "web app --image=a": "such as app:app",
        "web serve.yaml --image=a": "write --config serve.yaml",
        "web main:app --image=a": "has no module main",
        "web app:app --config=list.yaml": "not both",
        "web --config=list.yaml --image=a": "has no import_path in applications[0]",
        "web --config=absent.yaml --image=a": "absent.yaml",
        "web --config=service.yaml": "Give it with -f",
        "web -f list.yaml": "must hold one RayService",
        "web -f shapeless.yaml --cpu=1": "spec.rayClusterConfig.headGroupSpec",
        "web app:app --image=a --workers=3 --max-workers=2": "cannot be below --workers",
        "web app:app --image=a --in-place --new-cluster": "cannot be combined",
        "web app:app --image=a --keep-code --working-dir=.": "cannot be combined",
        "web app:app --image=a --keep-code": "a new service has no code to keep",
        "web app:app --image=a -e A=1 --unset-env=A": "is given with --env too",
        "web app:app --image=a --working-dir=app.py": "is not a folder",
    }
    for arguments, complaint in mistakes.items():
        done = metaray("deploy", *arguments.split())
        assert (done.exit_code in (1, 2), complaint in done.stderr) == (True, True), (arguments, done.output)
    assert kubectl.calls == []
