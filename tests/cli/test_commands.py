"""The commands that read a cluster, and `manifests` and `serve`."""

import json
import shlex
from importlib.metadata import version

import pytest
import yaml
from click.testing import CliRunner

from metaray.cli.main import main
from metaray.install import crds
from metaray.kube import labels
from metaray.kube.kinds import NETWORK_POLICY, POD, RAY_CLUSTER, SECRET, SERVICE
from metaray.run.input_secrets import owned_by
from tests.manifests import cluster, cronjob, group, job, service
from tools import generate

READYZ = "/api/v1/namespaces/metaray/services/http:metaray-hooks:8000/proxy/readyz"
HOOKS_POLICY = "/apis/networking.k8s.io/v1/namespaces/metaray/networkpolicies/metaray-hooks"
KUBERAY = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "operator", "namespace": "ray-system"},
    "spec": {
        "selector": {"matchLabels": {"app": "it"}},
        "template": {"spec": {"containers": [{"image": "kuberay/operator:v1.7.0"}]}},
    },
}


@pytest.fixture
def installed(api):
    api.extra += [
        *yaml.load_all(generate.PLAIN.read_text(), yaml.CSafeLoader),
        *(json.loads(json.dumps(d.manifest())) for d in (*crds.RAY, crds.JANITOR)),
    ]
    api.special |= {READYZ: (200, {"version": version("metaray")}), "/version": (200, {})}
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in api.extra}


def as_kuberay_left_them(world):
    for obj in list(world.store.objects.values()):
        world.store.edit(obj, lambda copy: copy["metadata"].get("labels", {}).pop(labels.CONTROLLER_UID, None))
        if obj["kind"] == "RayJob":
            world.store.edit(
                obj, lambda copy: copy["metadata"].update(finalizers=["example.com/a", "ray.io/rayjob-finalizer"])
            )


def commands_of(result):
    steps = json.loads(result.stdout)["steps"]
    return [
        [word for word in shlex.split(line)[1:] if not word.startswith(("--kubeconfig=", "--context="))]
        for step in steps
        for line in step["commands"]
    ]


@pytest.mark.parametrize(
    ("manifest", "verdict"),
    [
        (cluster(group()), "Every pod is ready, and it waits for nothing."),
        (cluster(suspend=True), "The cluster is suspended; set spec.suspend to false to go on."),
        (
            job(clusterSelector={labels.CLUSTER: "gone"}),
            "RayCluster gone does not exist; create it, or correct the name.",
        ),
        (
            cluster(metadata={"annotations": {labels.SPEC: "workerGroupSpecs: [{groupName: smal}]"}}),
            "Every pod is ready, and it waits for nothing. Ignored: metadata.annotations.metaray.io/spec: "
            "workerGroupSpecs[0] has no effect, since no group is named smal.",
        ),
        (
            job(backoffLimit=-1),
            "Its spec is invalid: spec.backoffLimit: cannot be negative; correct that field, and create the job again.",
        ),
        (
            service(serveConfigV2="a: b"),
            "Version 1 has failed, and no version serves. "
            "spec.serveConfigV2: must have a list named applications; correct the Serve config.",
        ),
        (cronjob(), "The next job starts at 2030-01-01T00:10:00Z."),
    ],
)
def test_why_has_a_sentence_for_every_kind(world, metaray, manifest, verdict):
    world.apply(manifest)
    result = metaray("why", manifest["kind"], manifest["metadata"]["name"], "-o", "json")
    assert json.loads(result.stdout)["verdict"] == verdict


def test_why_takes_nothing_for_absent_that_it_may_not_list(world, api, metaray):
    world.apply(job())
    for path in ("/api/v1/namespaces/team/pods", "/apis/ray.io/v1/namespaces/team/rayjobs"):
        api.special[path] = 403, {}
        done = metaray("why", "rayjob/job")
        assert (done.exit_code, done.stderr) == (0, "Warning: you may not list pods, so they are left out\n")


