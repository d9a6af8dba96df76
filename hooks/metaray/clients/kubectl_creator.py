"""One `kubectl create` for many objects. To start kubectl takes many times as long as to create one.

kubectl creates each object of its input as that arrives, and prints it. But it names a refusal only when its input has
ended. So where an answer is late, the input is closed, and kubectl's last words say what has happened.
"""

import json
import queue
import secrets
import subprocess
import threading
import time
from contextlib import suppress

from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.kube.json import Json

PATIENCE_SECONDS = 1.0
_LIFE_SECONDS = 30
"""kubectl reads its credentials only when it starts."""
_ENDING_SECONDS = 5
_LOOKED_AHEAD = 4096
"""kubectl reads this much before it decides whether its input is JSON."""


class Creator:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process: _Process | None = None

    def create(self, kubectl: Kubectl, obj: Json) -> Json:
        """Returns the metadata that the object has got. It must name its namespace."""
        with self._lock:
            if self._process and not self._process.is_usable():
                self.close()
            self._process = self._process or _Process(kubectl)
            try:
                return self._process.create(obj)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        with self._lock:
            process, self._process = self._process, None
            if process:
                process.end()


class _Process:
    def __init__(self, kubectl: Kubectl) -> None:
        self._warn, self._start = kubectl.warn, time.monotonic()
        self._mark = secrets.token_hex(8)
        """It tells an answer from a warning. Both come through one pipe, so that they keep their order."""
        output = f'--output=jsonpath={self._mark}{{.metadata}}{{"\\n"}}'
        self._kubectl = subprocess.Popen(
            kubectl.command("create", "--filename=-", "--validate=false", output),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        assert self._kubectl.stdin
        self._input = self._kubectl.stdin
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, name="kubectl create", daemon=True).start()

    def is_usable(self) -> bool:
        is_young = time.monotonic() - self._start < _LIFE_SECONDS
        return is_young and not self._input.closed and self._kubectl.poll() is None

    def create(self, obj: Json) -> Json:
        with suppress(OSError):  # kubectl has ended, and has said why
            self._input.write(json.dumps(obj).ljust(_LOOKED_AHEAD) + "\n")
            self._input.flush()
        said = ""
        while (line := self._next_line()) is not None:
            before, is_answer, answer = line.partition(self._mark)
            said += before
            if is_answer:
                if said:
                    self._warn(said)
                metadata: Json = json.loads(answer)
                return metadata
        raise KubectlError(f"kubectl create failed: {said.strip()}")

    def end(self) -> None:
        self._close_input()
        try:
            self._kubectl.wait(_ENDING_SECONDS)
        except subprocess.TimeoutExpired:
            self._kubectl.kill()
            self._kubectl.wait()

    def _next_line(self) -> str | None:
        try:
            return self._lines.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            self._close_input()
            return self._lines.get()

    def _close_input(self) -> None:
        with suppress(OSError):
            self._input.close()

    def _read(self) -> None:
        assert self._kubectl.stdout
        with self._kubectl.stdout as output:
            for line in output:
                self._lines.put_nowait(line)
        self._lines.put_nowait(None)
