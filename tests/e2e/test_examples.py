"""Every manifest in examples/, as a user applies it. test_jobs.py follows the job to its log."""

import pytest

from tests.manifests import IMAGE, RAY_VERSION, ROOT

EXAMPLES = [path for path in sorted((ROOT / "examples").glob("*.yaml")) if path.name != "rayjob.yaml"]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_becomes_ready(kube, path):
    kube.kubectl(
        "apply",
        "-f",
        "-",
        stdin=path.read_text().replace("rayproject/ray:2.61.0", IMAGE).replace("2.61.0", RAY_VERSION),
    )
    assert "condition met" in kube.kubectl(
        "wait", "--for=condition=Ready", path.stem.partition("-")[0], "--all", "--timeout=5m"
    )
