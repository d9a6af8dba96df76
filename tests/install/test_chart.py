import json
import re
import shutil
import subprocess

import pytest
import yaml

from metaray.install import controllers, crds, rights
from metaray.kube import kinds, labels, rbac
from metaray.routes import ROUTES
from metaray.settings import Settings
from tests.install.test_generated import PLAIN
from tools import chart_values, generate

needs_helm = pytest.mark.skipif(not shutil.which("helm"), reason="helm is not on PATH")
LONG = "a-namespace-with-a-name-that-is-much-too-long-for-a-finalizer"
CALLED = ROUTES.keys() - {"/raycluster/finalize", "/rayjob/finalize"}
"""Those two are reached through `release`."""


def webhooks(objects):
    return [
        h["webhook"] for obj in objects if obj["kind"].endswith("Controller") for h in obj["spec"]["hooks"].values()
    ]


def of_kind(objects, kind):
    return [obj for obj in objects if obj["kind"] == kind]


def test_every_route_is_called_through_the_proxy_which_has_the_token():
    assert {hook["url"].removeprefix("http://127.0.0.1:18000") for hook in webhooks(PLAIN.values())} == CALLED
    metacontroller, proxy = PLAIN["Deployment", "metaray-metacontroller"]["spec"]["template"]["spec"]["containers"]
    assert "--kubeconfig=/etc/proxy/kubeconfig" in metacontroller["args"]
    assert {"name": "HOOKS_TOKEN_FILE", "value": "/etc/metaray/caller/token"} in proxy["env"]
    assert PLAIN["ConfigMap", "metaray-proxy"]["data"].keys() == {
        "nginx.conf",
        "run.sh",
        "api.json",
        "apis.json",
        "crds.json",
        "kubeconfig",
    }


@needs_helm
@pytest.mark.parametrize("without", ["proxy.enabled", "metacontroller.install"])
def test_without_the_proxy_metacontroller_sends_the_token_itself(without):
    hooks = webhooks(generate.render(f"--set={without}=false"))
    assert {hook["url"].removeprefix("http://metaray-hooks.metaray.svc:8000") for hook in hooks} == CALLED
    assert all(hook["authorization"]["secretRef"]["name"] == "metaray-caller" for hook in hooks)


def test_the_hooks_may_only_read_and_nobody_has_a_wildcard():
    rules = [*PLAIN["ClusterRole", "metaray-hooks"]["rules"], *rights.PROXY]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list"}
    assert rbac.lacking([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}], rules) == ["list secrets"]
    assert "*" not in json.dumps([obj["rules"] for obj in PLAIN.values() if "rules" in obj])


def test_the_charts_settings_are_the_hooks_defaults():
    written = Settings.model_validate(yaml.safe_load(PLAIN["ConfigMap", "metaray-settings"]["data"]["settings.yaml"]))
    assert written.model_copy(update={"feature_gates": {}}) == Settings()
    assert all(written.gate(name) == Settings().gate(name) for name in written.feature_gates)


def test_no_pod_of_the_chart_gets_service_variables_that_could_pass_for_settings():
    pods = [obj["spec"]["template"]["spec"] for (kind, _), obj in PLAIN.items() if kind == "Deployment"]
    assert [pod["enableServiceLinks"] for pod in pods] == [False, False]


def containers(objects):
    pods = [obj["spec"]["template"]["spec"] for obj in of_kind(objects, "Deployment")]
    return {c["name"]: c for pod in pods for c in (*pod.get("initContainers", []), *pod["containers"])}


@pytest.mark.parametrize("component", ["hooks", "metacontroller"])
def test_replicas_go_to_different_nodes(component):
    (spread,) = PLAIN["Deployment", f"metaray-{component}"]["spec"]["template"]["spec"]["topologySpreadConstraints"]
    selected = spread["labelSelector"]["matchLabels"]
    assert (spread["topologyKey"], selected) == ("kubernetes.io/hostname", {"metaray.io/component": component})


