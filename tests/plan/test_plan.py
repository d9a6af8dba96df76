import json

import pytest
import yaml
from click.testing import CliRunner

from metaray.cli.main import main
from metaray.plan.planning import InvalidManifests, Plan
from metaray.settings import Settings
from tests.manifests import ROOT, SAMPLES, cluster, cluster_spec, group, head, job, needs_corpus, resource, template

EXAMPLE = (ROOT / "examples/rayjob.yaml").read_text()
AS_JSON = json.dumps(yaml.safe_load(EXAMPLE), indent="\t")
OTHER = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n"


def plan(content, *arguments):
    return CliRunner().invoke(main, ["plan", "-", *arguments], input=content)


def kinds_in(result):
    assert result.exit_code == 0, result.output
    return [line.partition("/")[0] for line in result.stdout.split()]


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_gets_its_pods_or_its_submitter(path):
    assert ("job" if "clusterSelector" in path.read_text() else "pod") in kinds_in(plan(path.read_text(), "-o", "name"))


@needs_corpus
@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_every_sample_is_accepted(path):
    expected = {"job"} if "clusterSelector" in path.read_text() else {"pod", "service"}
    assert expected <= set(kinds_in(plan(path.read_text(), "-o", "name")))


def test_a_plan_goes_down_to_the_pods_and_the_submitter_and_shows_no_token():
    children = list(yaml.safe_load_all(plan(EXAMPLE).stdout))
    assert [child["kind"] for child in children] == ["RayCluster", "Service", "Secret", "Pod", "Pod", "Service", "Job"]
    assert children[2]["stringData"] == {"auth_token": "<generated for each cluster>"}
    assert json.loads(plan(EXAMPLE, "-o", "json").stdout)["items"] == children


def test_a_service_and_a_cron_job_are_followed_to_their_last_child():
    service = plan((ROOT / "examples/rayservice.yaml").read_text(), "-o", "name")
    assert {"service/greeter-head-svc", "service/greeter-serve-svc"} <= set(service.stdout.split())
    assert {"rayjob", "job"} <= set(kinds_in(plan((ROOT / "examples/raycronjob.yaml").read_text(), "-o", "name")))


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + EXAMPLE.replace("\n", "\r\n").encode(),
        EXAMPLE.encode("utf-16"),
        f"---\n{OTHER}---\n\ufeff{EXAMPLE}---\n# the end\n",
        AS_JSON,
        json.dumps(yaml.safe_load(OTHER)) + "\n" + AS_JSON,
        f'{{"kind": "List", "items": [{AS_JSON}]}}',
        EXAMPLE.replace("  name: hello\n", "  name: hello\n  uid: old\n  creationTimestamp: null\n")
        + "status: {old: 1}",
    ],
    ids=["BOM and CRLF", "UTF-16", "joined files", "tabs", "a JSON stream", "a List", "an export"],
)
def test_a_file_as_people_save_it_gives_the_same_plan(saved):
    assert plan(saved).stdout == plan(EXAMPLE).stdout != ""


def test_text_in_json_keeps_every_character():
    entrypoint = "echo \U0001f600 \t \u2028 \x85 /"
    request = json.loads(plan(json.dumps(job(entrypoint=entrypoint)), "--request").stdout)
    assert request["parent"]["spec"]["entrypoint"] == entrypoint


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (
            "replicas: 1",
            "replcas: 1",
            ":30: RayJob/hello: spec.rayClusterSpec.workerGroupSpecs[0].replcas: is not a known field",
        ),
        (
            'num-cpus: "0"',
            "num-cpus: 0",
            ":19: RayJob/hello: spec.rayClusterSpec.headGroupSpec.rayStartParams.num-cpus: must be of type string",
        ),
        ("{cpu: 1, memory: 2Gi}", "{cpu: 0.5}", 'requests.cpu: must be a whole number or text; write "0.5" in quotes'),
        (
            "shutdownAfterJobFinishes: true",
            "shutdownAfterJobFinishes: false",
            ":14: RayJob/hello: spec.ttlSecondsAfterFinished: needs",
        ),
        ("kind: RayJob", "kind: Rayjob", ":3: Rayjob/hello: kind: must be one of RayCluster"),
        ("  name: hello", "\tname: hello", "standard input:5: "),
    ],
)
def test_a_mistake_is_named_by_field_and_line(old, new, complaint):
    result = plan(EXAMPLE.replace(old, new))
    assert (result.exit_code, result.stdout) == (1, "")
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("content", "complaint"),
    [("", "holds no RayCluster"), (b"a: \xe9", ":1: is not UTF-8"), ("text", "is not a Kubernetes object")],
)
def test_what_is_no_manifest_is_refused_in_a_sentence(content, complaint):
    result = plan(content)
    assert (result.exit_code, complaint in result.stderr) == (1, True)


