"""Small HTTP servers on the loopback address, for tests to play Kubernetes and Ray with."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from metaray.kube import kinds
from tests.world.store import matches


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
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

        do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer((host, 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.handle_error = lambda *_: None  # a client may hang up
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"{host}:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


class ApiServer:
    """Answers GETs from a list of objects, and notes every request."""

    def __init__(self, objects):
        self.objects, self.requests, self.special = objects, [], {}

    def __call__(self, request):
        url = urlsplit(request.path)
        self.requests.append((request.command, url.path))
        if url.path in self.special:
            return self.special[url.path]
        parts = url.path.split("/")[1:]
        version, rest = (parts[1], parts[2:]) if parts[0] == "api" else ("/".join(parts[1:3]), parts[3:])
        namespace, rest = (rest[1], rest[2:]) if len(rest) > 2 and rest[0] == "namespaces" else (None, rest)
        if not rest:
            return 200, {"resources": [{"name": kind.plural} for kind in kinds.BY_KEY.values()]}
        selector = dict(
            pair.split("=") for pair in parse_qs(url.query).get("labelSelector", [""])[0].split(",") if pair
        )
        found = [
            obj
            for obj in self.objects()
            if obj["apiVersion"] == version and rest[0] in (obj["kind"].lower() + "s", obj["kind"].lower() + "es")
            if namespace in (None, obj["metadata"].get("namespace")) and matches(obj, selector)
        ]
        if len(rest) == 1:
            return 200, {"items": found}
        return next(((200, obj) for obj in found if obj["metadata"]["name"] == rest[1]), (404, {}))


def write_kubeconfig(path, address):
    context = {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "team"}}
    clusters, users = [{"name": "test", "cluster": {"server": f"http://{address}"}}], [{"name": "test", "user": {}}]
    path.write_text(
        json.dumps({"current-context": "test", "contexts": [context], "clusters": clusters, "users": users})
    )
    return str(path)
