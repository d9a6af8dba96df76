"""Small HTTP servers on the loopback address, for tests to play Kubernetes and Ray with."""

import json
import re
import socket
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from metaray.kube import kinds
from metaray.kube.json import dig


def _has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


needs_ipv6 = pytest.mark.skipif(not _has_ipv6(), reason="this machine has no IPv6")


class Cut(bytes):
    """A body after which the connection breaks, before the answer has ended."""


@contextmanager
def serving(respond, host="127.0.0.1", tls=None):
    """Serves `respond(request) -> (code, body)`, and yields the address. None means that it has answered itself."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if answer := respond(self):
                code, body = answer
                content = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(code)
                self.send_header("Content-Type", "text/plain" if isinstance(body, bytes) else "application/json")
                self.send_header("Content-Length", str(len(content) + 1 if isinstance(body, Cut) else len(content)))
                self.end_headers()
                self.wfile.write(content)

        do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    server = Server((host, 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.handle_error = lambda *_: None  # a client may hang up
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"[{host}]:{server.server_port}" if ":" in host else f"{host}:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


def is_selected(obj, selector):
    """By terms of the forms `key`, `key=value` and `key in (a,b)`."""
    labels = obj["metadata"].get("labels", {})
    for key, value, values in re.findall(r"([^,= ]+)(?:=([^,]*)| in \((.*?)\))?", selector):
        allowed = [value] if value else values.split(",")
        if key not in labels or ((value or values) and labels[key] not in allowed):
            return False
    return True


class ApiServer:
    """Answers GETs and watches from a list of objects, and notes every request.

    `special` has the answers for some paths, or functions that give them. With `refusal`, every path has that answer.
    """

    def __init__(self, objects):
        self.objects, self.requests, self.special, self.refusal = objects, [], {}, None
        self.lists = []
        """The path of each list that it has answered."""
        self.lock, self.is_open, self._versions = threading.RLock(), True, []

    def __call__(self, request):
        url = urlsplit(request.path)
        self.requests.append((request.command, url.path))
        if answer := self.refusal or self.special.get(url.path):
            return answer(request) if callable(answer) else answer
        return self.as_usual(request)

    def as_usual(self, request):
        url = urlsplit(request.path)
        parts = url.path.split("/")[1:]
        version, rest = (parts[1], parts[2:]) if parts[0] == "api" else ("/".join(parts[1:3]), parts[3:])
        namespace, rest = (rest[1], rest[2:]) if len(rest) > 2 and rest[0] == "namespaces" else (None, rest)
        if not rest:
            return 200, {"resources": [{"name": kind.plural} for kind in (*kinds.RAY, *kinds.BY_KEY.values())]}
        query = dict(parse_qsl(url.query))
        fields = dict(pair.split("=") for pair in query.get("fieldSelector", "").split(",") if pair)

        def find():
            with self.lock:
                found = [
                    obj
                    for obj in self.objects()
                    if obj["apiVersion"] == version and rest[0] in (obj["kind"].lower() + end for end in ("s", "es"))
                    if namespace in (None, obj["metadata"].get("namespace"))
                    and is_selected(obj, query.get("labelSelector", ""))
                    if all(dig(obj, *field.split(".")) == value for field, value in fields.items())
                ]
                return json.loads(json.dumps(found))

        if "watch" in query:
            return self._watch(request, query, find)
        if len(rest) == 1:
            self.lists.append(url.path)
            with self.lock:
                self._versions.append(find())
                return 200, {"items": self._versions[-1], "metadata": {"resourceVersion": str(len(self._versions) - 1)}}
        return next(((200, obj) for obj in find() if obj["metadata"]["name"] == rest[1]), (404, {}))

    def _watch(self, request, query, find):
        known, end = self._versions[int(query["resourceVersion"])], time.monotonic() + float(query["timeoutSeconds"])
        request.send_response(200)
        request.end_headers()
        while self.is_open and not self.refusal:
            present = find()
            before, after = ({obj["metadata"]["uid"]: obj for obj in objects} for objects in (known, present))
            events = [("MODIFIED", obj) for uid, obj in after.items() if before.get(uid) != obj]
            for type, obj in events + [("DELETED", obj) for uid, obj in before.items() if uid not in after]:
                request.wfile.write(json.dumps({"type": type, "object": obj}).encode() + b"\n")
            known = present
            if time.monotonic() > end:
                with self.lock:
                    self._versions.append(known)
                    place = {"metadata": {"resourceVersion": str(len(self._versions) - 1)}}
                request.wfile.write(json.dumps({"type": "BOOKMARK", "object": place}).encode() + b"\n")
                return
            time.sleep(0.05)
        request.wfile.write(b'{"type": "ERROR", "object": {"code": 410}}\n')


def write_kubeconfig(path, address):
    context = {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "team"}}
    clusters, users = [{"name": "test", "cluster": {"server": f"http://{address}"}}], [{"name": "test", "user": {}}]
    path.write_text(
        json.dumps({"current-context": "test", "contexts": [context], "clusters": clusters, "users": users})
    )
    return str(path)
