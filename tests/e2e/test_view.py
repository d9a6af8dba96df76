"""`why`, `list` and the console in a browser are never false, also with 200 ms on the way to the API server."""

import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from metaray.kube import kinds
from metaray.kube.kinds import POD, RAY_CLUSTER, RAY_CLUSTER_POOL, RAY_CRON_JOB, RAY_JOB, RAY_SERVICE, Kind
from tests.e2e.api_proxy import HANG, proxied
from tests.e2e.kube import new_namespace, until
from tests.e2e.light import light_cluster, light_group, light_template
from tests.e2e.viewer import Viewer
from tests.manifests import IMAGE, cluster, cronjob, head, holds, job, pool, pooled_job, service, template
from tests.servers import serving

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
expect.set_options(timeout=20_000)
TEN_SECONDS = 10_000
QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
CRASHES = r"printf '\033[31mno such model\033[0m\n'; exit 3"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    context, errors = browser.new_context(viewport={"width": 1280, "height": 800}), []
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert not errors


@pytest.fixture(params=[0, 0.2], ids=["near", "far"])
def proxy(request, tmp_path):
    with proxied(tmp_path / "kubeconfig", "default", request.param) as proxy:
        yield proxy


@pytest.fixture
def viewer(page, proxy, tmp_path):
    with Viewer(page, tmp_path / "kubeconfig", tmp_path).with_a_console() as viewer:
        yield viewer


@pytest.fixture(scope="module")
def scene():
    """A namespace that no test changes: a cluster, a crashing one, and a cron job with 17 runs."""
    with new_namespace() as kube:
        spec = light_cluster()["spec"]
        run = {"entrypoint": "true", "rayClusterSpec": spec, "activeDeadlineSeconds": 3}
        uid = kube.create(cronjob(jobTemplate=run, suspend=True))["metadata"]["uid"]
        for minute in range(17):  # it would start one a minute at most
            labels = {"controller-uid": uid, "ray.io/cronjob-name": "cron"}
            kube.create(job(f"cron-{29_000_000 + minute}", {"labels": labels}, **run))
        kube.create(light_cluster(light_group(1)))
        kube.create(cluster(name="crashing", headGroupSpec={"template": light_template(CRASHES)}))
        for made in kube.list(RAY_JOB):
            kube.finished(made["metadata"]["name"])
        until(lambda: not kube.status(RAY_CRON_JOB, "cron").get("active"), "the cron job to see that")
        kube.wait(RAY_CLUSTER, "demo", readyWorkerReplicas=1)
        kube.waiting(RAY_CLUSTER, "crashing", "CrashLoopBackOff")
        yield kube


def row(page, kube, plural, name):
    return page.locator(f'[id="row/{kube.namespace}/{plural}/{name}"]')


def allow(kube, proxy, verbs, resources):
    """From now on, the requests are those of a user with only these rights, in one namespace."""
    name = proxy.user = f"reader-{secrets.token_hex(4)}"
    kube.create(kinds.ROLE.new(name, rules=[{"apiGroups": ["*"], "resources": resources, "verbs": verbs}]))
    binding = {"roleRef": {"kind": "Role", "name": name}, "subjects": [{"kind": "User", "name": name}]}
    kube.create(kinds.ROLE_BINDING.new(name, **binding))


def answers(viewer, kube, kind, name):
    """The state, the cause and whether it needs attention, if `list`, `why` and both pages agree on them."""
    items = viewer.json("list", "-n", kube.namespace)["items"]
    listed = next(item for item in items if (item["kind"], item["name"]) == (kind.name, name))
    why = viewer.json("why", f"{kind.plural}/{name}", "-n", kube.namespace)
    keys = ("state", "cause", "message", "needsAttention")
    assert [listed[key] for key in keys] == [why[key] for key in keys]
    page = viewer.open(f"/?namespace={kube.namespace}")
    own = row(page, kube, kind.plural, name)
    expect(own.locator(".badge")).to_have_text(why["state"])
    expect(own.locator(".cause")).to_have_text(f"{why['cause']} {why['message']}")
    expect(page.locator("#attention").locator(own)).to_have_count(int(why["needsAttention"]))
    own.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name} {why['state']}")
    expect(page.locator("#verdict p")).to_have_text(why["verdict"])
    assert {(command["purpose"], command["line"]) for command in why["commands"]} <= viewer.offered().items()
    return why["state"], why["cause"], why["needsAttention"]


