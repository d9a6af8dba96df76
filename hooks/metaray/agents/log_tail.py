"""Prints a job's log once and in order, from Ray's WebSocket and at the end from the whole log."""

from __future__ import annotations

import base64
import contextlib
import io
import os
import socket
import sys
import threading
import time
from typing import Iterator
from urllib.parse import urlencode

from metaray.agents.dashboard import OWN_LINE, Dashboard, parsed

LARGE_LOG = 1_000_000
COUNT_EVERY = 2**18
"""After so many characters we give the count of lines, for a reader to whom a rotation has left only a part."""
LAST_READ_TRIES = 5


class LogTail:
    def __init__(self, ray: Dashboard, job_path: str) -> None:
        self.ray, self.job_path, self.path = ray, job_path, job_path + "/logs"
        self.printed, self.has_ended_well = 0, False
        self.is_inside_a_line = False
        self.lines = self.uncounted = 0
        self.lock = threading.Lock()
        self.closed = threading.Event()
        """Set whenever the stream ends, which it does soon after the job."""
        threading.Thread(target=self.follow, daemon=True).start()

    def follow(self) -> None:
        while True:
            offset, before = 0, self.printed
            with contextlib.suppress(OSError, ValueError):
                for text in self.stream():
                    self.show(offset, text)
                    offset += len(text)
            self.closed.set()
            time.sleep(2 + self.printed / LARGE_LOG)
            if offset <= before:  # the stream ends at the same place each time, as at a byte that is not UTF-8
                self.show(0, self.read() or "")

    def finish(self) -> bool:
        """Prints the rest, and says whether it could. The stream lags, so a log that is small is fetched whole."""
        if self.printed > LARGE_LOG:
            self.closed.clear()
            self.closed.wait(60)
        text = "" if self.printed > LARGE_LOG and self.has_ended_well else self.whole_log()
        self.show(0, text or "")
        self.stop()
        return text is not None

    def whole_log(self) -> str | None:
        for tries in range(LAST_READ_TRIES):
            time.sleep(tries / 2)
            text = self.read()
            if text is not None:
                return text
        return None

    def stop(self) -> None:
        """Has to come before every exit: Python aborts if the thread is writing when it shuts down."""
        self.lock.acquire()
        if self.is_inside_a_line:  # the kubelet would join it with our next line
            self.write("\n")
        if self.printed >= COUNT_EVERY and self.uncounted:
            self.write_count()
        sys.stdout.flush()

    def read(self) -> str | None:
        """The whole log. Where Ray's job API fails on it, its state API sends the file as it is."""
        code, answer = self.ray.call("GET", self.path)
        if code != 500:
            return parsed(answer).get("logs")
        job = parsed(self.ray.call("GET", self.job_path)[1])
        query = {"lines": -1, "submission_id": job.get("submission_id"), "node_id": job.get("driver_node_id")}
        code, text = self.ray.call("GET", "/api/v0/logs/file?" + urlencode(query))
        return io.StringIO(text, newline=None).read() if code == 200 else None  # with the job API's line ends

    def show(self, offset: int, text: str) -> None:
        with self.lock:
            position = max(self.printed - offset, 0)
            self.printed += max(len(text) - position, 0)
            while position < len(text):
                line_end = text.find("\n", position + max(COUNT_EVERY - self.uncounted, 0))
                end = len(text) if line_end < 0 else line_end + 1
                self.write(text[position:end])
                if line_end >= 0:
                    self.write_count()
                position = end
            sys.stdout.flush()

    def write(self, text: str) -> None:
        self.lines += text.count("\n")
        self.uncounted += len(text)
        self.is_inside_a_line = not text.endswith("\n")
        sys.stdout.buffer.write(text.encode(errors="replace"))

    def write_count(self) -> None:
        """On stdout, since only there does it keep its place among the driver's lines."""
        sys.stdout.buffer.write(f"{OWN_LINE}{self.lines} lines so far\n".encode())
        self.uncounted = 0

    def stream(self) -> Iterator[str]:
        host, _, port = self.ray.address.rpartition(":")
        key = base64.b64encode(os.urandom(16)).decode()
        headers = {"Host": self.ray.address, "Upgrade": "websocket", "Connection": "Upgrade", **self.ray.headers()}
        headers.update({"Sec-WebSocket-Key": key, "Sec-WebSocket-Version": "13"})
        lines = [f"GET {self.path}/tail HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
        with socket.create_connection((host, int(port)), 5) as link, link.makefile("rb") as reader:
            link.settimeout(None)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            link.sendall("\r\n".join(lines).encode())
            if b" 101 " not in reader.readline():
                return
            while reader.readline().strip():
                pass
            message = b""
            while True:
                flags, size = reader.read(2)
                if size > 125:
                    size = int.from_bytes(reader.read(2 if size == 126 else 8), "big")
                payload, opcode = reader.read(size), flags & 15
                if opcode == 8 or len(payload) < size:
                    self.has_ended_well = opcode == 8 and payload[:2] in (b"", (1000).to_bytes(2, "big"))
                    return
                if opcode == 9:  # a ping, answered under a mask of zeros
                    link.sendall(bytes([0x8A, 0x80 | size, 0, 0, 0, 0]) + payload)
                elif opcode < 8:
                    message += payload
                    if flags & 128:
                        yield message.decode(errors="replace")
                        message = b""
