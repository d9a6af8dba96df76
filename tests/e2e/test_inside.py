"""`metaray dashboard` and `metaray exec`, on one head with real Ray."""

import asyncio
import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import aiohttp
import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from metaray.kube.kinds import POD, RAY_JOB
from tests.e2e.kube import until
from tests.manifests import cluster, job

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
TUNNELS = "grep -l 'stdin[.]buffer' /proc/[0-9]*/cmdline | wc -l"


def test_a_running_job_can_be_looked_into(kube, metaray, start):
    kube.create(cluster())
    kube.create(job(entrypoint="echo begun; sleep 600", clusterSelector={"ray.io/cluster": "demo"}))
    job_id = kube.wait(RAY_JOB, "job", jobStatus="RUNNING")["jobId"]
    with start("dashboard", "rayjob/job") as dashboard:
        try:
            address = dashboard.stdout.readline().strip()
            assert address, dashboard.stderr.read()
            check_the_pages(address, job_id)
            assert "begun" in asyncio.run(first_output(f"{address}api/jobs/{job_id}/logs/tail"))
            assert status_of(str(httpx.URL(address).join("/api/jobs/"))) == 403
            check_commands(kube, metaray, job_id)

            assert status_of(f"{address}api/jobs/") == 200
            children = psutil.Process(dashboard.pid).children(recursive=True)
            assert [each for each in children if is_listening(each)] == []
            tunnels = [each for each in children if "exec" in each.cmdline()]
            assert tunnels
            for each in tunnels:
                each.kill()
            until(lambda: metaray("exec", "cluster/demo", "--", "sh", "-c", TUNNELS)[1] == "0\n", "their end", 20)
            assert status_of(f"{address}api/jobs/") == 200

            kube.delete(POD, kube.heads()[0]["metadata"]["name"], "gracePeriodSeconds=1")
            until(lambda: status_of(f"{address}api/jobs/") == 503, "the head to go", 30)
            until(lambda: status_of(f"{address}api/jobs/") == 200, "a new head", 90)
        finally:
            dashboard.send_signal(signal.SIGINT)
            said = dashboard.communicate(timeout=20)[1]
            print(said)
    assert (dashboard.returncode, "Traceback" in said) == (0, False)
    assert kube.heads()[0]["metadata"]["name"] in said.splitlines()[-1]


def status_of(address):
    return httpx.get(address, trust_env=False, timeout=60).status_code


def is_listening(process):
    return any(connection.status == psutil.CONN_LISTEN for connection in process.net_connections())


def check_the_pages(address, job_id):
    with sync_playwright() as playwright:
        page, refused = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("response", lambda response: response.status in (401, 403) and refused.append(response.url))
        page.goto(f"{address}#/jobs/{job_id}")
        expect(page.get_by_text("echo begun; sleep 600").first).to_be_visible(timeout=40_000)
        page.goto(f"{address}#/cluster")
        expect(page.get_by_text("ALIVE").first).to_be_visible(timeout=40_000)
        assert (refused, page.context.cookies(), page.get_by_role("dialog").count()) == ([], [], 0)


async def first_output(address):
    async with aiohttp.ClientSession() as session, session.ws_connect(address) as stream:
        return await stream.receive_str(timeout=30)


def check_commands(kube, metaray, job_id):
    for command, shown in (
        (["ray", "status"], "Resources"),
        (["ray", "job", "list"], job_id),
        (["ray", "list", "actors"], "JobSupervisor"),
        (["python", "-c", "import ray; ray.init(); print(len(ray.nodes()), 'node')"], "1 node"),
    ):
        code, out, _ = metaray("exec", "rayjob/job", "--", *command)
        assert (code, shown in out) == (0, True), out
    line = [Path(sys.executable).with_name("metaray"), "exec", "-n", kube.namespace, "raycluster/demo"]
    piped = subprocess.run(line, input=b"test -t 0 || echo piped; exit 7", capture_output=True, timeout=60)
    assert (piped.returncode, piped.stdout) == (7, b"piped\n")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"test -t 0 && exit 9; exit 1\n")
    assert subprocess.run(line, stdin=terminal, stdout=terminal, stderr=terminal, timeout=60).returncode == 9
    os.close(keyboard)
    os.close(terminal)