def test_missing_crds_and_a_missing_namespace_are_named_with_the_next_step(viewer, proxy):
    proxy.has_crds = False
    for path in ("/default/rayjobs/a", "/"):
        expect(viewer.open(path).locator("#problem")).to_contain_text("The cluster has no CRD for")
    for command in (["list"], ["why", "rayjob/a"], ["logs", "a"]):
        done = viewer.metaray(*command)
        assert (done.returncode, "no CRD" in done.stderr, "metaray doctor" in done.stderr) == (1, True, True)
    viewer.paste(viewer.offered()["See what is not installed"] + " | grep crds")
    proxy.has_crds, name = True, f"absent-{secrets.token_hex(4)}"
    for command in (["list"], ["why", "rayjob/a"]):
        assert f"the namespace {name} does not exist" in viewer.metaray(*command, "-n", name).stderr
    for path in (f"/{name}/rayjobs/a", f"/?namespace={name}"):
        expect(viewer.open(path).locator("#problem")).to_have_text(f"The namespace {name} does not exist")
    commands = viewer.offered()
    assert "kube-system" in viewer.paste(commands["See which there are"])
    viewer.paste(commands["Create it"])
    try:
        expect(viewer.page.locator("#nothing h2")).to_have_text("No Ray objects yet")
    finally:
        subprocess.run(["kubectl", "delete", "namespace", name, "--wait=false"], check=True)


def test_a_log_that_hangs_leaves_the_rest(scene, viewer, proxy):
    proxy.faults[r"/log\?"] = HANG
    page = viewer.open(f"/{scene.namespace}/rayclusters/crashing")
    expect(page.locator("#crash")).to_contain_text("It cannot be read: there was no answer")
    expect(page.locator("#tree")).to_contain_text("crashing-head-")
    expect(page.locator("#live")).to_have_text("Partly out of date")
    done = viewer.metaray("why", "raycluster/crashing", "-n", scene.namespace)
    assert (done.returncode, "They cannot be read: there was no answer" in done.stdout) == (0, True)
    proxy.faults.clear()
    expect(page.locator("#crash pre")).to_have_text("no such model")


def test_a_kind_that_is_slow_or_fails_leaves_the_others(scene, viewer, proxy):
    proxy.faults["/rayjobs"] = HANG
    page = viewer.open(f"/?namespace={scene.namespace}&search=cron")
    expect(page.locator("#gaps")).to_contain_text("rayjobs")
    expect(row(page, scene, "raycronjobs", "cron")).to_be_visible()
    proxy.faults.clear()
    jobs = page.locator('li[id*="/rayjobs/"]')
    expect(jobs).to_have_count(17)
    proxy.faults["/rayjobs"] = 500
    expect(page.locator("#gaps")).to_contain_text("The rayjobs may be out of date, since they cannot be read: 500")
    expect(jobs).to_have_count(17)
    done = viewer.metaray("list", "-n", scene.namespace)
    assert (done.returncode, "raycluster/demo" in done.stdout, "rayjobs are left out" in done.stderr) == (1, True, True)
    done = viewer.metaray("why", "raycronjob/cron", "-n", scene.namespace)
    assert ("The schedule is suspended" in done.stdout, "rayjobs are left out" in done.stderr) == (True, True)
    expect(viewer.open(f"/{scene.namespace}/raycronjobs/cron").locator("#runs")).to_contain_text("are left out")


def test_a_cron_job_with_17_runs_takes_a_few_requests(scene, viewer, proxy):
    why = viewer.json("why", "raycronjob/cron", "-n", scene.namespace)
    assert [run["children"][0]["children"][0]["kind"] for run in why["children"]] == ["Pod"] * 17
    assert len(proxy.requests) <= 7
    proxy.requests.clear()
    assert viewer.page.request.get(f"{viewer.address}/{scene.namespace}/raycronjobs/cron").ok
    assert len(proxy.requests) <= 8
    expect(viewer.open(f"/{scene.namespace}/raycronjobs/cron").locator("#runs .rows li")).to_have_count(17)


