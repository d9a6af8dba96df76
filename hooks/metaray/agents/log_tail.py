"""Prints a job's log once and in order, from Ray's WebSocket and at the end from the whole log."""

from __future__ import annotations

import base64
import contextlib
import os
import socket
import sys
import threading
import time
from typing import Iterator

from metaray.agents.dashboard import Dashboard, parsed

LARGE_LOG = 1_000_000


class LogTail:
    def __init__(self, ray: Dashboard, job_path: str) -> None:
        self.ray, self.path = ray, job_path + "/logs"
        self.printed = 0
        self.lock = threading.Lock()
        self.closed = threading.Event()
        """Set whenever the stream ends, which it does soon after the job."""
        threading.Thread(target=self.follow, daemon=True).start()

    def follow(self) -> None:
        while True:
            offset = 0
            with contextlib.suppress(OSError, ValueError):
                for text in self.stream():
                    self.show(offset, text)
                    offset += len(text)
            self.closed.set()
            time.sleep(2)

    def finish(self) -> None:
        """Prints the rest. The stream lags by seconds, so the whole log is fetched unless it is large."""
        if self.printed > LARGE_LOG:
            self.closed.clear()
            self.closed.wait(60)
        else:
            self.show(0, parsed(self.ray.call("GET", self.path)[1]).get("logs", ""))
        self.lock.acquire()  # the thread must not be writing when Python shuts down

    def show(self, offset: int, text: str) -> None:
        with self.lock:
            new = text[max(self.printed - offset, 0) :]
            self.printed += len(new)
            sys.stdout.buffer.write(new.encode(errors="replace"))
            sys.stdout.flush()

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
                    return
                if opcode == 9:  # a ping, answered under a mask of zeros
                    link.sendall(bytes([0x8A, 0x80 | size, 0, 0, 0, 0]) + payload)
                elif opcode < 8:
                    message += payload
                    if flags & 128:
                        yield message.decode(errors="replace")
                        message = b""
