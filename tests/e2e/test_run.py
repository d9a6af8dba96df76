"""`metaray run`, `logs` and `list` with the real kubectl, and `workingDirFrom`, on real Ray."""

import json
import os
import signal
import subprocess

import pytest

from metaray.kube.kinds import CONFIG_MAP, RAY_CLUSTER, RAY_CLUSTER_POOL, RAY_JOB, SECRET
from tests.e2e.kube import until
from tests.e2e.wheels import wheel
from tests.manifests import IMAGE, RAY_RELEASE, cluster, cluster_spec, job, pool

WORDS = ["two words", "$HOME", "$(RAY_JOB_SUBMISSION_ID)", "$$", "it's", '"; exit 7', "*", "é", "", "a\nb", "--help"]


def test_a_folder_runs_on_a_pool_with_its_words_as_typed_and_all_of_it_goes_with_the_job(kube, tmp_path, metaray):
    kube.create(pool(maxClusters=1))
    (tmp_path / "data").mkdir()
    (tmp_path / "data/noise").write_bytes(os.urandom(2 * 2**20))
    (tmp_path / ".gitignore").write_text(".env\n")
    (tmp_path / ".env").write_text("private")
    (tmp_path / "main.py").write_text(
        "import json, os, sys\n"
        "print(json.dumps([sys.argv[1:], os.environ['A'], os.path.getsize('data/noise'), os.path.exists('.env')]))\n"
        "print('no end of line', end='')"
    )
    kube.wait(RAY_CLUSTER_POOL, "small", ready=1)
    code, out, _ = metaray(
        "run", "--pool=small", "--name=one", "--env=A=$(B) $HOME 007", "--", "python", "main.py", *WORDS
    )
    assert (code, out) == (0, json.dumps([WORDS, "$(B) $HOME 007", 2 * 2**20, False]) + "\nno end of line\n")
    assert len(kube.list(SECRET, "ray.io/originated-from-crd=RayJob,ray.io/originated-from-cr-name=one")) >= 3
    assert "007" not in kube.get(RAY_JOB, "one")["spec"].get("runtimeEnvYAML", "")
    used = kube.status(RAY_JOB, "one")["rayClusterName"]
    until(lambda: not kube.get(RAY_CLUSTER, used), "the cluster to go", 30)
    assert metaray("logs", "rayjob/one")[:2] == (0, out)
    states = {row["name"]: row["state"] for row in json.loads(metaray("list", "-o", "json")[1])["items"]}
    assert (states["one"], "small" in states) == ("Complete", True)
    kube.delete(RAY_JOB, "one")
    until(
        lambda: not [s for s in kube.list(SECRET) if s["metadata"]["name"].startswith("one-")], "its Secrets to go", 30
    )


def test_output_goes_on_through_a_retry_and_the_exit_code_is_the_drivers(kube, tmp_path, metaray):
    (tmp_path / "go.sh").write_text(
        '#!/bin/sh\nfor n in 1 2 3; do echo "$METARAY_JOB_ATTEMPT.$n"; sleep 1; done; exit 42'
    )
    (tmp_path / "go.sh").chmod(0o755)
    code, out, err = metaray("run", f"--image={IMAGE}", "--retries=1", "--", "./go.sh")
    assert (code, out.split()) == (42, ["1.1", "1.2", "1.3", "2.1", "2.2", "2.3"])
    assert "Waiting for Ray to start" in err
    assert "Attempt 1 has ended (AppError)" in err
    until(lambda: not kube.list(RAY_CLUSTER), "the cluster to go", 30)


def test_ctrl_c_detaches_and_logs_follows_in_every_mode_with_the_code_from_a_config_map(kube, tmp_path, start, metaray):
    kube.create(cluster())
    count = "import time\nfor n in range(6): print(n, flush=True); time.sleep(1)"
    expected = "0\n1\n2\n3\n4\n5\n"
    process = start("run", "--cluster=demo", "--name=left", "--", "python", "-c", count)
    assert process.stdout.readline() == "0\n"
    process.send_signal(signal.SIGINT)
    assert "metaray logs -f rayjob/left" in process.communicate(timeout=10)[1]
    assert metaray("logs", "-f", "rayjob/left")[:2] == (0, expected)

    kube.create(CONFIG_MAP.new("code", data={"count.py": count}))
    fields = {"entrypoint": "python count.py", "workingDirFrom": [{"configMap": {"name": "code"}}]}
    kube.create(job("http", submissionMode="HTTPMode", clusterSelector={"ray.io/cluster": "demo"}, **fields))
    kube.create(job("sidecar", submissionMode="SidecarMode", rayClusterSpec=cluster_spec(), **fields))
    for name in ("http", "sidecar"):
        assert metaray("logs", "-f", f"rayjob/{name}")[:2] == (0, expected)
        assert kube.finished(name)["jobStatus"] == "SUCCEEDED"


@pytest.mark.skipif(RAY_RELEASE < (2, 52), reason="this Ray has no tokens")
def test_a_cluster_that_run_makes_refuses_a_caller_without_its_token(metaray):
    ask = "import http.client as h; c = h.HTTPConnection('127.0.0.1:8265'); c.request('GET', '/api/jobs/')"
    code, out, _ = metaray("run", f"--image={IMAGE}", "--", "python", "-c", f"{ask}; print(c.getresponse().status)")
    assert (code, out) == (0, "401\n")


@pytest.mark.skipif(RAY_RELEASE <= (2, 9), reason="pip is not told where the working directory is")
def test_each_run_on_a_shared_cluster_has_todays_requirements_modules_and_files(kube, tmp_path, metaray):
    kube.create(cluster())
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    for folder in ("app/out", "app/venv", "lib"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / ".git/info/exclude").write_text("*.key")
    for name in ("app/a.key", "app/notes", "lib/b.key"):
        (tmp_path / name).touch()
    for build in ("first", "second"):
        name, content = wheel(build, "")
        (tmp_path / "app" / name).write_bytes(content)
        (tmp_path / "deps.txt").write_text(f"--no-index\n${{RAY_RUNTIME_ENV_CREATE_WORKING_DIR}}/{name}", "utf-16")
        (tmp_path / "lib/__init__.py").write_text(f"BUILD = {build!r}")
        environment = "--runtime-env={pip: deps.txt, py_modules: [lib], excludes: [notes]}"
        here = "[name for name in os.listdir() + os.listdir(lib.__path__[0]) if not {*name} & {*'-_'}]"
        program = f"import os, lib, {build}; print(lib.BUILD, {here})"
        code, out, err = metaray(
            "run", "--cluster=demo", "--working-dir=app", environment, "--", "python", "-c", program
        )
        assert (code, out) == (0, f"{build} ['out']\n")
        assert "without a.key, notes, lib/b.key, venv/" in err