@pytest.mark.parametrize("path", ["/?namespace={}&search=demo", "/{}/rayclusters/demo"], ids=["list", "object"])
def test_a_hang_is_noticed_within_ten_seconds(scene, viewer, proxy, path):
    page = viewer.open(path.format(scene.namespace))
    expect(page.locator("#live")).to_have_text("Live")
    proxy.faults[""] = HANG
    expect(page.get_by_role("alert")).to_contain_text("Kubernetes is unreachable", timeout=TEN_SECONDS)
    expect(page.get_by_role("main")).to_contain_text("Ready")
    proxy.faults.clear()
    expect(page.locator("#live")).to_have_text("Live")
    viewer.console.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_contain_text("The console does not answer", timeout=TEN_SECONDS)
    viewer.console.send_signal(signal.SIGCONT)
    expect(page.locator("#live")).to_have_text("Live")


def test_a_list_that_goes_on_notices_a_hang_and_its_end(scene, viewer, proxy):
    with viewer.running("list", "-w", "-n", scene.namespace) as watch:
        assert watch.stdout.readline().startswith("NAME")
        proxy.faults[""] = HANG
        assert "may be out of date, since they cannot be read: there was no answer" in watch.stderr.readline()
        proxy.faults.clear()
        assert "The rows are up to date again\n" in watch.stderr


def test_rights_in_one_namespace_and_without_watch(scene, viewer, proxy):
    allow(scene, proxy, ["list"], ["rayclusters", "raycronjobs"])
    page = viewer.open("/")
    expect(page.locator("#problem")).to_have_text("You may not list Ray objects in the namespace default")
    assert "with -n" in viewer.metaray("list").stderr
    page.get_by_label("Namespace", exact=True).fill(scene.namespace)
    page.keyboard.press("Enter")
    expect(page.locator("#gaps")).to_contain_text("You may not list rayjobs, rayservices, rayclusterpools")
    for _ in range(12):
        assert page.locator(".rows li").count() == 20
        page.wait_for_timeout(500)
    expect(page.locator("#live")).to_have_text("Live")
    row(page, scene, "rayclusters", "demo").get_by_role("link").click()
    expect(page.locator("#groups")).to_contain_text("You may not list pods")
    expect(page.locator("#groups li")).to_have_text("small 1 pod wanted")
    runs = viewer.open(f"/{scene.namespace}/raycronjobs/cron").locator("#runs p")
    expect(runs).to_have_text("You may not list rayjobs, so they are left out.")
    assert "may not list rayjobs" in viewer.metaray("why", "raycronjob/cron", "-n", scene.namespace).stderr


def test_with_only_the_right_to_get_a_search_leads_to_the_object(scene, viewer, proxy):
    allow(scene, proxy, ["get"], ["rayclusters"])
    page = viewer.open(f"/?namespace={scene.namespace}&search=raycluster/demo")
    page.get_by_role("link", name="Open raycluster/demo").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("demo Ready")


def test_the_command_for_a_crash_prints_its_log(scene, viewer):
    why = viewer.metaray("why", "raycluster/crashing", "-n", scene.namespace).stdout
    assert ("    no such model\n" in why, "`" in why, "[31m" in why) == (True, False, False)
    assert "no such model" in viewer.paste(why.splitlines()[-1].removeprefix("  Read the whole log: "))
    page = viewer.open(f"/{scene.namespace}/rayclusters/crashing")
    expect(page.locator("#crash pre")).to_have_text("no such model")
    commands = viewer.offered()
    assert {"Run a small job on it", "Open Ray's dashboard"} & commands.keys() == set()
    assert "no such model" in viewer.paste(commands["Read the whole log"])
    assert "crashing-head-" in viewer.paste(commands["Explain it in a terminal"])


def test_a_command_and_a_link_stay_with_their_context(kube, viewer, tmp_path):
    kube.create(light_cluster(suspend=True))
    page, at_the_other = viewer.open(f"/{kube.namespace}/rayclusters/demo"), []
    with serving(lambda request: at_the_other.append(request.path) or (200, {})) as other:
        config = ["kubectl", "config", f"--kubeconfig={tmp_path / 'kubeconfig'}"]
        subprocess.run([*config, "set-cluster", "second", f"--server=http://{other}"], check=True)
        subprocess.run([*config, "set-context", "second", "--cluster=second"], check=True)
        subprocess.run([*config, "use-context", "second"], check=True)
        page.reload()
        expect(page.locator("#context")).to_have_text("Context first")
        assert page.url.endswith("?context=first")
        links = page.locator("a:not([href^='#'])").evaluate_all("links => links.map(link => link.href)")
        assert [link for link in links if "context=first" not in link] == []
        viewer.paste(viewer.offered()["Delete it"], KUBECONFIG=str(tmp_path / "kubeconfig"))
    assert (kube.get(RAY_CLUSTER, "demo"), at_the_other) == (None, [])
    expect(viewer.open("/?context=second").get_by_role("heading", level=1)).to_have_text("Another context")


