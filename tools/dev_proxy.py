"""The chart's nginx, for a Metacontroller that runs on this machine with the credentials of KUBECONFIG."""

import json
import shutil
import subprocess
from base64 import b64decode
from pathlib import Path
from urllib.parse import urlsplit

from metaray.install import proxy
from metaray.kube.json import Json

SOURCE = Path(__file__).resolve().parent.parent / "metacontroller/proxy"


def why_not(kubeconfig: Json) -> str:
    """Why nginx cannot be used, if it cannot."""
    cluster = kubeconfig["clusters"][0]["cluster"]
    server = urlsplit(cluster["server"])
    if missing := [program for program in ("nginx", "openssl") if not shutil.which(program)]:
        return f"{missing[0]} is not on PATH"
    if server.scheme != "https" or server.path.strip("/") or "proxy-url" in cluster:
        return "the kubeconfig does not lead straight to the API server"
    return "" if "certificate-authority-data" in cluster else "the kubeconfig has no CA to verify the API server with"


def prepare(directory: Path, kubeconfig: Json, hooks_port: int, **variables: object) -> list[str]:
    """Writes nginx's files and Metacontroller's `kubeconfig` into a directory, and returns nginx's command."""
    cluster, user = kubeconfig["clusters"][0]["cluster"], dict(kubeconfig["users"][0]["user"])
    server, files = urlsplit(cluster["server"]), directory / "files"
    files.mkdir()
    shutil.copy(SOURCE / "nginx.conf", files)
    for name, document in proxy.fixed_answers().items():
        (files / name).write_text(json.dumps(document))
    (files / "ca.crt").write_bytes(b64decode(cluster["certificate-authority-data"]))
    identity = [b64decode(user.pop(key)) for key in ("client-certificate-data", "client-key-data") if key in user]
    (files / "client.pem").write_bytes(b"\n".join(identity))
    variables = {
        "PROXY_FILES": files,
        "API_PORT": proxy.API_PORT,
        "API_SERVER": f"{server.hostname}:{server.port or 443}",
        "API_SERVER_CA": files / "ca.crt",
        "API_SERVER_NAME": cluster.get("tls-server-name", ""),
        "API_CLIENT_CERTIFICATE": files / "client.pem" if identity else "",  # TLS ends at nginx, so it has to show this
        "HOOKS_PORT": proxy.HOOKS_PORT,
        "HOOKS": f"127.0.0.1:{hooks_port}",
        "WATCH_NAMESPACE": "",
        **variables,
    }
    subprocess.run(["sh", SOURCE / "run.sh", "certificate"], cwd=directory, check=True, capture_output=True)
    loopback = {"server": f"https://127.0.0.1:{variables['API_PORT']}", "certificate-authority": "loopback.crt"}
    own = {
        "current-context": "proxy",
        "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
        "clusters": [{"name": "proxy", "cluster": loopback}],
        "users": [
            {"name": "proxy", "user": user | {"client-certificate": "loopback.crt", "client-key": "loopback.key"}}
        ],
    }
    (directory / "kubeconfig").write_text(json.dumps(own))
    settings = (f"{name}={value}" for name, value in variables.items())
    return ["env", *settings, "sh", "-c", 'cd "$0" && exec sh "$1"', str(directory), str(SOURCE / "run.sh")]
