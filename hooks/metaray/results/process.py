"""The calls of kubectl that are more than a text in and a text out."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kube.json import Json
from metaray.kube.wording import with_detail
from metaray.results.errors import BrokenTransfer

_LAUNCH = 'exec "`command -v python || command -v python3 || echo python`" -I -c "$0"'
_READ_THE_PROGRAM = "import json, sys; exec(json.loads(sys.stdin.readline()))"
"""The command travels in a URL, whose length a proxy limits."""
_LONGEST_MESSAGE, _LARGEST_CHUNK = 64 * 1024, 4 * 1024 * 1024
_EXIT_SECONDS = 2
STALL_SECONDS: float = 90


@dataclass(frozen=True)
class Container:
    pod: str
    name: str


class Stream:
    """What `agents/send_results.py` answers."""

    def __init__(self, process: "subprocess.Popen[bytes]", errors: IO[bytes]) -> None:
        assert process.stdout
        self._process, self._output, self._errors = process, process.stdout, errors
        self._why_aborted = ""
        self.messages = 0

    def message(self) -> Json:
        line = self._output.readline(_LONGEST_MESSAGE)
        if not line.endswith(b"\n"):
            raise self._broken()
        self.messages += 1
        with suppress(ValueError):
            message = json.loads(line)
            if isinstance(message, dict) and "type" in message:
                return message
        raise BrokenTransfer(f"the pod sent something else than results: {line[:100]!r}")

    def data(self, size: int) -> bytes:
        if not 0 <= size <= _LARGEST_CHUNK:
            raise BrokenTransfer(f"the pod sent a chunk of {size} bytes")
        data = self._output.read(size)
        if len(data) < size:
            raise self._broken()
        return data

    def end_if_stalled(self, is_over: threading.Event) -> None:
        """For a thread of its own. A connection that has died in silence would be read for ever."""
        seen = self.messages
        while not is_over.wait(STALL_SECONDS):
            if self.messages == seen:
                self._why_aborted = f"nothing has arrived for {STALL_SECONDS:g} s"
                self._process.kill()
                return
            seen = self.messages

    def _broken(self) -> BrokenTransfer:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._errors.seek(0)
        words = " ".join(self._errors.read().decode(errors="replace").split())[-500:]
        return BrokenTransfer(with_detail("the transfer broke off", self._why_aborted or words))


@contextmanager
def agent_in(kubectl: Kubectl, container: Container, order: Json) -> Iterator[Stream]:
    remote = ["sh", "-c", _LAUNCH, _READ_THE_PROGRAM]
    command = kubectl.command("exec", "--stdin", container.pod, f"--container={container.name}", "--", *remote)
    lines = "".join(json.dumps(value) + "\n" for value in (program("results", "send_results"), order))
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)
        assert process.stdin
        assert process.stdout
        stream, is_over = Stream(process, errors), threading.Event()
        try:
            threading.Thread(target=stream.end_if_stalled, args=[is_over], daemon=True).start()
            with suppress(OSError):  # kubectl has ended, and the stream will say why
                process.stdin.write(lines.encode())
                process.stdin.flush()
            yield stream
        finally:
            is_over.set()
            with suppress(OSError):
                process.stdin.close()
            process.stdout.close()
            try:
                process.wait(_EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def can_i(kubectl: Kubectl, question: tuple[str, ...]) -> bool:
    """kubectl exits with 1 both for a no and for an error."""
    command = kubectl.command("auth", "can-i", *question)
    done = subprocess.run(command, input="", capture_output=True, encoding="utf-8", errors="replace", check=False)
    if done.returncode and not done.stdout.startswith("no"):
        raise KubectlError(f"kubectl auth failed: {done.stderr.strip()}")
    return not done.returncode
