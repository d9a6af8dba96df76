"""Runs the container of a child Job as the kubelet would, with a stand-in in the place of Ray's dashboard."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.manifests import env_of
from tests.servers import serving

TOKEN = "secret"
_DASHBOARD = re.compile(r"[\w-]+\.team\.svc\.cluster\.local:8265")


@dataclass
class Ending:
    code: int
    output: str
    termination_message: dict | None


def run(job, dashboard, directory):
    (container,) = job["spec"]["template"]["spec"]["containers"]
    report = directory / "termination-log"
    env = {name: value for name, value in env_of(container).items() if isinstance(value, str)}
    env |= {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "METARAY_REPORT": str(report)}
    if "RAY_AUTH_TOKEN" in env_of(container):
        env["RAY_AUTH_TOKEN"] = TOKEN

    def guarded(request):
        is_admitted = request.headers.get("Authorization") == f"Bearer {TOKEN}"
        return dashboard(request) if is_admitted else (401, b"Unauthorized")

    words = [
        re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", word)
        for word in container["command"] + container.get("args", [])
    ]
    assert sum(len(_DASHBOARD.findall(word)) for word in words) == 1, "the command must name the dashboard once"
    with serving(guarded) as address:
        command = [_DASHBOARD.sub(address, word) for word in words]
        done = subprocess.run(command, env=env, cwd=directory, capture_output=True, text=True, timeout=60)
    return Ending(
        done.returncode, done.stdout + done.stderr, json.loads(report.read_text()) if report.exists() else None
    )
