"""What arrives, what does not, and what the operator is told."""

import errno
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import tracemalloc
from subprocess import PIPE

import pytest

from metaray.api.download import AWAITING_DOWNLOAD
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.rayjob.submission.before_driver import PREFIX
from metaray.kube import labels
from metaray.results import heartbeat, process
from metaray.view.output.ray_notes import NoteFilter

START = {"type": "start", "size": 0, "is_folder": True}


def names_in(folder):
    return [path.name for path in folder.iterdir()]


def test_files_and_folders_arrive_from_the_drivers_pod_and_a_path_that_was_not_written_is_an_error(cluster):
    command = "mkdir -p out/empty a; echo 1 > out/x; chmod +x out/x; echo 2 > 'a/é $HOME'"
    fetched = cluster.fetch(cluster.run(command, "out", "never", "a/é $HOME", on="worker"))
    assert cluster.files == {"out": None, "out/empty": None, "out/x": "1\n", "a": None, "a/é $HOME": "2\n"}
    assert os.access(cluster.laptop / "out/x", os.X_OK)
    assert fetched.problems == ["never was not downloaded: the driver did not write it"]
    assert [report.stage for report in cluster.reports] == ["UnderWay", "Incomplete"]


def test_what_was_only_uploaded_is_no_result_and_what_is_replaced_or_kept_is_named(cluster):
    for folder in (cluster.code, cluster.laptop):
        (folder / "out").mkdir()
        for name in ("old", "out/old", "out/same", "out/changed"):
            (folder / name).write_text("earlier\n")
    fetched = cluster.fetch(cluster.run("echo earlier > out/same; echo another > out/changed", "old", "out"))
    (arrived,) = fetched.arrived
    assert (arrived.files, arrived.changes.replaced, arrived.changes.kept) == (2, ["out/changed"], ["out/old"])
    assert "from before the driver started" in fetched.problems[0]
    assert cluster.files["out/changed"] == "another\n"


def test_jobs_with_one_code_on_a_shared_cluster_get_their_own_results_which_then_leave_it(cluster):
    jobs = {name: cluster.run(f"echo {name} >> out", "out", name=name, is_shared=True) for name in "ab"}
    for name, job in jobs.items():
        assert (cluster.fetch(job).problems, cluster.files) == ([], {"out": f"{name}\n"})
    assert (names_in(cluster.folder), cluster.folder.is_symlink()) == (["train.py"], False)
    assert list((cluster.root / "head/records").rglob("*.json")) == []


def test_a_later_job_removes_results_that_nobody_has_come_for(cluster):
    cluster.run("echo > out", "out", is_shared=True)
    first, (file,) = cluster.folder, (cluster.root / "head/records").rglob("*.json")
    cluster.run("true", "out", name="soon", is_shared=True)
    assert (first / "out").exists()
    record = json.loads(file.read_text())
    file.write_text(json.dumps(record | {"ended": record["ended"] - record["keep_seconds"]}))
    cluster.run("true", "out", name="later", is_shared=True)
    assert names_in(first) == ["train.py"]


def test_results_outlast_rays_deletion_of_the_working_directory(cluster):
    job = cluster.run("echo 1 > out", "out")
    cluster.folder.unlink()  # as Ray deletes a link
    assert (cluster.fetch(job).problems, cluster.files) == ([], {"out": "1\n"})


def test_a_link_gives_its_files_content_and_nothing_but_files_and_folders_is_made(cluster):
    command = "mkdir out; cd out; echo 1 > a; ln a hard; ln -s a soft; ln -s .. up; ln -s none broken; mkfifo pipe"
    (arrived,) = cluster.fetch(cluster.run(command, "out")).arrived
    assert cluster.files == {"out": None, "out/a": "1\n", "out/hard": "1\n", "out/soft": "1\n"}
    assert arrived.left_out == ["out/broken", "out/pipe", "out/up"]
    assert not (cluster.laptop / "out/soft").is_symlink()


@pytest.mark.parametrize(
    "messages",
    [
        [START, {"type": "folder", "name": "../../beside"}],
        [START, {"type": "link", "name": "a"}],
        [START, {"type": "file", "name": "a", "is_executable": False}, {"type": "file end", "checksum": 1}],
        [START, {"type": "file", "name": "a", "is_executable": False}, {"type": "data", "size": 2**40}],
        ["Welcome!"],
    ],
)
def test_a_stream_that_is_not_ours_writes_nothing(cluster, messages):
    job = cluster.run("true", "out")
    lines = map(json.dumps, [*messages, {"type": "end"}])
    cluster.on_exec(shlex.join(["printf", r"%s\n", *lines]))
    assert (len(cluster.fetch(job).problems), cluster.files) == (1, {})


@pytest.mark.parametrize("obstacle", ["out", "out/b", "out/b/c"])
@pytest.mark.parametrize("is_link", [True, False])
def test_a_link_or_another_kind_of_entry_here_is_an_error_that_changes_nothing(cluster, obstacle, is_link):
    place, elsewhere = cluster.laptop / obstacle, cluster.root / "elsewhere"
    elsewhere.mkdir()
    place.parent.mkdir(parents=True, exist_ok=True)
    if is_link:
        place.symlink_to(elsewhere)
    elif obstacle == "out/b/c":
        place.mkdir()
    else:
        place.write_text("mine")
    before = cluster.files
    fetched = cluster.fetch(cluster.run("mkdir -p out/b; echo > out/a; echo > out/b/c", "out"))
    assert (cluster.files, names_in(elsewhere), fetched.may_be_retried) == (before, [], True)
    assert obstacle in fetched.problems[0]


