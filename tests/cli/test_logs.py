"""`metaray logs` prints all that is left of an output, and says what is not."""

import threading
from urllib.parse import urlsplit

import pytest

from metaray.clients import informer
from metaray.kube.kinds import CONTROLLER_REVISION
from metaray.reconcile.facts import AskRay
from metaray.view.output import driver_log
from tests.cli.pod_log import OWN, PodLog
from tests.manifests import job, template
from tests.world.endings import exits, is_evicted

LINES = [f"line {number}" for number in range(100)]
FIRST = f"{OWN}The output of job a follows"
NUMBERED = [FIRST, *LINES[:50], f"{OWN}50 lines so far", *LINES[50:]]
LAST = f"{OWN}Job a ended as SUCCEEDED, after 100 lines"


def text(lines):
    return "".join(f"{line}\n" for line in lines)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(driver_log, "_RETRY_SECONDS", 0.5)
    monkeypatch.setattr(driver_log, "_PAUSE_SECONDS", 0.01)


def running(world, api, *, refusal=None, **fields):
    """A job whose Ray is reached through the API server, or is refused there."""
    run = world.apply(job(**fields))
    world.run(5)
    run.ray.log = text(LINES)
    service = f"{run.status['rayClusterName']}-head-svc"

    def ask_ray(request):
        path = request.path.partition("/proxy/")[2]
        token = request.headers.get("X-Ray-Authorization", "").removeprefix("Bearer ")
        reply = world.node.ask(AskRay("team", service, 8265, path, token))
        is_text = "/logs/" in urlsplit(path).path
        return reply.code or 503, reply.body.get("text", "").encode() if is_text else reply.body

    for path in (f"api/jobs/{run.status['jobId']}", "api/version", "api/v0/logs/file"):
        api.special[f"/api/v1/namespaces/team/services/{service}:8265/proxy/{path}"] = refusal or ask_ray
    return run


def forget_the_copies(world):
    for revision in world.all(CONTROLLER_REVISION):
        world.store.delete(revision)


@pytest.mark.parametrize("rotated", [20, 80, 102], ids=["before a count", "after it", "to the last line"])
def test_what_a_rotation_has_taken_comes_from_ray(world, api, metaray, rotated):
    running(world, api)
    PodLog(world, api, NUMBERED).rotated = rotated
    done = metaray("logs", "job")
    assert (done.exit_code, done.stdout, done.stderr) == (0, text(LINES), "")


def test_without_ray_it_comes_from_the_saved_copy(world, api, metaray):
    run = running(world, api, shutdownAfterJobFinishes=True)
    PodLog(world, api, [*NUMBERED, LAST]).rotated = 80
    run.end_in_ray(then=5)
    done = metaray("logs", "job")
    assert (done.exit_code, done.stdout, done.stderr) == (0, text(LINES), "")


@pytest.mark.parametrize(("rotated", "missing"), [(21, 20), (82, 80)])
def test_without_either_it_says_how_many_lines_are_missing(world, api, metaray, rotated, missing):
    run = running(world, api, shutdownAfterJobFinishes=True)
    PodLog(world, api, [*NUMBERED, LAST]).rotated = rotated
    run.end_in_ray(then=5)
    forget_the_copies(world)
    done = metaray("logs", "job")
    assert (done.exit_code, done.stdout) == (3, text(LINES[missing:]))
    assert done.stderr.startswith(f"{missing} lines are missing at the start.")


def test_a_missing_right_is_named_beside_the_gap(world, api, metaray):
    running(world, api, refusal=(403, {"message": "services/proxy is forbidden"}))
    PodLog(world, api, NUMBERED).rotated = 82
    done = metaray("logs", "job")
    assert (done.exit_code, done.stdout, "services/proxy is forbidden" in done.stderr) == (3, text(LINES[80:]), True)


@pytest.mark.parametrize("reaches_ray", [True, False])
def test_a_reconnect_after_a_rotation_skips_nothing_that_is_left(world, api, metaray, reaches_ray):
    run = running(world, api, refusal=None if reaches_ray else (403, {}))
    log = PodLog(world, api, [FIRST, *LINES[:40]])
    run.ray.log = text(LINES[:40])

    def rotate():
        assert log.asked.acquire(timeout=20) and log.asked.acquire(timeout=20)
        with api.lock:
            run.ray.log, log.lines, log.rotated = text(LINES), [*NUMBERED, LAST], 96
            run.end_in_ray(then=5)
            forget_the_copies(world)

    threading.Thread(target=rotate, daemon=True).start()
    done = metaray("logs", "-f", "job")
    if reaches_ray:
        assert (done.exit_code, done.stdout, done.stderr) == (0, text(LINES), "")
    else:
        assert (done.exit_code, done.stdout) == (3, text([*LINES[:40], *LINES[94:]]))
        assert "54 lines are missing here" in done.stderr