def test_a_selection_outlasts_a_row_above_and_a_page_a_passing_401(kube, viewer, proxy):
    for name in ("a", "b", "c"):
        kube.create(light_cluster(name=name, suspend=True))
        kube.waiting(RAY_CLUSTER, name, "Suspended")
    page = viewer.open(f"/?namespace={kube.namespace}")
    expect(page.locator(".rows li")).to_have_count(3)
    first, _, last = page.locator(".rows a").all_inner_texts()
    row(page, kube, "rayclusters", last).locator(".cause span").select_text()
    kube.delete(RAY_CLUSTER, first)
    expect(page.locator(".rows li")).to_have_count(2)
    proxy.faults[""] = 401
    expect(page.get_by_role("alert")).to_contain_text("Not logged in")
    proxy.faults.clear()
    expect(page.get_by_role("alert")).to_be_hidden()
    assert page.evaluate("String(getSelection())") == "The cluster is suspended"
    assert page.evaluate("getSelection().anchorNode.parentElement.closest('li').id").endswith(f"/{last}")


def test_one_answer_on_a_pool_that_may_have_no_cluster_and_commands_that_open_it(kube, viewer):
    kube.create(pool(rayClusterSpec=light_cluster()["spec"], maxClusters=0))
    kube.wait(RAY_CLUSTER_POOL, "small", observedGeneration=1)
    assert answers(viewer, kube, RAY_CLUSTER_POOL, "small") == ("Not ready", "PoolFull", False)
    for name in ("first", "second"):
        kube.create(pooled_job(name, submissionMode="InteractiveMode", entrypoint=""))
    kube.wait(RAY_CLUSTER_POOL, "small", queued=2)
    until(lambda: "maxClusters" in kube.status(RAY_JOB, "first")["message"], "the job to hear of it")
    assert answers(viewer, kube, RAY_CLUSTER_POOL, "small") == ("Not ready", "PoolFull", True)
    assert answers(viewer, kube, RAY_JOB, "first") == ("Initializing", "PoolFull", True)
    viewer.paste(viewer.offered()["Allow the pool one more cluster"])
    kube.wait(RAY_CLUSTER_POOL, "small", inUse=1, queued=1, cause="PoolFull")
    assert answers(viewer, kube, RAY_CLUSTER_POOL, "small") == ("Ready", "PoolFull", False)
    commands = viewer.offered()
    assert {"Keep one more spare", "Run a small job on it"} & commands.keys() == set()
    viewer.paste(commands["Allow the pool one more cluster"])
    kube.wait(RAY_CLUSTER_POOL, "small", inUse=2, queued=0)


def test_one_answer_on_a_lost_worker_and_the_count_of_those_that_a_quota_refuses(kube, viewer):
    manifest = job(
        submissionMode="InteractiveMode", entrypoint="", rayClusterSpec=light_cluster(light_group(3))["spec"]
    )
    kube.create(manifest)
    name = kube.wait(RAY_JOB, "job", jobDeploymentStatus="Waiting")["rayClusterName"]
    kube.create(QUOTA.new("pods", spec={"hard": {"pods": "1"}}))
    until(lambda: kube.status(QUOTA, "pods"), "the quota")
    for worker in kube.workers():
        kube.delete(POD, worker["metadata"]["name"])
    kube.waiting(RAY_CLUSTER, name, "QuotaExceeded")
    until(lambda: len(kube.list(POD)) == 1, "the workers to go")
    page = viewer.open(f"/{kube.namespace}/rayclusters/{name}")
    expect(page.locator("#groups li")).to_have_text("small 0 of 3 pods are ready")
    why = viewer.metaray("why", "rayjob/job", "-n", kube.namespace).stdout
    assert f"RayCluster/{name}  Not ready, 0 of 3 workers  QuotaExceeded" in why
    listed = {item["name"]: item for item in viewer.json("list", "-n", kube.namespace)["items"]}
    assert [(listed[each]["state"], listed[each]["cause"]) for each in (name, "job")] == [
        ("Not ready", "QuotaExceeded"),
        ("Waiting", "QuotaExceeded"),
    ]
    assert viewer.json("why", "rayjob/job", "-n", kube.namespace)["cause"] == "QuotaExceeded"
    page = viewer.open(f"/{kube.namespace}/rayjobs/job")
    expect(page.locator("#verdict")).to_contain_text("raise the quota")
    expect(page.locator("#tree .badge").first).to_have_text("Not ready")


