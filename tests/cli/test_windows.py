"""The commands in a Python that lacks what Windows lacks."""

import json
import os
import subprocess
import sys

import click

from metaray.cli.main import main
from tests.manifests import job

AS_ON_WINDOWS = """
import os, signal, socket, sys

_pair = socket.socketpair
socket.socketpair = lambda: _pair(1)
for module in ("fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty", "uvloop"):
    sys.modules[module] = None
kept = {"SIGABRT", "SIGFPE", "SIGILL", "SIGINT", "SIGSEGV", "SIGTERM", "SIG_DFL", "SIG_IGN"}
missing = {
    signal: [name for name in vars(signal) if name.startswith("SIG") and name not in kept] + ["alarm", "setitimer"],
    socket: ["AF_UNIX", "SO_REUSEPORT"],
    os: ["chown", "fork", "geteuid", "getgid", "getuid", "killpg", "mkfifo", "setsid", "uname", "O_NOFOLLOW"],
}
for module, names in missing.items():
    for name in names:
        delattr(module, name)

from metaray.cli.main import main
"""


def on_windows(program):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-c", AS_ON_WINDOWS + program], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def test_every_command_can_be_loaded():
    helps = on_windows("for name in main.commands: main([name, '--help'], 'metaray', standalone_mode=False)")
    assert helps.count(b"Usage: metaray ") == len(main.commands)


def test_a_command_reads_a_cluster_and_writes_a_file_as_utf_8_with_plain_line_ends(world, api):
    world.apply(job())
    arguments = json.dumps(["why", "rayjob/job", f"--kubeconfig={api.kubeconfig}"])
    output = on_windows(f"sys.stdout.reconfigure(newline='\\r\\n'); main({arguments})")
    assert ("├─ RayCluster/" in output.decode(), b"\r" in output) == (True, False)


def test_no_argument_is_expanded(monkeypatch):
    monkeypatch.setattr(click.Group, "main", lambda _, **options: options)
    assert main() == {"windows_expand_args": False}
