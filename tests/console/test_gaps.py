"""What is missing, fails, hangs or is cut off is said, in the console and by the commands."""

import json
import re
import threading
from copy import deepcopy

import pytest

from metaray.cli import reading
from metaray.clients import informer
from metaray.console import app, inventory
from metaray.kube import kinds
from metaray.view import object_view
from metaray.view.output import driver_log
from tests.cli.pod_log import PodLog
from tests.console.reading import commands_on, listed, text_of
from tests.e2e.kube import until
from tests.manifests import cluster, cronjob, group, job, pool, pooled_job
from tests.world.endings import exits

FORBIDDEN, BROKEN = (403, {"message": "not for you"}), (500, {"message": "etcd is away"})
JOBS, TEAMS_JOBS = "/apis/ray.io/v1/rayjobs", "/apis/ray.io/v1/namespaces/team/rayjobs"
PODS = "/api/v1/namespaces/team/pods"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(informer, "_PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(informer, "_POLL_SECONDS", 0.05)
    monkeypatch.setattr(driver_log, "_RETRY_SECONDS", 0)


@pytest.fixture
def hang(api):
    """An answer that comes only after `hang.end()`."""
    has_ended = threading.Event()

    def answer(request):
        has_ended.wait(20)
        return api.as_usual(request)

    answer.end = has_ended.set
    yield answer
    has_ended.set()


def test_without_crds_everything_says_so_and_what_to_do(api, console, metaray):
    api.refusal = lambda request: (404, b"404 page not found") if "ray.io" in request.path else api.as_usual(request)
    for page in (console.get("/"), console.get("/team/rayjobs/job")):
        assert ("The cluster has no CRD for" in page.text, "No Ray objects" in page.text) == (True, False)
        assert commands_on(page)["See what is not installed"].startswith("metaray doctor --context=test")
    for done in (metaray("list"), metaray("why", "rayjob/job"), metaray("logs", "job")):
        assert (done.exit_code, "has no CRD for" in done.stderr, "metaray doctor" in done.stderr) == (1, True, True)


def test_one_missing_crd_is_named_beside_the_other_kinds(world, api, metaray):
    world.apply(cluster())
    api.special["/apis/metaray.io/v1/namespaces/team/rayclusterpools"] = 404, {}
    done = metaray("list")
    assert (done.exit_code, "raycluster/demo" in done.stdout) == (0, True)
    assert "the cluster has no CRD for rayclusterpools" in done.stderr


def test_a_namespace_that_does_not_exist_is_not_an_empty_one(console, metaray):
    for page in (console.get("/?namespace=taem"), console.get("/taem/rayjobs/job")):
        assert "The namespace taem does not exist" in page.text
        assert commands_on(page)["Create it"].startswith("kubectl create namespace taem --context=test")
    for done in (metaray("list", "-n", "taem"), metaray("why", "rayjob/job", "-n", "taem")):
        assert (done.exit_code, done.stderr.startswith("Error: the namespace taem does not exist")) == (1, True)


def test_a_kind_that_fails_leaves_the_others(world, api, console, metaray):
    world.apply(cluster())
    api.special |= {JOBS: BROKEN, TEAMS_JOBS: BROKEN, PODS: BROKEN}
    note = "he rayjobs are left out, since they cannot be read: 500 etcd is away"
    page, done = console.get("/"), metaray("list", "-o", "json")
    assert (listed(page), note in page.text) == (["team/rayclusters/demo"], True)
    assert (done.exit_code, note in done.stderr, json.loads(done.stdout)["leftOut"]) == (1, True, ["rayjobs"])
    assert "The pods are left out" in text_of(console.get("/team/rayclusters/demo"), "tree")
    done = metaray("why", "raycluster/demo", "-o", "json")
    assert ("the pods are left out" in done.stderr, json.loads(done.stdout)["lacksChildren"]) == (True, True)


def test_a_slow_first_list_is_left_to_a_later_page(world, api, console, hang, monkeypatch):
    monkeypatch.setattr(inventory, "_FIRST_LIST_SECONDS", 0.1)
    world.apply(job())
    api.special[JOBS] = hang
    page = until(lambda: listed(found := console.get("/")) and found, "the other kinds")
    assert ("rayjobs" in text_of(page, "gaps"), "team/rayjobs/job" in listed(page)) == (True, False)
    hang.end()
    until(lambda: "team/rayjobs/job" in listed(console.get("/")), "the jobs")


def test_a_log_that_hangs_leaves_the_rest(world, api, hang, metaray, monkeypatch, request):
    monkeypatch.setattr(app, "_PART_SECONDS", 1)
    monkeypatch.setattr(object_view, "_PATIENCE_SECONDS", 1)
    monkeypatch.setattr(reading, "_NOTICE_SECONDS", 0.5)
    world.apply(cluster())
    state = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}}}
    unready = [{"type": "Ready", "status": "False"}]
    world.node.set_status(world.head, conditions=unready, containerStatuses=[{"name": "ray", **state}])
    api.special[f"{PODS}/{world.head['metadata']['name']}/log"] = hang
    page = request.getfixturevalue("console").get("/team/rayclusters/demo")
    assert "It cannot be read: there was no answer" in text_of(page, "crash")
    assert "demo-head-" in text_of(page, "tree")
    done = metaray("why", "raycluster/demo")
    assert ("(They cannot be read: there was no answer" in done.stdout, "Still waiting" in done.stderr) == (True, True)