def test_a_broken_transfer_leaves_the_old_file_and_the_results_for_another_try(cluster):
    (cluster.laptop / "out").write_text("earlier")
    job = cluster.run("seq 100000 > out", "out", is_shared=True)
    cluster.on_exec('head -n 2 | "$@" 2>/dev/null | head -c 5000; echo "error: connection reset" >&2')
    assert cluster.fetch(job).problems == ["out was not downloaded: the transfer broke off: error: connection reset"]
    assert (cluster.files, cluster.reports[-1].stage) == ({"out": "earlier"}, "Awaited")
    cluster.on_exec('exec "$@"')
    assert (cluster.fetch(job).problems, cluster.reports[-1].stage) == ([], "Downloaded")
    assert cluster.files["out"].endswith("\n100000\n")


def test_a_file_that_is_still_written_does_not_arrive_while_the_others_do(cluster):
    job = cluster.run("mkdir out; truncate -s 8M out/log; echo > out/model", "out")

    def write_on(path, done, size):
        if 0 < done < 2**21:
            (cluster.folder / "out/log").write_text("again")

    assert cluster.fetch(job, write_on).problems == ["out/log was not downloaded: something is still writing it"]
    assert cluster.files == {"out": None, "out/model": "\n"}


def test_a_full_disk_is_an_error_that_leaves_nothing(cluster, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    job = cluster.run("echo > small; truncate -s 8T huge", "small", "huge")
    monkeypatch.setattr(os, "fsync", refuse)
    small, huge = cluster.fetch(job).problems
    assert ("No space left" in small, "has room for" in huge, cluster.files) == (True, True, {})


def test_ctrl_c_leaves_nothing_and_the_job_waits_again(cluster):
    def interrupt(path, done, size):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cluster.fetch(cluster.run("truncate -s 4M out", "out"), interrupt)
    assert (cluster.files, cluster.reports[-1].stage) == ({}, "Awaited")


def test_a_connection_that_falls_silent_is_given_up(cluster, monkeypatch):
    job = cluster.run("true", "out")
    (cluster.root / "exec").write_text("exec sleep 1000")
    monkeypatch.setattr(process, "STALL_SECONDS", 0.01)
    assert "nothing has arrived for" in cluster.fetch(job).problems[0]


def test_a_transfer_streams_and_keeps_reporting(cluster, monkeypatch):
    job, seen, beats = cluster.run("truncate -s 24M out", "out"), [], threading.Semaphore(0)
    monkeypatch.setattr(heartbeat, "period", lambda seconds: 0.001)
    monkeypatch.setattr(heartbeat, "report", lambda *told: beats.release())

    def go_on_after_a_beat(path, done, size):
        seen.append((path, done, size))
        assert beats.acquire(timeout=30)

    tracemalloc.start()
    try:
        cluster.fetch(job, go_on_after_a_beat)
        assert tracemalloc.get_traced_memory()[1] < 6 * 2**20
    finally:
        tracemalloc.stop()
    assert seen == [("out", done * 2**20, 24 * 2**20) for done in range(25)]


def test_a_lost_pod_is_an_error_that_says_so(cluster):
    job = cluster.run("echo > out", "out", on="worker")
    cluster.has_pods("head")
    assert cluster.fetch(job).problems[0].endswith("The pod on which the driver ran was lost")
    lost = {"type": AWAITING_DOWNLOAD, "status": "False", "reason": "Lost", "message": "The head was lost"}
    job["status"]["conditions"] = [lost | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]
    assert cluster.fetch(job).problems == ["Nothing was downloaded. The head was lost"]


@pytest.mark.parametrize("is_found_first", [True, False])
def test_so_is_a_pod_that_is_lost_during_the_download(cluster, is_found_first):
    job = cluster.run("echo > out", "out")
    if not is_found_first:
        (cluster.root / "found").touch()
    cluster.on_exec("""echo '{"items": []}' > "$FAKE/pods.json"; exit 1""")
    fetched = cluster.fetch(job)
    assert (fetched.problems[0].endswith("was lost"), fetched.may_be_retried) == (True, False)


def test_the_program_in_the_pod_ends_when_nobody_reads_from_it(cluster):
    cluster.run("truncate -s 4M out", "out")
    source = program("results", "send_results").replace("signal.alarm(ABANDONED_SECONDS)", "signal.setitimer(0, 0.05)")
    env = {"METARAY_RESULTS_DIR": str(cluster.root / "head/records")}
    with subprocess.Popen([sys.executable, "-c", source], stdin=PIPE, stdout=PIPE, env=env) as agent:
        agent.stdin.write(b'{"id": "job", "key": "", "action": "send", "path": "out"}\n')
        agent.stdin.flush()
        assert agent.wait(30) == -signal.SIGALRM


def test_a_path_that_an_edit_has_added_is_not_downloaded(cluster):
    job = cluster.run("true", "out")
    job["spec"]["download"]["paths"] = ["train.py", "../records"]
    added, outside = cluster.fetch(job).problems
    assert ("after the driver had started" in added, "without .." in outside, cluster.files) == (True, True, {})


@pytest.mark.parametrize("paths", [["out"], ["out", "never"]])
def test_a_second_download_has_the_outcome_of_the_first_and_changes_nothing(cluster, paths):
    job = cluster.run("echo > out", *paths)
    first = cluster.fetch(job)
    job["metadata"]["annotations"] = {labels.DOWNLOAD: json.dumps(cluster.reports[-1].as_json())}
    second = cluster.fetch(job)
    assert (second.arrived, len(second.problems)) == ([], len(first.problems))


def test_rays_copy_of_the_command_stays_out_of_the_output():
    assert NoteFilter("echo a").drivers_part(5, f"Running entrypoint for job a: {PREFIX}echo a") == ""
