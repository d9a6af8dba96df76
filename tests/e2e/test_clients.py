"""Tools that were written for KubeRay. Each test skips where its tool is not installed."""

import json
import os
import shutil
import signal
import subprocess

import httpx
import pytest

from metaray.kube.kinds import RAY_CLUSTER
from tests.e2e.kube import until
from tests.manifests import cluster, cluster_spec, group, job

needs_plugin = pytest.mark.skipif(not shutil.which("kubectl-ray"), reason="kubectl-ray is not on PATH")


def plugin(kube, *arguments, **options):
    command = ["kubectl", "ray", *arguments[:2], "-n", kube.namespace, *arguments[2:]]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@needs_plugin
def test_kubectl_ray_gets_scales_forwards_and_downloads_logs(kube, tmp_path):
    kube.create(cluster(group(0), authOptions={"mode": "token"}))
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    assert "ready" in plugin(kube, "get", "cluster")
    assert "demo-head-" in plugin(kube, "get", "node")
    assert len(plugin(kube, "get", "token", "demo").strip()) == 44
    plugin(kube, "log", "demo", "--node-type=head", f"--out-dir={tmp_path}")
    assert list(tmp_path.rglob("gcs_server.out"))

    def dashboard_answers():
        try:
            return httpx.get("http://127.0.0.1:8265/api/gcs_healthz", trust_env=False).text == "success"
        except httpx.HTTPError:
            return False

    with subprocess.Popen(["kubectl", "ray", "session", "demo", "-n", kube.namespace], process_group=0) as session:
        try:
            until(dashboard_answers, "the session", 60)
        finally:
            os.killpg(session.pid, signal.SIGTERM)
    plugin(kube, "scale", "cluster", "demo", "--worker-group=small", "--replicas=1")
    kube.wait(RAY_CLUSTER, "demo", readyWorkerReplicas=1)
    assert "1/1" in plugin(kube, "get", "workergroup")


@needs_plugin
@pytest.mark.skipif(not shutil.which("ray"), reason="the plugin submits with Ray's CLI, which is not on PATH")
def test_kubectl_ray_submits_a_job(kube, tmp_path):
    (tmp_path / "main.py").write_text("print('answer', 6 * 7)")
    manifest = job(submissionMode="InteractiveMode", rayClusterSpec=cluster_spec(authOptions={"mode": "disabled"}))
    del manifest["spec"]["entrypoint"]
    (tmp_path / "job.yaml").write_text(json.dumps(manifest))
    arguments = ("-f", str(tmp_path / "job.yaml"), f"--working-dir={tmp_path}", "--", "python", "main.py")
    assert "answer 42" in plugin(kube, "job", "submit", *arguments, env=os.environ | {"RAY_AUTH_MODE": "disabled"})
    assert kube.finished("job")["jobStatus"] == "SUCCEEDED"