def test_without_watch_the_list_is_whole_and_current(world, api, console):
    api.refusal = lambda request: FORBIDDEN if "watch=" in request.path else api.as_usual(request)
    demo = world.apply(cluster())
    until(lambda: listed(console.get("/")) == ["team/rayclusters/demo"] and len(api.lists) > 15, "more lists")
    assert text_of(console.get("/"), "gaps") == ""
    with api.lock:
        demo.delete()
    until(lambda: not listed(console.get("/")), "the deletion")


def test_without_rights_in_the_own_namespace_another_can_be_named(api, console):
    api.refusal = lambda request: api.as_usual(request) if "/other" in request.path else FORBIDDEN
    assert '<input id="namespace" name="namespace" value="team"' in console.get("/").text
    assert console.get("/?namespace=other").status_code == 200


def test_either_get_or_list_is_enough_for_a_page(world, api, console, metaray):
    world.apply(job())
    api.special[f"{TEAMS_JOBS}/job"] = FORBIDDEN
    assert (console.get("/team/rayjobs/job").status_code, metaray("why", "rayjob/job").exit_code) == (200, 0)
    api.special = {JOBS: FORBIDDEN, TEAMS_JOBS: FORBIDDEN}
    assert 'href="/team/rayjobs/job?context=test"' in console.get("/?namespace=team&search=rayjob/job").text


def test_an_output_outlasts_a_failed_read_and_the_start_of_a_retry(world, api, console):
    run = world.apply(job(backoffLimit=1))
    lines = [f"line {number}" for number in range(400)]
    log = PodLog(world, api, lines)
    shown = "The last 300 lines of attempt 1. line 100 line 101"
    assert shown in text_of(console.get("/team/rayjobs/job"), "log")
    log.failures = 10**6
    output = text_of(console.get("/team/rayjobs/job"), "log")
    assert (shown in output, "This may be out of date" in output) == (True, True)
    api.extra.clear()
    exits(run, 1, "\n".join(lines), then=40)
    output = text_of(console.get("/team/rayjobs/job"), "log")
    assert "of attempt 1. Attempt 2 has shown none yet. line 100" in output


def with_runs(world, api, count):
    """A cron job, and copies of its first run with that run's children."""
    world.apply(cronjob())
    world.run(605)
    world.node.end_running_jobs("SUCCEEDED")
    world.run(15)
    run = world.one(kinds.RAY_JOB)
    family = [obj for obj in world.store.objects.values() if obj["metadata"]["name"].startswith(("cron-", "pod-"))]
    uids = [obj["metadata"]["uid"] for obj in family]
    for number in range(count - 1):
        copies = json.dumps(family).replace(run["metadata"]["name"], f"cron-{number}")
        for uid in uids:
            copies = copies.replace(f'"{uid}"', f'"{uid}.{number}"')
        api.extra += json.loads(copies)


