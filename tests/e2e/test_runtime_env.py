"""`envFrom`, and the files that a manifest's runtime environment names, on real Ray."""

import base64
import json

import pytest

from metaray.kube.kinds import CONFIG_MAP, EVENT, JOB, POD, RAY_JOB, SECRET
from tests.e2e.wheels import wheel
from tests.manifests import RAY_RELEASE, cluster, cluster_spec, job

SHARED = {"clusterSelector": {"ray.io/cluster": "demo"}}
TOKEN = "hf_0123456789abcdef"
KEYS = [{"secretRef": {"name": "keys"}}]
VALUES = {"TEXT": "pa$HOME ${HOME} ${UNSET} $(A) $$ é\n", "EMPTY": "", "A": "007"}
CHECK = f"""
import os, ray
expected = {VALUES | {"APP_MODE": "fast", "OWN": "own"}!r}
def read(): return {{name: os.environ[name] for name in expected}}
assert read() == expected, read()
assert ray.get(ray.remote(read).remote()) == expected
"""


def test_the_driver_and_its_tasks_get_the_values_as_text_in_every_mode(kube):
    kube.create(cluster())
    kube.create(SECRET.new("keys", stringData=VALUES))
    kube.create(CONFIG_MAP.new("settings", data={"MODE": "fast"}))
    kube.create(CONFIG_MAP.new("code", data={"check.py": CHECK}))
    more = [{"prefix": "APP_", "configMapRef": {"name": "settings"}}, {"secretRef": {"name": "no", "optional": True}}]
    fields = {
        "entrypoint": "python check.py",
        "workingDirFrom": [{"configMap": {"name": "code"}}],
        "envFrom": KEYS + more,
        "runtimeEnvYAML": "env_vars: {A: old, OWN: own}",
    }
    kube.create(job("usual", **SHARED, **fields))
    kube.create(job("http", submissionMode="HTTPMode", **SHARED, **fields))
    kube.create(job("sidecar", submissionMode="SidecarMode", rayClusterSpec=cluster_spec(), **fields))
    for name in ("usual", "http", "sidecar"):
        status = kube.finished(name)
        assert status["jobStatus"] == "SUCCEEDED", status


def test_no_object_and_no_log_has_a_value_that_rays_errors_repeat(kube):
    kube.create(cluster())
    kube.create(SECRET.new("keys", stringData={"TOKEN": TOKEN}))
    unbuildable = json.dumps({"pip": ["--no-index", "/absent/${TOKEN}.whl"]})
    kube.create(job("unbuildable", envFrom=KEYS, runtimeEnvYAML=unbuildable, **SHARED))
    kube.create(job("unstartable", envFrom=KEYS, runtimeEnvYAML="{pip: [a], conda: b}", **SHARED))
    kube.create(job("crashing", envFrom=KEYS, entrypoint="python -c \"int('$TOKEN')\"", **SHARED))
    conflict = """python -c 'import ray; ray.init(runtime_env={"env_vars": {"TOKEN": "own"}})'"""
    kube.create(job("conflict", envFrom=KEYS, entrypoint=conflict, **SHARED))
    assert kube.finished("conflict")["jobStatus"] == "FAILED"
    output = kube.kubectl("logs", "job/conflict")
    assert ("Failed to merge" in output, TOKEN in output) == (True, False)
    assert kube.finished("unstartable")["jobStatus"] == "FAILED"
    causes = {"unbuildable": "RuntimeEnvFailed", "crashing": "AppError"}
    assert {name: kube.finished(name)["attempts"][-1]["cause"] for name in causes} == causes
    assert "/absent/[hidden:TOKEN].whl" in kube.kubectl("logs", "job/unbuildable")
    assert TOKEN not in kube.kubectl("logs", "job/unbuildable") + kube.kubectl("logs", "job/unstartable")
    assert TOKEN in kube.kubectl("logs", "job/crashing")  # what the driver prints is the user's
    for kind in (POD, JOB, RAY_JOB, EVENT):
        assert TOKEN not in json.dumps(kube.list(kind)), kind.name


@pytest.mark.skipif(RAY_RELEASE <= (2, 9), reason="pip is not told where the working directory is")
def test_edited_requirements_and_modules_reach_a_cluster_that_has_cached_the_earlier_ones(kube):
    kube.create(cluster())
    environment = {"pip": "requirements.txt", "py_modules": ["module-1.0-py3-none-any.whl"]}
    for name in ("first", "second"):
        files = dict(wheel(package, f"BUILD = {name!r}") for package in ("required", "module"))
        files["requirements.txt"] = b"-r base.txt"
        files["base.txt"] = b"--no-index\n${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/required-1.0-py3-none-any.whl"
        kube.create(CONFIG_MAP.new(name, binaryData={key: base64.b64encode(files[key]).decode() for key in files}))
        fields = {"workingDirFrom": [{"configMap": {"name": name}}], "runtimeEnvYAML": json.dumps(environment)}
        entrypoint = "python -c 'import required, module; print(required.BUILD, module.BUILD)'"
        kube.create(job(name, entrypoint=entrypoint, **fields, **SHARED))
        status = kube.finished(name)
        assert f"{name} {name}\n" in kube.kubectl("logs", f"job/{name}"), status