def test_every_published_image_names_its_registry():
    """CRI-O refuses a short name."""
    files = [*generate.ROOT.glob("examples/*.*"), *generate.ROOT.glob("docs/*.md"), generate.ROOT / "README.md"]
    text = "".join(path.read_text() for path in (*files, generate.PLAIN, generate.ROOT / "Dockerfile"))
    images = set(re.findall(r"""(?:image"?[:= ]|IMAGE=) ?"?([a-z][-\w./]*):\w""", text))
    assert {image for image in images if not re.match(r"[^/]+\.\w+/", image)} == {"metaray"}  # yours to build
    assert len(images) >= 6


@needs_helm
def test_each_image_takes_a_digest_and_the_hooks_any_address():
    digest = "sha256:" + "a" * 64
    pinned = ",".join(f"{part}.image.digest={digest}" for part in ("hooks", "metacontroller", "proxy"))
    found = containers(generate.render(f"--set={pinned},hooks.bindAddress=::"))
    unpinned = containers(PLAIN.values())
    assert {name: c["image"] for name, c in found.items()} == {
        name: f"{c['image']}@{digest}" for name, c in unpinned.items()
    }
    assert ("--host=::" in found["hooks"]["args"], "--host=*" in unpinned["hooks"]["args"]) == (True, True)


@needs_helm
def test_the_chart_adds_optional_kinds_only_where_they_are_installed():
    def children(*arguments):
        (found,) = (obj for obj in generate.render(*arguments) if obj["metadata"]["name"] == "metaray-raycluster")
        return {child["resource"] for child in found["spec"]["childResources"]}

    assert children("--api-versions=cert-manager.io/v1/Certificate") - children() == {"certificates"}


@needs_helm
def test_the_chart_can_use_an_existing_metacontroller_and_refuses_a_misspelt_value():
    objects = generate.render("--set=metacontroller.install=false")
    assert not [obj for obj in objects if "metacontroller" in obj["metadata"]["name"]]
    with pytest.raises(ValueError, match="deleteRayJobs"):
        generate.render("--set=settings.deleteRayJobs=true")


@needs_helm
def test_two_installations_for_one_namespace_each_share_no_object():
    def identities(namespace):
        objects = generate.render(f"--set-string=watchNamespace={namespace}", f"--namespace=for-{namespace[:9]}")
        return {(obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]) for obj in objects}

    short, long = identities("123"), identities(LONG)
    assert short.isdisjoint(long)
    assert short.isdisjoint((kind, obj["metadata"].get("namespace"), name) for (kind, name), obj in PLAIN.items())
    for kind in kinds.CHILDREN:
        assert (crds.COMPOSITE.name, None, controllers.name_of(kind, "123")) in short
        assert (crds.COMPOSITE.name, None, controllers.name_of(kind, LONG)) in long
        assert len(f"compositecontroller-{controllers.name_of(kind, LONG)}") <= 63


@needs_helm
def test_for_one_namespace_only_roles_grant_rights_on_what_is_in_namespaces():
    objects = generate.render("--set=watchNamespace=team,settings.useKubernetesProxy=true")
    everywhere = [rule for role in of_kind(objects, "ClusterRole") for rule in role["rules"]]
    assert {resource.partition("/")[0] for rule in everywhere for resource in rule["resources"]} == {
        *(kind.plural for kind in crds.CLUSTER_SCOPED),
        "gateways",
    }
    assert {name for rule in everywhere if "update" in rule["verbs"] for name in rule["resourceNames"]} == {
        "metaray-team"
    }
    assert {(role["metadata"]["namespace"], role["metadata"]["name"]) for role in of_kind(objects, "Role")} == {
        ("team", "metaray-hooks-team"),
        ("team", "metaray-metacontroller-team"),
        ("metaray", "metaray-leader-election"),
    }
    (janitor,) = of_kind(objects, "Janitor")
    (controller,) = (obj for obj in objects if obj["metadata"]["name"] == "metaray-janitor-team")
    assert controller["spec"]["parentResource"]["labelSelector"] == {"matchLabels": {labels.WATCH_NAMESPACE: "team"}}
    assert janitor["metadata"]["labels"][labels.WATCH_NAMESPACE] == "team"
    text = json.dumps(objects)
    assert ("watchNamespace: team" in text, f"--target-label-selector={labels.WATCH_NAMESPACE}=team" in text) == (
        True,
        True,
    )