def test_the_commands_for_an_idle_suspended_cluster_work(kube, viewer):
    kube.create(light_cluster(idleSuspend=True))
    kube.waiting(RAY_CLUSTER, "demo", "IdleSuspended")
    assert answers(viewer, kube, RAY_CLUSTER, "demo") == ("Suspended", "IdleSuspended", False)
    commands = viewer.offered()
    assert list(commands) == ["Resume it", "Explain it in a terminal", "Change it", "Delete it"]
    viewer.paste(commands["Change it"], KUBE_EDITOR="cat")
    viewer.paste(commands["Resume it"])
    expect(viewer.page.get_by_role("heading", level=1)).to_have_text("demo Ready", timeout=90_000)
    viewer.paste(viewer.offered()["Suspend it"])
    kube.waiting(RAY_CLUSTER, "demo", "Suspended")


def test_the_commands_that_look_into_a_pod_or_hand_it_over_work(kube, viewer):
    spec = light_cluster()["spec"]
    container = spec["headGroupSpec"]["template"]["spec"]["containers"][0]
    container["command"][-1] = f"echo no Ray here; {container['command'][-1]}"
    container["readinessProbe"] = {"exec": {"command": ["test", "!", "-e", "/tmp/unready"]}, "periodSeconds": 1}
    kube.create(job(submissionMode="InteractiveMode", entrypoint="", jobId="mine", rayClusterSpec=spec))
    kube.waiting(RAY_JOB, "job", "RayUnreachable")
    viewer.open(f"/{kube.namespace}/rayjobs/job")
    assert "no Ray here" in viewer.paste(viewer.offered()["Read the head's log"])
    name = kube.status(RAY_JOB, "job")["rayClusterName"]
    viewer.open(f"/{kube.namespace}/rayclusters/{name}")
    in_the_head(kube, "bash", "-c", "sleep 3; touch /tmp/unready")
    expect(viewer.page.locator("#verdict")).to_contain_text("which probe fails")
    assert "Readiness probe failed" in viewer.paste(viewer.offered()["Describe the pod"])
    kube.kubectl("label", "pods", "--all", "controller-uid-")
    expect(viewer.page.locator("#verdict")).to_contain_text("taken")
    assert "controller-uid=" in viewer.paste(viewer.offered()["Print the steps that hand it to metaray"])


def test_a_job_a_service_and_a_cron_job_are_suspended_and_resumed_by_their_commands(kube, viewer):
    spec = light_cluster()["spec"]
    run = job(submissionMode="InteractiveMode", entrypoint="", rayClusterSpec=spec, shutdownAfterJobFinishes=True)
    for kind, manifest in (
        (RAY_JOB, run),
        (RAY_SERVICE, service(rayClusterConfig=spec)),
        (RAY_CRON_JOB, cronjob("@yearly")),
    ):
        kube.create(manifest)
        page = viewer.open(f"/{kube.namespace}/{kind.plural}/{manifest['metadata']['name']}")
        viewer.paste(viewer.offered()["Suspend it"])
        expect(page.locator("h1 .badge")).to_have_text("Suspended", timeout=60_000)
        viewer.paste(viewer.offered()["Resume it"])
        expect(page.locator("h1 .badge")).not_to_have_text("Suspended")


@pytest.fixture(scope="module")
def ray():
    """A real cluster, whose sidecar crashes from when a file exists."""
    script = f"until [ -e /flags/crash ]; do sleep 1; done; {CRASHES}"
    flags = [{"name": "flags", "mountPath": "/flags"}]
    pod = template({"volumes": [{"name": "flags", "emptyDir": {}}]}, volumeMounts=flags)
    sidecar = {"name": "sidecar", "image": IMAGE, "command": ["bash", "-c", script], "volumeMounts": flags}
    pod["spec"]["containers"].append(sidecar)
    with new_namespace() as kube:
        kube.create(cluster(headGroupSpec=head(template=pod)))
        kube.wait(RAY_CLUSTER, "demo", state="ready")
        yield kube


