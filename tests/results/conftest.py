"""A job whose real entrypoint runs here, and a kubectl that runs the pod's program here."""

import json
import os
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path

import pytest

from metaray.agents.submit import submission_of
from metaray.api.download import Report
from metaray.api.rayjob import RayJobSpec
from metaray.clients.kubectl import Kubectl
from metaray.kinds.rayjob.submission import body
from metaray.kube import labels
from metaray.protocol.objects import Object
from metaray.results.fetching import fetch

KUBECTL = """#!/bin/sh
while [ "${1#--}" != "$1" ]; do shift; done
case "$1 $2" in
"get pods") cat "$FAKE/pods.json" ;;
"get rayjobs"*) cat "$FAKE/${2#*/}.json" ;;
get*) echo found ;;
config*) exit 1 ;;
set*) echo '{"subjects": [{}]}' ;;
create*) echo "a job was created" >&2; exit 1 ;;
annotate*) printf '%s\\n' "$3" >> "$FAKE/reports" ;;
auth*) case "$*" in *"${DENIED:-nothing}"*) echo no; exit 1 ;; *) echo yes ;; esac ;;
exec*)
    export METARAY_RESULTS_DIR="$FAKE/$3/records"
    shift 5
    if [ -e "$FAKE/exec" ]; then . "$FAKE/exec"; else exec "$@"; fi ;;
esac
"""


def pod(name):
    status = {"phase": "Running", "containerStatuses": [{"name": "ray"}]}
    metadata = {"name": name, "labels": {labels.NODE_TYPE: name}}
    return {"metadata": metadata, "spec": {"containers": [{"name": "ray"}]}, "status": status}


class Cluster:
    def __init__(self, root):
        self.root, self.laptop, self.code = root, root / "laptop", root / "code"
        self.laptop.mkdir()
        self.code.mkdir()
        (self.code / "train.py").write_text("pass")
        self.has_pods("worker", "head")

    def has_pods(self, *names):
        (self.root / "pods.json").write_text(json.dumps({"items": list(map(pod, names))}))

    def run(self, command, *paths, name="job", on="head", is_shared=False):
        """Does what the submitter and Ray do. Returns the finished job, and sets `folder` to Ray's for it."""
        spec = {"entrypoint": command, "download": {"paths": list(paths)}}
        spec |= {"clusterSelector": {labels.CLUSTER: "demo"}} if is_shared else {}
        order = {"id": name, "job": body.of_attempt(RayJobSpec.model_validate(spec), 1), "files": str(self.code)}
        sent, packages = submission_of(order)
        ((package, content),) = packages.items()
        self.folder = self.root / on / "working_dir_files" / Path(package).stem
        if not self.folder.exists():
            zipfile.ZipFile(BytesIO(content)).extractall(self.folder)
        env = os.environ | sent["runtime_env"]["env_vars"] | {"METARAY_RESULTS_DIR": str(self.root / on / "records")}
        subprocess.run(sent["entrypoint"], shell=True, cwd=self.folder, env=env, start_new_session=True, check=True)
        status = {"jobDeploymentStatus": "Complete", "jobId": name, "attempt": 1, "rayClusterName": "demo"}
        return {"metadata": {"name": name, "uid": name}, "spec": spec, "status": status | {"attemptSpec": spec}}

    def fetch(self, job, *progress):
        (self.root / f"{job['metadata']['name']}.json").write_text(json.dumps(job))
        return fetch(Kubectl(namespace="team"), Object.model_validate(job), self.laptop, *progress)

    def on_exec(self, script):
        """A shell script in place of the pod's command, which is "$@". It spares the call that finds the pod."""
        first = f'[ -e "$FAKE/found" ] || {{ : > "$FAKE/found"; exec "$@"; }}\n{script}'
        (self.root / "exec").write_text(first)

    @property
    def reports(self):
        lines = (self.root / "reports").read_text().splitlines()
        return [Report.model_validate_json(line.partition("=")[2]) for line in lines]

    @property
    def files(self):
        """All that is on the laptop. A folder has no text."""
        found = self.laptop.rglob("*")
        return {str(path.relative_to(self.laptop)): path.read_text() if path.is_file() else None for path in found}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/kubectl").write_text(KUBECTL)
    (tmp_path / "bin/kubectl").chmod(0o755)
    (tmp_path / "bin/python").symlink_to(Path(sys.executable).resolve())
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.defpath}")
    monkeypatch.setenv("FAKE", str(tmp_path))
    return Cluster(tmp_path)