@needs_helm
@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ("watchNamespace=a\\,b", "watchNamespace"),
        ("watchNamespace=a,proxy.enabled=false", "watchNamespace: needs metacontroller.install and proxy.enabled"),
        ("watchNamespace=a,settings.watchNamespace=b", "settings.watchNamespace: must be empty"),
        ("admissionPolicy.action=Block", "action"),
        ("proxy.image.digest=abc", "digest"),
    ],
)
def test_values_that_cannot_work_are_refused(values, complaint):
    with pytest.raises(ValueError, match=complaint):
        generate.render(f"--set={values}")


@needs_helm
def test_the_policies_warn_or_deny_and_only_where_metaray_serves():
    def bindings(*arguments):
        return [obj["spec"] for obj in of_kind(generate.render(*arguments), "ValidatingAdmissionPolicyBinding")]

    assert [binding["validationActions"] for binding in bindings()] == [["Warn"]] * 6
    binding, *_, cautions = bindings("--set=admissionPolicy.action=Deny,watchNamespace=team")
    assert (cautions["validationActions"], cautions["policyName"]) == (["Warn"], "metaray-cautions-team")
    assert (binding["validationActions"], binding["policyName"]) == (["Deny"], "metaray-rayclusters-team")
    assert binding["matchResources"]["namespaceSelector"]["matchExpressions"][0]["values"] == ["team"]
    assert bindings("--kube-version=1.29.5") == bindings("--set=admissionPolicy.enabled=false") == []


@needs_helm
def test_the_monitoring_objects_are_there_when_asked_for():
    switches = ",".join(
        f"monitoring.{name}.enabled=true" for name in ("podMonitor", "prometheusRule", "grafanaDashboard")
    )
    objects = generate.render(f"--set={switches},monitoring.podMonitor.labels.release=prom", "--namespace=ops")
    (monitor,), (rules,) = of_kind(objects, "PodMonitor"), of_kind(objects, "PrometheusRule")
    (dashboard,) = (obj for obj in objects if "grafana_dashboard" in obj["metadata"]["labels"])
    ports = {
        p["name"]
        for d in of_kind(objects, "Deployment")
        for p in d["spec"]["template"]["spec"]["containers"][0]["ports"]
    }
    assert {endpoint["port"] for endpoint in monitor["spec"]["podMetricsEndpoints"]} < ports
    assert monitor["metadata"]["labels"]["release"] == "prom"
    assert all('installation="ops"' in rule["expr"] for group in rules["spec"]["groups"] for rule in group["rules"])
    assert json.loads(dashboard["data"]["metaray.json"])["panels"]
    assert not of_kind(PLAIN.values(), "PodMonitor")


@needs_helm
def test_the_charts_own_directory_has_the_crds_and_works_with_the_values_of_the_first_release(tmp_path):
    """Flux takes that directory alone, and `helm upgrade --reuse-values` those values alone."""
    chart = shutil.copytree(generate.CHART, tmp_path / "chart", symlinks=True)
    values = yaml.safe_load((chart / "values.yaml").read_text())
    for part in ("hooks", "metacontroller"):
        del values[part]["image"]["digest"]
    (chart / "values.yaml").write_text(
        json.dumps({k: v for k, v in values.items() if k not in chart_values.newer_values()})
    )
    text = subprocess.check_output(["helm", "template", "metaray", chart, "--namespace=metaray"])
    objects = list(filter(None, yaml.load_all(text, yaml.CSafeLoader)))
    assert of_kind(objects, crds.CRD.name) == sorted(
        (d.manifest() for d in crds.RAY), key=lambda crd: crd["metadata"]["name"]
    )
    assert {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects if obj["kind"] != crds.CRD.name} == PLAIN
