"""Every manifest in examples/, as a user applies it. test_jobs.py follows the plain job to its log."""

import pytest

from tests.manifests import ROOT

EXAMPLES = [path.stem for path in sorted((ROOT / "examples").glob("*.yaml")) if not path.stem.startswith("rayjob")]


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_becomes_ready(kube, name):
    kube.apply_example(name)
    waited = kube.kubectl("wait", "--for=condition=Ready", name.partition("-")[0], "--all", "--timeout=5m")
    assert "condition met" in waited


def test_the_job_on_a_shared_cluster_completes_at_its_second_attempt(kube):
    kube.apply_example("raycluster")
    kube.apply_example("rayjob-shared")
    kube.kubectl("wait", "--for=condition=Complete", "rayjob/second-try", "--timeout=5m")
    assert "Attempt 2" in kube.kubectl("logs", "job/second-try")
