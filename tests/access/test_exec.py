"""`metaray exec`, with a kubectl that runs the command here."""

import os
import shutil
import signal
import subprocess
import sys
import threading

import pytest

from metaray.access import foreground, kubectl_exec
from tests.manifests import cluster, job, template

WITHOUT_A_PROXY = """
from metaray.clients import blocking, connection
from metaray.cli.main import main
blocking.connect_as_user = connection.connect
main()
"""


def test_the_arguments_stay_as_typed_and_the_exit_code_is_the_commands(world, api, kubectl, metaray, capfd):
    world.apply(job())
    words = ["-n", "two words", "$HOME", "*", "", "--", "--help", "é'\""]
    done = metaray("exec", "rayjob", "job", "--", "sh", "-c", 'printf "[%s]" "$@"; exit 42', "sh", *words)
    assert (done.exit_code, capfd.readouterr().out) == (42, "".join(f"[{word}]" for word in words))
    (call,) = kubectl.calls.values()
    assert call[: call.index("--")] == [
        *(f"--kubeconfig={api.kubeconfig}", "--context=test", "--namespace=team"),
        *("exec", world.head["metadata"]["name"], "--container=ray", "--stdin"),
    ]


def test_standard_input_passes_unchanged(world, api, kubectl):
    world.apply(cluster())
    line = [sys.executable, "-c", WITHOUT_A_PROXY, "exec", "cluster/demo", "--kubeconfig", api.kubeconfig, "--", "cat"]
    done = subprocess.run(line, input=bytes(range(256)), capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, bytes(range(256)), b"")


@pytest.mark.parametrize(("terminals", "has_tty"), [((0, 1, 2), True), ((0, 2), False), ((1, 2), False)])
def test_a_tty_is_asked_for_only_if_nothing_is_redirected(world, kubectl, metaray, monkeypatch, terminals, has_tty):
    world.apply(cluster())
    monkeypatch.setattr(os, "isatty", lambda stream: stream in terminals)
    assert metaray("exec", "cluster/demo", "--", "true").exit_code == 0
    assert ["--tty" in call for call in kubectl.calls.values()] == [has_tty]


@pytest.mark.parametrize("shells", [("sh", "bash"), ("sh",)])
def test_the_shell_is_bash_where_there_is_one(tmp_path, shells):
    for name in shells:
        (tmp_path / name).symlink_to(shutil.which(name))
    done = subprocess.run(kubectl_exec.SHELL, input=b"echo $0", env={"PATH": str(tmp_path)}, capture_output=True)
    assert done.stdout.decode().strip() == shells[-1]


def test_a_command_gets_the_login_profile_that_ray_got(world, kubectl, metaray, tmp_path, capfd):
    world.apply(cluster(headGroupSpec={"template": template(command=["/bin/sh", "-lc", "--"])}))
    (tmp_path / ".profile").write_text("export FROM_THE_PROFILE='a b'\n")
    kubectl.set_variables(HOME=tmp_path)
    assert metaray("exec", "cluster/demo", "--", "printenv", "FROM_THE_PROFILE").exit_code == 0
    assert capfd.readouterr().out.endswith("a b\n")


@pytest.mark.parametrize("words", [["cluster/demo", "ls"], ["cluster/demo", "grep", "-n", "x"], ["--", "ls"]])
def test_a_command_without_its_dashes_or_its_object_is_not_run(world, kubectl, metaray, words):
    world.apply(cluster())
    assert (metaray("exec", *words).exit_code, kubectl.calls) == (2, {})


def test_an_object_without_a_head_is_an_error_with_a_way_on(world, kubectl, metaray):
    world.apply(cluster(suspend=True))
    for command in ("exec", "dashboard"):
        done = metaray(command, "cluster/demo")
        assert (done.exit_code, done.stdout, "Resume it: kubectl patch" in done.stderr) == (1, "", True)


def test_a_signal_ends_kubectl_too(monkeypatch):
    wait = subprocess.Popen.wait

    def terminated_while_waiting(process, *arguments):
        monkeypatch.setattr(subprocess.Popen, "wait", wait)
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
        return wait(process, 20)

    before = signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(subprocess.Popen, "wait", terminated_while_waiting)
    assert foreground.run(["sleep", "60"]) == foreground.Ending(143, was_interrupted=True)
    assert signal.getsignal(signal.SIGTERM) is before


def test_why_shows_the_ways_into_a_job_only_while_its_driver_runs(world, metaray):
    run = world.apply(job())
    shown = metaray("why", "rayjob/job").stdout
    assert ("metaray dashboard rayjob/job -n team" in shown, "metaray exec rayjob/job -n team" in shown) == (True, True)
    run.end_in_ray()
    assert "metaray dashboard" not in metaray("why", "rayjob/job").stdout