def test_a_generated_name_and_a_selected_cluster_are_assumed():
    manifest = job(clusterSelector={"ray.io/cluster": "elsewhere"}) | {"metadata": {"generateName": "run-"}}
    assert plan(json.dumps(manifest), "-o", "name").stdout == "job/run-xxxxx\n"


def test_the_namespace_may_come_before_the_command():
    result = CliRunner().invoke(main, ["-n", "mine", "plan", "-", "--request"], input=json.dumps(cluster()))
    assert json.loads(result.stdout)["parent"]["metadata"]["namespace"] == "mine"


def test_the_example_request_is_what_plan_prints():
    assert plan(EXAMPLE, "--request").stdout == (ROOT / "examples/rayjob-request.json").read_text()


@pytest.mark.parametrize(
    "owner", [lambda spec: resource("RayCluster", "big", spec), lambda spec: job(rayClusterSpec=spec)]
)
def test_a_child_that_is_too_large_is_named(owner):
    pod = template(env=[{"name": f"PART_{n}", "value": "x" * 30_000} for n in range(9)])
    result = plan(json.dumps(owner(cluster_spec(headGroupSpec=head(template=pod)))))
    assert (result.exit_code, "over the limit of 256 KiB for a child" in result.stderr) == (1, True)


def test_a_field_without_effect_is_a_warning():
    refs = [{"valueFrom": {"nodeRef": {"fieldPath": "metadata.labels['zone']"}}}]
    result = plan(json.dumps(cluster(group(labelRefs=refs))), "-o", "name")
    assert ("pod" in kinds_in(result), "workerGroupSpecs[0].labelRefs: has no effect" in result.stderr) == (True, True)


MOUNTED = template(
    {"volumes": [{"name": "code", "emptyDir": {}}]}, volumeMounts=[{"name": "code", "mountPath": "/app"}]
)


@pytest.mark.parametrize(
    ("working_dir", "fields", "warning"),
    [
        ("./src", {}, "which the submitter has only if it is in its image"),
        ("/app/src", {"rayClusterSpec": cluster_spec(headGroupSpec={"template": MOUNTED})}, "the submitter lacks"),
        ("/app", {"submissionMode": "HTTPMode"}, "nothing is uploaded in HTTPMode"),
        ("/app", {"submitterPodTemplate": MOUNTED}, None),
        ("s3://bucket/code.zip", {}, None),
    ],
)
def test_a_local_working_dir_that_the_submitter_may_lack_gets_a_warning(working_dir, fields, warning):
    manifest = job(runtimeEnvYAML=f"working_dir: {working_dir}", **fields)
    result = CliRunner().invoke(main, ["plan", "-"], input=json.dumps(manifest))
    assert result.exit_code == 0
    assert (
        f"spec.runtimeEnvYAML: working_dir {working_dir}" in result.stderr and warning in result.stderr
        if warning
        else not result.stderr
    )


def test_from_python_the_children_and_the_findings_are_values(tmp_path):
    path = tmp_path / "job.yaml"
    path.write_text(EXAMPLE)
    assert Plan([path], "default", Settings()).children() == list(yaml.safe_load_all(plan(EXAMPLE).stdout))
    path.write_text(EXAMPLE.replace("replicas: 1", "replcas: 1"))
    with pytest.raises(InvalidManifests) as caught:
        Plan([path], "default", Settings())
    (finding,) = caught.value.findings
    assert (finding.manifest.title, finding.line, finding.problem.path[-1]) == ("RayJob/hello", 30, "replcas")
