"""The CRDs, the controllers and the chart."""

import ast
import csv
import json
import re

import pytest
import yaml

from metaray.api.default_status import NEW_JOB, NO_GENERATION_OBSERVED
from metaray.install import controllers, crds
from metaray.kube import kinds
from metaray.kube.schema import breaches, dotted
from tests.manifests import ROOT, SHARED, cluster, group, job, needs_corpus, template
from tools import generate

DEFINITIONS = {definition.kind.name: definition for definition in crds.RAY}
PLAIN = {
    (obj["kind"], obj["metadata"]["name"]): obj for obj in yaml.load_all(generate.PLAIN.read_text(), yaml.CSafeLoader)
}


def test_the_generated_files_are_up_to_date():
    assert [name for name, content in generate.generated().items() if (ROOT / name).read_text() != content] == []
    assert generate.PLAIN.read_text().startswith(generate.plain_header())


@pytest.mark.parametrize("definition", crds.RAY, ids=lambda definition: definition.name)
def test_a_crd_fits_in_the_annotation_of_kubectl_apply(definition):
    assert len(json.dumps(definition.manifest(), separators=(",", ":"))) < 250_000


@needs_corpus
def test_every_field_of_kuberay_is_there_described_and_no_stricter():
    tables = [(SHARED / "corpus" / name).read_text() for name in ("kuberay-fields.tsv", "kuberay-1.8/fields.tsv")]
    listed = (
        row for text in tables for row in csv.DictReader(text.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    )
    rows = {(row["kind"], row["path"]): row for row in listed}.values()
    for row in rows:
        schema = DEFINITIONS[row["kind"]].schema
        for step in row["path"].replace("[]", "").split("."):
            holder = schema.get("items", schema)
            schema = holder["additionalProperties"] if step == "*" else holder["properties"][step]
        type_name = ":".join(filter(None, [schema.get("type", "int-or-string"), schema.get("format")]))
        default = json.dumps(schema["default"]) if "default" in schema else ""
        default = default if row["default"].startswith('"') else default.strip('"')  # one table quotes text
        theirs = [value for value in schema.get("enum", []) if value != "RollingUpdate"]
        if (row["kind"], step) == ("RayCluster", "rayStartParams"):  # it replaces the null of Kueue's webhook
            row["default"] = "{}"
        if row["path"] == "status" and row["kind"] != "RayCronJob":  # so that a new object does not read as ready
            row["default"] = json.dumps(NEW_JOB if row["kind"] == "RayJob" else NO_GENERATION_OBSERVED)
        assert (type_name, default, ",".join(theirs)) == (row["type"], row["default"], row["enum"]), row
        assert schema["description"], row
        assert row["required"] or step not in holder.get("required", []), row
    assert len(rows) > 200


@needs_corpus
def test_the_controllers_fit_metacontrollers_own_schemas():
    theirs = yaml.safe_load_all((SHARED / "corpus/metacontroller-crds.yaml").read_text())
    schemas = {
        crd["spec"]["names"]["kind"]: crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for crd in theirs if crd
    }
    deployed = [obj for (kind, _), obj in PLAIN.items() if kind.endswith("Controller")]
    for controller in (*controllers.controllers("http://hooks", kinds.BY_KEY.values()), *deployed):
        assert list(breaches(controller["spec"], schemas[controller["kind"]]["properties"]["spec"], strict=True)) == []


def ways_to_write(source):
    """The lines that name a verb other than GET, or a call that takes any verb, on whatever object."""
    verbs = "post|put|patch|delete"
    names = re.compile(rf"{verbs}|METH_({verbs.upper()})|urlopen|ws_connect|call_api|\w+V\d\w*Api|CustomObjectsApi")
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=ast.Name(id="app"), attr="post"):
                pass  # declares a route of ours
            case ast.Attribute(attr=name) | ast.alias(name=name) if names.fullmatch(name):
                yield node.lineno
            case ast.Call(func=ast.Attribute(attr="request" | "_request") | ast.Name(id="request")):
                yield node.lineno
            case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(str(name)), *_]) if names.fullmatch(name):
                yield node.lineno
            case ast.Constant(str(text)) if re.fullmatch(verbs.upper(), text):
                yield node.lineno


@pytest.mark.parametrize(
    "source",
    [
        "self._session.post(url)",
        "send = session.delete",
        "session.request(verb, url)",
        "getattr(session, 'put')(url)",
        "fetch('PATCH', url)",
        "from httpx import post",
        "urllib.request.urlopen(url, body)",
        "client.CoreV1Api()",
    ],
)
def test_a_way_to_write_is_found(source):
    assert list(ways_to_write(source)) == [1]


def test_the_source_sends_nothing_but_get_and_decisions_read_no_clock():
    """`tests/clients/test_only_get.py` watches what the readers really send."""
    for path in (ROOT / "hooks/metaray").rglob("*.py"):
        package, source = path.relative_to(ROOT / "hooks/metaray").parts[0], path.read_text()
        if package != "agents" and path != ROOT / "hooks/metaray/access/relay.py":  # it passes on a user's requests
            assert list(ways_to_write(source)) == [], path
    for package in ("reconcile", "kinds"):
        paths = list((ROOT / "hooks/metaray" / package).rglob("*.py"))
        assert paths, package
        assert [path for path in paths if re.search(r"datetime\.(now|utcnow|today)\(", path.read_text())] == []


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (job(runtimeEnv="e30="), "spec.runtimeEnv"),
        (job(submitterPodTemplate=template(imagePullPolcy="Never")), "containers[0].imagePullPolcy"),
        (cluster(group(replica=2)), "spec.workerGroupSpecs[0].replica"),
    ],
)
def test_v1alpha1_refuses_a_field_that_v1_would_drop(manifest, field):
    alpha = DEFINITIONS[manifest["kind"]].manifest()["spec"]["versions"][1]["schema"]["openAPIV3Schema"]
    ((path, complaint),) = breaches(manifest, alpha, strict=True)
    assert (dotted(path).endswith(field), complaint) == (True, "is not a known field")


def test_no_tool_prunes_a_crd():
    definitions = [d.manifest() for d in (*crds.RAY, crds.JANITOR)] + crds.of_metacontroller()
    for annotations in (definition["metadata"]["annotations"] for definition in definitions):
        assert annotations["helm.sh/resource-policy"] == "keep"
        assert annotations["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false"
        assert annotations["kustomize.toolkit.fluxcd.io/prune"] == "disabled"