def test_a_cron_job_takes_one_request_for_each_kind_however_many_runs_it_has(world, api, console, metaray):
    with_runs(world, api, 17)
    assert metaray("why", "raycronjob/cron").stdout.count("-head-") >= 3 * 17
    read = ["cron", "rayjobs", "rayclusters", "pods", "jobs", "services", "pods"]
    assert sorted(path.rpartition("/")[2] for _, path in api.requests) == sorted(read)
    assert (len(listed(console.get("/team/raycronjobs/cron"))), len(api.requests)) == (17, 7 + 8)


def test_runs_and_events_that_are_cut_say_so(world, api, console, metaray):
    with_runs(world, api, 23)
    event = next(e for e in world.all(kinds.EVENT) if e["involvedObject"]["name"] == "cron")
    own = [e for e in world.all(kinds.EVENT) if e["involvedObject"] == event["involvedObject"]]
    for number in range(52 - len(own)):
        api.extra.append(deepcopy(event) | {"metadata": event["metadata"] | {"uid": f"e{number}"}})
    page = console.get("/team/raycronjobs/cron")
    assert (len(listed(page)), text_of(page, "runs").endswith("and 3 earlier runs")) == (20, True)
    assert text_of(page, "events").endswith("and 2 earlier Events")
    assert "└─ and 3 earlier runs\n" in metaray("why", "raycronjob/cron").stdout


def test_a_queue_shows_its_front_without_a_hole(world, api, console):
    small = world.apply(pool(maxClusters=0)).object
    entries = [{"position": n, "name": f"j{n}", "creationTime": "2030-01-01T00:00:00Z"} for n in (*range(1, 11), 20)]
    small["status"] |= {"queued": 25, "queue": entries}
    queue = text_of(console.get("/team/rayclusterpools/small"), "queue")
    assert ("j10" in queue, "j20" in queue, queue.endswith("and 15 more")) == (True, False, True)


def test_attempts_that_the_status_has_dropped_are_counted(world, console, metaray):
    run = world.apply(job())
    exits(run, 1, "no\n")
    run.object["status"]["attempts"][0]["number"] = run.object["status"]["attempt"] = 4
    sentence = "The status no longer has the record of 3 earlier attempts"
    assert sentence in text_of(console.get("/team/rayjobs/job"), "attempts")
    assert sentence in metaray("why", "rayjob/job").stdout


def test_every_link_carries_the_context_and_one_of_another_is_refused(world, api, console):
    world.apply(pool())
    world.apply(pooled_job())
    for path in ("/?kind=RayJob", "/team/rayjobs/job", "/team/rayclusterpools/small", "/team/rayjobs/gone"):
        page = console.get(path)
        links = re.findall('<a [^>]*href="(/[^"]*)"', page.text)
        assert links and [link for link in links if not link.endswith("context=test")] == []
        assert "Context <b>test</b>" in page.text
    page = console.get("/team/rayjobs/job?context=prod")
    assert (page.status_code, commands_on(page)) == (409, {})
    assert "This address is for the context prod, and this console shows the context test" in page.text


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("rayjob/demo", ["rayjobs"]),
        ("RayClusters/demo", ["rayclusters"]),
        ("job/dem", ["rayjobs"]),
        ("team", ["rayclusters", "rayjobs"]),
        ("team/demo running", ["rayjobs"]),
        ("rayservice/demo", []),
    ],
)
def test_a_search_takes_a_namespace_and_kubectls_names(world, console, search, found):
    world.apply(cluster(group()))
    world.apply(job("demo", clusterSelector={"ray.io/cluster": "demo"}))
    page = console.get("/", params={"search": search})
    assert sorted(listed(page)) == [f"team/{plural}/demo" for plural in found]
    assert '<a href="/?context=test">Clear the filters</a>' in page.text
