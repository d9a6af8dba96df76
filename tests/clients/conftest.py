import json
import os
import ssl
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.certificates import make_certificate, make_intermediate, server_context
from tests.servers import serving

NAMES = "DNS:api.test,IP:127.0.0.1,IP:0.0.0.0"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user who has no kubeconfig and no proxy yet."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("KUBE", "POD_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def echo(request):
    """Says who has asked whom for what."""
    certificate = request.connection.getpeercert() or {}
    return 200, {
        "port": request.server.server_port,
        "path": request.path,
        "certificate": certificate.get("subject", [[[None, None]]])[0][0][1],
        **{name: request.headers.get_all(name) for name in ("Authorization", "Impersonate-User", "Impersonate-Group")},
        "X-Ray-Authorization": request.headers["X-Ray-Authorization"],
    }


@pytest.fixture
def clusters(home):
    """Starts API servers whose CA is an intermediate, and writes kubeconfigs for them."""
    authority = make_intermediate(home)
    with ExitStack() as stack:

        def start(respond=echo, names=NAMES):
            tls = server_context(*make_certificate(home, names, issuer=authority))
            tls.verify_mode = ssl.CERT_OPTIONAL
            tls.load_verify_locations(home / "root.crt")
            tls.load_verify_locations(authority[0])
            return int(stack.enter_context(serving(respond, tls=tls)).partition(":")[2])

        def write(port, name="a", host="127.0.0.1", cluster=None, user=None, file=None, **context):
            path = home / (file or name)
            path.parent.mkdir(exist_ok=True)
            cluster = {"server": f"https://{host}:{port}", "certificate-authority": str(authority[0])} | (cluster or {})
            kubeconfig = {
                "current-context": name,
                "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
                "clusters": [{"name": name, "cluster": cluster}],
                "users": [{"name": name, "user": user or {"token": name}}],
            }
            path.write_text(json.dumps(kubeconfig))
            return str(path)

        yield SimpleNamespace(start=start, write=write, authority=authority)
