"""Joins standard input and output to one connection to the dashboard, and adds the head's own token to each request.

It runs in the head, under a user's `kubectl exec`. Its arguments are the dashboard's host and port. A request's body
must have a `Content-Length`.
"""

from __future__ import annotations

import os
import socket
import sys
import threading
from typing import NoReturn

from metaray.agents.dashboard import Dashboard

GREETING = b"[metaray tunnel] open\n"
"""What comes before it is the output of a login profile."""
CHUNK = 2**16


def pass_requests(dashboard: Dashboard, connection: socket.socket) -> None:
    source = sys.stdin.buffer
    for request_line in source:
        lines, fields = [request_line], {}
        token = dashboard.headers().get("Authorization")  # anew each time, since a token in a file is rotated
        if token:
            lines.append(f"Authorization: {token}\r\n".encode())
        for line in source:
            lines.append(line)
            if line == b"\r\n":
                break
            name, _, value = line.partition(b":")
            fields[name.lower()] = value
        connection.sendall(b"".join(lines))
        left = sys.maxsize if b"upgrade" in fields else int(fields.get(b"content-length", 0))
        while left:
            chunk = source.read1(min(left, CHUNK))  # type: ignore[union-attr]
            if not chunk:
                return
            connection.sendall(chunk)
            left -= len(chunk)


def pass_answers(connection: socket.socket) -> NoReturn:
    try:
        chunk = GREETING
        while chunk:
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
            chunk = connection.recv(CHUNK)
    finally:
        os._exit(0)


def main() -> None:
    host, port = sys.argv[1:]
    dashboard = Dashboard(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    code, text = dashboard.call("GET", "/api/version", timeout=20)  # this also finds out whether Ray wants a token
    if not code:
        sys.exit(f"nothing answers at {dashboard.address} ({text}). Ray may still be starting, or have no dashboard")
    if code in (401, 403):
        sys.exit(f"Ray refuses the token that the head's variables give ({code})")
    connection = socket.create_connection((host, int(port)))
    threading.Thread(target=pass_answers, args=(connection,), daemon=True).start()
    try:
        pass_requests(dashboard, connection)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
