"""`metaray list`, and completion."""

import asyncio
import json
import signal
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from metaray.cli.main import main
from metaray.clients import informer
from metaray.clients.blocking import opened
from metaray.kube import kinds
from metaray.view.listing import Lister
from tests.manifests import cluster, cronjob, job, pool, service
from tests.world.endings import exits

PLUGIN = Path(sys.executable).with_name("kubectl-metaray")


def test_all_five_kinds_are_in_one_table_with_what_needs_attention_first(world, metaray):
    for manifest in (cluster(), service(), cronjob(), pool()):
        world.apply(manifest)
    exits(world.apply(job()), 2, "no such \x1b[31mfile\n")
    header, first, *_ = metaray("list").stdout.splitlines()
    assert header.split() == ["NAME", "STATE", "AGE", "CAUSE", "MESSAGE"]
    assert " ".join(first.split()) == "rayjob/job Failed 0s AppError The driver exited with code 2: no such file"
    rows = json.loads(metaray("list", "-A", "-o", "json").stdout)["items"]
    assert len({row["kind"] for row in rows}) == 5
    assert [row["name"] for row in rows if row["needsAttention"]] == ["job"]


def test_nothing_and_forbidden_are_said(world, api, metaray):
    assert metaray("list").stderr == "No Ray objects in the namespace team.\n"
    world.apply(cluster())
    api.special["/apis/ray.io/v1/namespaces/team/rayjobs"] = 403, {"message": "no"}
    done = metaray("list")
    assert ("raycluster/demo" in done.stdout, "may not list rayjobs" in done.stderr) == (True, True)
    api.refusal = 403, {"message": "not for you"}
    done = metaray("list")
    assert (done.exit_code, "not for you" in done.stderr) == (1, True)


def test_the_plugin_watches_changes_and_deletions_until_ctrl_c(world, api):
    demo = world.apply(cluster())
    with subprocess.Popen(
        [PLUGIN, "list", "-w", "-o", "json", "--kubeconfig", api.kubeconfig], stdout=subprocess.PIPE
    ) as process:
        states = (json.loads(line)["state"] for line in process.stdout)
        try:
            assert next(states) == "Ready"
            for change, state in ((lambda: demo.patch(suspend=True), "Suspended"), (demo.delete, "Deleted")):
                with api.lock:
                    change()
                assert next(states) == state
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_completion_offers_commands_and_the_names_of_objects(world, api):
    world.apply(pool())

    def offered(line):
        words = {"_METARAY_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return CliRunner().invoke(main, prog_name="metaray", env=words).stdout.replace("plain,", "").split()

    assert offered("metaray l") == ["list", "logs"]
    assert offered(f"metaray run --kubeconfig {api.kubeconfig} --pool s") == ["small"]
    assert "_METARAY_COMPLETE" in CliRunner().invoke(main, ["completion", "bash"]).stdout


def test_watching_ends_with_one_clear_error_when_the_credentials_expire(world, api, metaray, monkeypatch):
    monkeypatch.setattr(informer, "_PAUSE_SECONDS", 0.01)
    world.apply(cluster())

    def expire_at_the_watch(request):
        have_all_been_listed = len(set(api.lists)) >= len(kinds.RAY) - 1  # but this one
        if "watch" in request.path and have_all_been_listed:
            api.refusal = 401, {"message": "Unauthorized"}
        return 200, {"items": [], "metadata": {"resourceVersion": "0"}}

    api.special["/apis/ray.io/v1/namespaces/team/rayjobs"] = expire_at_the_watch
    done = metaray("list", "-w")
    assert (done.exit_code, "raycluster/demo" in done.stdout) == (1, True)
    assert done.stderr.startswith("Error: your credentials are not accepted, so log in again. GET ")


def test_watching_outlasts_credentials_that_are_refused_for_a_moment(world, api, monkeypatch):
    monkeypatch.setattr(informer, "_PAUSE_SECONDS", 0.01)
    demo, refusals = world.apply(cluster()), []

    def refuse_twice(request):
        if len(refusals) == 2 or not (refusals or "watch" in request.path):
            return api.as_usual(request)
        refusals.append(request.path)
        return 401, {}

    async def watch():
        lister = Lister(reader, "team")
        lister.watch()
        while len(refusals) < 2:
            await asyncio.sleep(0.05)
        with api.lock:
            demo.patch(suspend=True)
        while [row.state.word for row in lister.listing(world.store.now).rows] != ["Suspended"]:
            await lister.changed.wait()
            lister.changed.clear()
        return lister.refused_login

    api.special["/apis/ray.io/v1/namespaces/team/rayclusters"] = refuse_twice
    with opened(api.kubeconfig, None) as client:
        reader = client.reader
        assert client.run(asyncio.wait_for(watch(), 20)) is None
