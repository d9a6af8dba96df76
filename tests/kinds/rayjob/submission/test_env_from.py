"""`envFrom`."""

import json

import pytest

from metaray.agents.variables import with_variables
from metaray.kube.kinds import CONFIG_MAP, EVENT, JOB, RAY_JOB, SECRET
from tests.manifests import job, template
from tests.world import endings

KEYS = [{"secretRef": {"name": "keys"}}]


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode", "SidecarMode"])
def test_the_submitter_alone_has_the_values_and_as_files(world, mode):
    world.node.runs_helpers = False
    world.apply(SECRET.new("keys"))
    optional = {"name": "absent", "optional": True}
    world.apply(job(envFrom=[*KEYS, {"prefix": "APP_", "configMapRef": optional}], submissionMode=mode))
    pod = (world.head if mode == "SidecarMode" else world.one(JOB)["spec"]["template"])["spec"]
    *others, submitter = pod["containers"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in submitter["volumeMounts"]}
    sources = json.loads(submitter["args"][0])["variables"]
    assert [(source["prefix"], mounted[source["path"]]["projected"]["sources"]) for source in sources] == [
        ("", [{"secret": {"name": "keys"}}]),
        ("APP_", [{"configMap": optional}]),
    ]
    assert ("envFrom" in submitter, "metaray-env" in json.dumps(others)) == (False, False)


def test_a_job_waits_for_its_variables_and_says_so(world):
    run = world.apply(job(envFrom=[{"configMapRef": {"name": "settings"}}]))
    world.run(30)
    assert (run.status["cause"], world.all(JOB)) == ("ContainerConfigError", [])
    assert run.condition("Waiting")["message"] == "ConfigMap settings, which envFrom names, does not exist"
    world.apply(CONFIG_MAP.new("settings", data={}))
    world.run(5)
    assert run.outcome[:2] == ("Running", "RUNNING")


def test_variables_that_never_come_fail_the_job(world):
    run = world.apply(job(envFrom=KEYS))
    world.run(130)
    assert (run.outcome[0], run.status["attempts"][-1]["cause"]) == ("Failed", "SubmissionFailed")
    assert "Secret keys, which envFrom names" in run.status["message"]


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"envFrom": [{}]}, "envFrom[0]"),
        ({"envFrom": [KEYS[0] | {"configMapRef": {"name": "a"}}]}, "exactly one"),
        ({"envFrom": [{"secretRef": {}}]}, "envFrom[0].secretRef.name"),
        ({"envFrom": [*KEYS, {"configMapRef": {"name": "../a"}}]}, "envFrom[1].configMapRef.name"),
        ({"envFrom": [KEYS[0] | {"prefix": "A="}]}, "envFrom[0].prefix"),
        ({"envFrom": KEYS, "submissionMode": "InteractiveMode"}, "needs metaray's submitter"),
        ({"envFrom": KEYS, "submitterPodTemplate": template(command=["mine"])}, "needs metaray's submitter"),
        ({"envFrom": KEYS, "runtimeEnvYAML": "env_vars: [A]"}, "env_vars must be a mapping"),
    ],
)
def test_a_mistake_names_its_field(world, fields, complaint):
    assert complaint in world.apply(job(**fields)).condition("SpecValid")["message"]


def test_a_value_in_the_drivers_last_words_stays_out_of_the_status_and_the_events(world):
    world.apply(SECRET.new("keys"))
    run = world.apply(job(envFrom=KEYS))
    run.ray.jobs[run.status["jobId"]] |= with_variables({}, {"TOKEN": "hf_0123456789"})
    endings.exits(run, 1, endings.traceback("ValueError: hf_0123456789"))
    assert run.status["attempts"][-1]["message"].endswith("ValueError: [hidden:TOKEN]")
    assert "hf_0123456789" not in json.dumps([world.all(RAY_JOB), world.all(EVENT)])
