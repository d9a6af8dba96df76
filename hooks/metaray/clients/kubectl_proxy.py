"""A running `kubectl proxy` that passes on only GETs, and that no other user of the machine can use."""

import codecs
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from metaray.clients.errors import NoCluster

_FLAGS = (
    "--append-server-path",
    "--reject-methods=^([^G]|G[^E]|GE[^T]|GET.)",
    # The default would also refuse a pod named `executor` in the namespace `pods`.
    "--reject-paths=^/api/v1/namespaces/[^/]+/pods/[^/]+/(exec|attach|portforward)(/|$)",
)
_SERVING = re.compile(r"Starting to serve on (.*?)\r?\n")
_FAILURE = re.compile(r"(?m)^error: (.*)\n")
_LOG_LINE = re.compile(r"(?m)^(?:E\d{4} [\d:.]+ +\d+ \S+\.go:\d+\]|[\d/]{10} [\d:]{8} http(?:util)?:) .*\n")
"""What kubectl logs about a failed request. The request's own error says the same."""
_LONGEST_TEMPORARY_DIRECTORY = 75
"""A socket's whole path has about 100 bytes at most."""


class KubectlProxy:
    def __init__(self, kubectl: list[str]) -> None:
        """Returns once it serves. `kubectl` is the program, with the flags that choose the cluster."""
        self.unix_socket: str | None = None
        self._address = self._failure = ""
        self._has_started = threading.Event()
        if sys.platform != "win32" and hasattr(socket, "AF_UNIX"):
            directory = _private_directory()
            self.unix_socket = str(Path(directory, "socket"))
            self._start([*kubectl, "proxy", *_FLAGS, f"--unix-socket={self.unix_socket}"], directory)
            self.url = "http://localhost"
        else:  # Windows, where a user cannot read the arguments of another's processes
            secret = secrets.token_hex(16)
            self._start([*kubectl, "proxy", *_FLAGS, "--address=127.0.0.1", "--port=0", f"--api-prefix=/{secret}/"])
            self.url = f"http://{self._address}/{secret}"

    def _start(self, command: list[str], *directories: str) -> None:
        self._watchdog = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("watchdog.py"), *directories],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        # It shares our standard input and our terminal, where a login plugin may ask for a password.
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0)
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % self._process.pid)
        self._relay = threading.Thread(target=self._relay_output, name="kubectl proxy", daemon=True)
        self._relay.start()
        try:
            self._has_started.wait()
            if not self._address:
                raise NoCluster(f"kubectl proxy did not start: {self._failure or 'it has ended'}")
        except BaseException:
            self.stop()
            raise

    def _relay_output(self) -> None:
        """Shows what a login plugin prints as it comes, since a prompt is no whole line."""
        assert self._process.stdout
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        with self._process.stdout as output:
            while chunk := output.read(2**16):
                text = _LOG_LINE.sub("", decoder.decode(chunk))
                if not self._address:
                    text = self._take_start_lines(text)
                with suppress(OSError, ValueError):  # kubectl would die of an output that nobody reads
                    print(text, end="", file=sys.stderr, flush=True)
        self._has_started.set()

    def _take_start_lines(self, text: str) -> str:
        if failure := _FAILURE.search(text):
            self._failure = failure[1].strip()
        if serving := _SERVING.search(text):
            self._address = serving[1]
            self._has_started.set()
        return _FAILURE.sub("", _SERVING.sub("", text))

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def is_logging_in(self) -> bool:
        """Whether kubectl runs a plugin, which may be waiting for the user."""
        import psutil  # it is seldom needed, and every command would wait for it

        try:
            descendants = psutil.Process(self._process.pid).children(recursive=True)
            return any("KUBERNETES_EXEC_INFO" in process.environ() for process in descendants)
        except psutil.Error:
            return False

    def stop(self) -> None:
        self._watchdog.communicate(b"\n")
        self._process.terminate()
        self._process.wait()
        self._relay.join(timeout=1)  # a browser that a plugin has opened keeps the pipe open


def _private_directory() -> str:
    for parent in (os.environ.get("TMPDIR", ""), "/tmp", "/dev/shm"):  # a pod may be able to write only to the last
        if parent.startswith("/") and len(os.fsencode(parent)) <= _LONGEST_TEMPORARY_DIRECTORY:
            with suppress(OSError):
                return tempfile.mkdtemp(prefix="metaray-", dir=parent)
    raise NoCluster("there is no place for kubectl's socket. Set TMPDIR to a directory that you may write to")