def test_following_ends_when_the_right_to_see_the_job_is_lost(world, api, metaray, monkeypatch):
    monkeypatch.setattr(informer, "_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(informer, "_WATCH_SECONDS", 1)
    running(world, api)
    log = PodLog(world, api, [FIRST, *LINES[:40]])

    def take_the_right():
        assert log.asked.acquire(timeout=20)
        api.special["/apis/ray.io/v1/namespaces/team/rayjobs"] = 403, {"message": "rayjobs is forbidden"}

    threading.Thread(target=take_the_right, daemon=True).start()
    done = metaray("logs", "-f", "job")
    assert (done.exit_code, "rayjobs is forbidden" in done.stderr) == (1, True)


def test_a_failed_read_is_tried_again(world, api, metaray):
    run = running(world, api, shutdownAfterJobFinishes=True)
    PodLog(world, api, [*NUMBERED, LAST]).failures = 2
    run.end_in_ray(then=5)
    forget_the_copies(world)
    done = metaray("logs", "job")
    assert (done.exit_code, done.stdout, done.stderr) == (0, text(LINES), "")


def test_an_output_that_cannot_be_read_is_not_one_that_is_empty(world, api, metaray):
    running(world, api, refusal=(503, {"message": "no route"}))
    PodLog(world, api, NUMBERED).failures = 10**6
    done = metaray("logs", "job")
    assert (done.exit_code, "printed nothing" in done.stderr) == (1, False)
    assert "the kubelet is restarting" in done.stderr


def test_an_output_that_has_gone_is_not_one_that_is_empty(world, api, metaray):
    run = running(world, api, shutdownAfterJobFinishes=True)
    is_evicted(world, world.head)
    world.run(80)
    done = metaray("logs", "job")
    assert (run.outcome[0], done.exit_code, "the output of attempt 1 is missing" in done.stderr) == ("Failed", 1, True)


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode", "SidecarMode"])
def test_a_suspended_job_has_its_output(world, api, metaray, mode):
    run = running(world, api, submissionMode=mode, shutdownAfterJobFinishes=True)
    run.patch(suspend=True)
    world.run(5)
    done = metaray("logs", "job")
    assert (run.outcome[0], done.exit_code, done.stdout, done.stderr) == ("Suspended", 0, text(LINES), "")


def test_each_attempt_can_be_asked_for(world, api, metaray):
    run = running(world, api, backoffLimit=2)
    exits(run, 1, "one\n")
    exits(run, 1, "two\n")
    PodLog(world, api, [FIRST])
    assert [metaray("logs", "job", "--attempt", number).output for number in "12"] == ["one\n", "two\n"]
    assert metaray("logs", "job", "-f", "--attempt", "1").output == "one\n"
    assert "printed nothing in attempt 3" in metaray("logs", "job").stderr
    wrong = metaray("logs", "job", "--attempt", "4")
    assert (wrong.exit_code, "has no attempt 4. Its status has the attempts 1, 2, 3" in wrong.stderr) == (2, True)


@pytest.mark.parametrize("count", [0, 3, 70, 500])
@pytest.mark.parametrize("source", ["pod", "ray", "copy"])
def test_the_tail_is_the_same_from_every_source(world, api, metaray, source, count):
    run = running(world, api, shutdownAfterJobFinishes=True)
    if source == "pod":
        PodLog(world, api, NUMBERED)
    if source == "copy":
        run.end_in_ray(then=5)
    done = metaray("logs", "job", "--tail", str(count))
    assert (done.exit_code, done.stdout, done.stderr) == (0, text(LINES[max(100 - count, 0) :]), "")


def test_lines_that_are_missing_before_the_tail_are_no_loss(world, api, metaray):
    running(world, api, refusal=(403, {}))
    PodLog(world, api, NUMBERED).rotated = 82
    done = metaray("logs", "job", "--tail", "10")
    assert (done.exit_code, done.stdout, done.stderr) == (0, text(LINES[90:]), "")


@pytest.mark.parametrize("reaches_ray", [True, False])
def test_the_log_of_a_submitter_with_its_own_command_is_the_last_resort(world, api, metaray, reaches_ray):
    own = {"submitterPodTemplate": template(command=["mine"]), "jobId": "mine"}
    world.after_each_step = lambda: world.node.running_jobs() or submit_by_hand(world)
    running(world, api, refusal=None if reaches_ray else (403, {}), **own)
    PodLog(world, api, ["a banner", *LINES], container="ray")
    done = metaray("logs", "job")
    assert (done.exit_code, done.stdout) == (0, text(LINES if reaches_ray else ["a banner", *LINES]))


def submit_by_hand(world):
    for head in world.pods("head"):
        if ray := world.node.ray(head["metadata"]["labels"]["ray.io/cluster"]):
            world.node.submit(ray, "mine")