def test_why_fails_as_kubectl_does(metaray):
    assert (metaray("why", "raycluster/none").exit_code, metaray("why", "pod/none").exit_code) == (1, 2)


def test_doctor_passes_a_sound_installation(world, installed, metaray):
    world.apply(job())
    result = metaray("doctor")
    assert (result.exit_code, "FAIL" in result.stdout, "\x1b" in result.stdout) == (0, False, False)


def test_doctor_finds_a_metacontroller_that_does_not_start_or_never_reaches_the_hooks(api, installed, metaray):
    deployment, janitor = installed["Deployment", "metaray-metacontroller"], installed["Janitor", "metaray"]
    janitor["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    api.special["/apis/metaray.io/v1/janitors/metaray"] = 200, janitor
    deployment["status"] = {"replicas": 1}
    assert "deployment/metaray-metacontroller has no ready pod" in metaray("doctor").stdout
    deployment["status"]["readyReplicas"] = 1
    assert "has never reached the hooks" in metaray("doctor").stdout
    janitor["status"] = {"observedGeneration": 1}
    assert metaray("doctor").exit_code == 0


def test_doctor_leaves_the_rate_limits_of_a_metacontroller_that_runs_none_of_ours(api, installed, metaray):
    theirs = json.loads(json.dumps(KUBERAY).replace("kuberay/operator", "metacontroller/metacontroller"))
    (container,) = theirs["spec"]["template"]["spec"]["containers"]
    container["args"] = ["--target-label-selector=app.kubernetes.io/part-of!=metaray"]
    api.extra.append(theirs)
    assert metaray("doctor").exit_code == 0


def pod_of_the_hooks(installed, name):
    template = installed["Deployment", "metaray-hooks"]["spec"]["template"]
    pod = POD.new(name, spec=template["spec"])
    pod["metadata"] |= {"namespace": "metaray", "uid": name, "labels": dict(template["metadata"]["labels"])}
    return pod | {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def test_doctor_goes_by_the_pods_where_a_network_policy_keeps_it_from_the_hooks(api, installed, metaray):
    api.special[READYZ] = 503, b"i/o timeout"
    pod = pod_of_the_hooks(installed, "new")
    api.extra.append(pod)
    assert "cannot be reached" in metaray("doctor").stdout
    api.special[HOOKS_POLICY] = 200, NETWORK_POLICY.new("metaray-hooks")
    assert metaray("doctor").exit_code == 0
    pod["status"]["conditions"][0]["status"] = "False"
    assert "cannot be reached" in metaray("doctor").stdout


def test_doctor_sees_a_stuck_upgrade_behind_a_network_policy(api, installed, metaray):
    api.special |= {READYZ: (503, b"i/o timeout"), HOOKS_POLICY: (200, NETWORK_POLICY.new("metaray-hooks"))}
    installed["Deployment", "metaray-hooks"]["status"] = {"readyReplicas": 1}
    old, new = pod_of_the_hooks(installed, "old"), pod_of_the_hooks(installed, "new")
    old["metadata"]["labels"]["app.kubernetes.io/version"] = "0.1.0"
    new["status"] = {"phase": "Pending"}
    api.extra += [old, new]
    result = metaray("doctor")
    assert result.exit_code == 1
    assert "The hooks are release 0.1.0" in result.stdout


def test_every_line_of_a_migration_names_the_context_that_it_was_worked_out_for(world, installed, metaray):
    world.apply(job())
    lines = [line for line in metaray("migrate", "--back").stdout.splitlines() if line.startswith("kubectl")]
    assert {"--context=test" in shlex.split(line) for line in lines} == {True}


def test_the_code_that_deploy_has_sent_is_no_unclaimed_child(world, api, installed, metaray):
    world.apply(service())
    (shop,) = (obj for obj in world.store.objects.values() if obj["kind"] == "RayService")
    code = owned_by(shop, SECRET.new("shop-code"))
    code["metadata"]["namespace"] = shop["metadata"]["namespace"]
    api.extra.append(code)
    assert (metaray("doctor").exit_code, "shop-code" in metaray("migrate").stdout) == (0, False)


def test_doctor_finds_each_fault(world, api, installed, metaray):
    world.apply(job())
    as_kuberay_left_them(world)
    spec = installed["CustomResourceDefinition", "rayclusters.ray.io"]["spec"]["versions"][0]["schema"][
        "openAPIV3Schema"
    ]["properties"]["spec"]
    del spec["properties"]["workerGroupSpecs"]["items"]["properties"]["numOfHosts"]["default"]
    installed["ClusterRole", "metaray-hooks"]["rules"].pop(0)
    second = json.loads(json.dumps(KUBERAY).replace("kuberay/operator", "metacontroller/metacontroller"))
    api.extra += [KUBERAY, second]
    api.special[READYZ] = 503, b"no endpoints"
    result = metaray("doctor")
    assert result.exit_code == 1
    for finding in (
        "lacks the default of spec.workerGroupSpecs.numOfHosts",
        "KubeRay is still running as deployment/operator in ray-system",
        "Several Metacontrollers run",
        "deployment/operator has default or low rate limits",
        "cannot be reached",
        "metaray-hooks may not get configmaps",
        "RayJob/job in team has unclaimed children",
    ):
        assert finding in result.stdout


def test_migrate_stops_kuberay_labels_its_children_and_removes_only_its_finalizers(world, api, metaray):
    run = world.apply(job())
    world.store.create(SERVICE.new("users-own", {labels.CLUSTER: run.status["rayClusterName"]}, spec={}))
    as_kuberay_left_them(world)
    api.extra.append(KUBERAY)
    stop, wait, *marks, patch = commands_of(metaray("migrate", "-o", "json"))
    assert (stop, wait[0]) == (["scale", "-n", "ray-system", "deployment/operator", "--replicas=0"], "wait")
    of_cluster, of_job = (f"controller-uid={obj['metadata']['uid']}" for obj in (world.one(RAY_CLUSTER), run.object))
    assert [(command[3], command[-1]) for command in marks] == [
        *((kind, of_cluster) for kind in ("pods", "services", "secrets")),
        *((kind, of_job) for kind in ("rayclusters.ray.io", "jobs.batch", "services")),
    ]
    assert "users-own" not in str(marks)
    assert json.loads(patch[-1])[1:] == [{"op": "remove", "path": "/metadata/finalizers/1"}]


def test_migrate_has_nothing_to_do_afterwards_and_back_writes_down_the_default_token(world, installed, metaray):
    world.apply(job())
    assert commands_of(metaray("migrate", "-o", "json")) == []
    script = metaray("migrate", "--back").stdout
    assert script.index("deployment/metaray-metacontroller --replicas=0") < script.index(
        '"value": "ray.io/rayjob-finalizer"'
    )
    assert (script.count('{"mode": "token"}'), script.count("controller-uid-")) == (2, 6)


def test_migrate_back_keeps_kuberay_from_recreating_a_cluster_that_was_edited_meanwhile(world, installed, metaray):
    for name in ("theirs", "ours"):
        world.apply(cluster(group(), name=name, upgradeStrategy={"type": "Recreate"}))
    head = next(pod for pod in world.all(POD) if pod["metadata"]["name"].startswith("theirs-head"))
    world.store.edit(head, lambda pod: pod["metadata"]["annotations"].update({"ray.io/kuberay-version": "1.8.0"}))
    marks = [
        command[-3:] for command in commands_of(metaray("migrate", "--back", "-o", "json")) if "annotate" in command
    ]
    assert marks == [[head["metadata"]["name"], "--overwrite", "ray.io/kuberay-version=outdated"]]


def test_a_cluster_that_cannot_be_reached_is_one_error(tmp_path):
    result = CliRunner().invoke(main, ["doctor", "--kubeconfig", str(tmp_path / "none")])
    assert (result.exit_code, result.stderr.startswith("Error: cannot load")) == (1, True)


def test_manifests_point_every_hook_at_the_url():
    arguments = [
        "manifests",
        "--only=controllers",
        "--url=https://hooks.example.com/ray/",
        "--with=cert-manager.io",
        "--token-secret=a/b",
    ]
    first = next(yaml.safe_load_all(CliRunner().invoke(main, arguments).stdout))["spec"]
    assert first["hooks"]["sync"]["webhook"]["url"] == "https://hooks.example.com/ray/raycluster/sync"
    assert "certificates" in str(first["childResources"])
    assert CliRunner().invoke(main, ["manifests", "--url=hooks:8000"]).exit_code == 2


@pytest.mark.parametrize(
    ("arguments", "env", "complaint"),
    [
        (["--host=0.0.0.0"], {}, "--token-file is required"),
        ([], {"ENABLE_LOGIN_SHELL": "maybe"}, "ENABLE_LOGIN_SHELL: must be a valid boolean"),
        (["--feature-gates=Typo=true"], {}, "--feature-gates: Typo is not a feature gate"),
    ],
)
def test_serve_refuses_to_start_unsafe_or_misconfigured(api, arguments, env, complaint):
    result = CliRunner().invoke(main, ["serve", "--kubeconfig", api.kubeconfig, *arguments], env=env)
    assert (result.exit_code != 0, complaint in result.stderr) == (True, True)


def patches_of(result):
    commands = [command for command in commands_of(result) if command[0] == "patch" and "/spec/" in command[-1]]
    return {command[3]: {op["path"]: op["value"] for op in json.loads(command[-1])} for command in commands}


def test_migrate_keeps_a_cluster_without_a_token_as_it_is(world, metaray):
    world.apply(cluster(name="with-token"))
    world.loop.settings = world.loop.settings.model_copy(update={"default_auth_mode": "disabled"})
    world.apply(job())
    as_kuberay_left_them(world)
    assert patches_of(metaray("migrate", "-o", "json")) == {
        "rayclusters.ray.io": {"/spec/authOptions": {"mode": "disabled"}},
        "rayjobs.ray.io": {"/spec/rayClusterSpec/authOptions": {"mode": "disabled"}},
    }
    assert "with-token --type=json" not in metaray("migrate").stdout


@pytest.mark.parametrize(("release", "is_nested"), [("v1.7.0", False), ("v1.8.0", True)])
def test_migrate_back_writes_a_cron_jobs_template_as_that_kuberay_reads_it(world, api, metaray, release, is_nested):
    flat = cronjob()["spec"]["jobTemplate"]
    world.apply(cronjob(jobTemplate=flat if is_nested else {"spec": flat}))
    api.extra.append(json.loads(json.dumps(KUBERAY).replace("v1.7.0", release)))
    template = patches_of(metaray("migrate", "--back", "-o", "json"))["raycronjobs.ray.io"]["/spec/jobTemplate"]
    assert (template["spec"] if is_nested else template)["entrypoint"] == flat["entrypoint"]


def test_why_tells_of_a_services_old_cluster_that_is_still_there(world, metaray):
    shop = world.apply(service())
    world.run(5)
    old = shop.status["activeServiceStatus"]["rayClusterName"]
    world.node.ray(old).requests = 2
    shop.patch(rayClusterConfig={"headGroupSpec": {"rayStartParams": {"num-cpus": "3"}}})
    world.run(10)
    verdict = json.loads(metaray("why", "rayservice/shop", "-o", "json").stdout)["verdict"]
    assert verdict.startswith(f"It serves shop. RayCluster {old} stays to finish 2 requests")