def in_the_head(kube, *command):
    kube.kubectl("exec", kube.heads()[0]["metadata"]["name"], "-c", "ray", "--", *command)


def test_a_log_that_is_read_outlasts_a_failed_read_and_a_retry(ray, viewer, proxy):
    name = f"job-{secrets.token_hex(3)}"
    script = f'seq -f "attempt $METARAY_JOB_ATTEMPT line %g" 400; until rm /flags/{name} 2>&-; do sleep 1; done; exit 1'
    ray.create(job(name, entrypoint=script, backoffLimit=1, clusterSelector={"ray.io/cluster": "demo"}))
    page = viewer.open(f"/{ray.namespace}/rayjobs/{name}")
    output = page.locator("#output")
    expect(output).to_contain_text("attempt 1 line 400", timeout=90_000)
    expect(output.locator("figcaption")).to_have_text("The last 300 lines of attempt 1.")
    proxy.faults[r"/log\?|/proxy/"] = 500
    expect(page.locator("#log")).to_contain_text("This may be out of date")
    expect(output).to_contain_text("attempt 1 line 400")
    proxy.faults.clear()
    output.locator(".log").evaluate("log => log.scrollTop = -500")
    in_the_head(ray, "touch", f"/flags/{name}")
    expect(output.locator(".held")).to_be_visible(timeout=90_000)
    expect(output.locator("figcaption")).to_contain_text("of attempt 1")
    expect(output).to_contain_text("attempt 1 line 400")
    assert output.locator(".log").evaluate("log => log.scrollTop") == -500
    output.get_by_role("button", name="Show the latest").click()
    expect(output).to_contain_text("attempt 2 line 400", timeout=90_000)
    expect(output.locator(".held")).to_be_hidden()
    follow = viewer.offered()["Print its output"]
    in_the_head(ray, "touch", f"/flags/{name}")
    assert "attempt 2 line 1\n" in viewer.paste(follow)


def test_the_commands_that_use_a_cluster_or_a_pool_work(ray, page, tmp_path):
    with Viewer(page, os.environ.get("KUBECONFIG", ""), tmp_path).with_a_console() as viewer:
        viewer.open(f"/{ray.namespace}/rayclusters/demo")
        commands = viewer.offered()
        assert "Resources" in viewer.paste(commands["Run a small job on it"])
        with viewer.running(*shlex.split(commands["Open Ray's dashboard"])[1:]) as dashboard:
            address = dashboard.stdout.readline().strip()
            assert httpx.get(f"{address}api/gcs_healthz", trust_env=False).text == "success"
        with new_namespace() as kube:
            viewer.open(f"/?namespace={kube.namespace}")
            first_job = viewer.offered()["Run a job"].replace("docker.io/rayproject/ray:2.61.0", IMAGE)
            assert "Resources" in viewer.paste(first_job)
            kube.create(pool(spare=0))
            until(lambda: holds(kube.get(RAY_CLUSTER_POOL, "small"), "Ready"), "the pool")
            viewer.open(f"/{kube.namespace}/rayclusterpools/small")
            commands = viewer.offered()
            assert "Resources" in viewer.paste(commands["Run a small job on it"])
            viewer.paste(commands["Keep one more spare"])
            kube.wait(RAY_CLUSTER_POOL, "small", spare=1)


@pytest.fixture(scope="module")
def crashed_after_a_job(ray):
    ray.create(job("done", entrypoint="echo fine", clusterSelector={"ray.io/cluster": "demo"}))
    ray.finished("done")
    in_the_head(ray, "touch", "/flags/crash")
    ray.waiting(RAY_CLUSTER, "demo", "CrashLoopBackOff")
    return ray


def test_a_later_crash_of_its_shared_cluster_is_not_a_finished_jobs(crashed_after_a_job, viewer):
    kube, crash = crashed_after_a_job, re.compile("no such model|Crash|exited")
    expect(viewer.open(f"/{kube.namespace}/rayclusters/demo").locator("#crash")).to_contain_text("no such model")
    assert answers(viewer, kube, RAY_JOB, "done") == ("Complete", "", False)
    expect(viewer.page.locator("#output pre")).to_have_text("fine")
    expect(viewer.page.get_by_role("main")).not_to_contain_text(crash)
    assert not crash.search(viewer.metaray("why", "rayjob/done", "-n", kube.namespace).stdout)
