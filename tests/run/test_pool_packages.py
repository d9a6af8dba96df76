"""What a run says of its packages and those of its pool."""

from pathlib import Path

import pytest

from tests.manifests import pool
from tests.run.test_inputs import existing  # noqa: F401
from tests.run.test_run import folder, run  # noqa: F401

DIFFER = "The job's packages differ from those of RayClusterPool small, so it gets only its own, and installs them"


def said(runtime_env, name="small"):
    return " ".join(run(f"--pool={name}", f"--runtime-env={runtime_env}", "--", "true").stderr.split())


@pytest.fixture(autouse=True)
def small(existing):  # noqa: F811
    existing["rayclusterpools.metaray.io/small"] = pool(runtimeEnvYAML="pip: [numpy==2.1, scipy]")
    existing["rayclusterpools.metaray.io/plain"] = pool("plain")


@pytest.mark.parametrize("runtime_env", ["{}", "pip: []", "pip: [scipy, NumPy == 2.1]", "pip: ./requirements.txt"])
def test_nothing_is_said_of_the_same_packages_or_of_none(runtime_env):
    Path("requirements.txt").write_text("# ours\nscipy\nnumpy==2.1  # arrays\n")
    assert "packages" not in said(runtime_env)
    assert "refused to create" in said(runtime_env)


def test_a_difference_is_named_without_an_indexs_password():
    Path("requirements.txt").write_text("-i https://me:hunter2@index.example/simple\nnumpy==2.2\nscipy\n")
    note = f"{DIFFER}. Only the job has a line with a URL, numpy==2.2. Only the pool has numpy==2.1"
    assert note in said("pip: {packages: requirements.txt}")
    assert "hunter2" not in said("pip: requirements.txt")


def test_other_options_another_installer_and_a_pool_that_cannot_be_read():
    assert f"{DIFFER}. They differ in the installer's" in said("pip: {packages: [numpy==2.1, scipy], pip_check: true}")
    assert DIFFER in said("conda: base")
    assert "packages" not in said("pip: [pandas]", "plain")
    assert "has installed the job's packages could not be read" in said("pip: [pandas]", "hidden")
