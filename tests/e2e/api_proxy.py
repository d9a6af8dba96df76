"""A proxy in front of the real API server, which can be slow, hang or fail."""

import json
import re
import time
from contextlib import contextmanager

import httpx

from metaray.clients.connection import connect
from tests.servers import serving

HANG = "hang"
_PASSED_ON = ("Accept", "Content-Type", "X-Ray-Authorization")


class ApiProxy:
    """`faults` has a status code or `HANG` for each pattern of paths. `user` is who the requests are made as."""

    def __init__(self, upstream, latency):
        self._upstream, self.latency = upstream, latency
        self.faults, self.requests, self.user, self.has_crds = {}, [], None, True

    def __call__(self, request):
        self.requests.append(request.path)
        time.sleep(self.latency)
        if code := self._after_any_hang(request.path):
            return code, {"kind": "Status", "code": code, "message": "the proxy fails on purpose"}
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        if self.user:
            headers["Impersonate-User"] = self.user
        path = request.path if self.has_crds else re.sub(r"^/apis/(meta)?ray\.io", "/apis/absent.io", request.path)
        with self._upstream.stream(request.command, path, headers=headers, content=request.body) as response:
            request.send_response(response.status_code)
            for name in ("Content-Type", "Audit-Id"):
                request.send_header(name, response.headers.get(name, ""))
            request.end_headers()
            for chunk in response.iter_bytes():
                self._after_any_hang(request.path)
                request.wfile.write(chunk)
        self._after_any_hang(request.path)
        return None

    def _after_any_hang(self, path):
        while True:
            fault = next((fault for pattern, fault in list(self.faults.items()) if re.search(pattern, path)), None)
            if fault != HANG:
                return fault
            time.sleep(0.1)


@contextmanager
def proxied(kubeconfig, namespace, latency):
    """Writes a kubeconfig whose context `first` leads through the proxy."""
    connection = connect()
    options = {"verify": connection.tls(), "headers": connection.headers(), "trust_env": False, "timeout": None}
    with httpx.Client(base_url=connection.server, **options) as upstream:
        proxy = ApiProxy(upstream, latency)
        with serving(proxy) as address:
            context = {"name": "first", "context": {"cluster": "first", "user": "nobody", "namespace": namespace}}
            cluster = {"name": "first", "cluster": {"server": f"http://{address}"}}
            entries = {"contexts": [context], "clusters": [cluster], "users": [{"name": "nobody", "user": {}}]}
            kubeconfig.write_text(json.dumps({"current-context": "first", **entries}))
            try:
                yield proxy
            finally:
                proxy.faults.clear()
