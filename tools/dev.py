"""Runs metaray from the checkout against the cluster of KUBECONFIG: the hooks, nginx and Metacontroller."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from metaray import operators
from metaray.clients.blocking import opened
from metaray.install import admission, controllers, crds, proxy
from metaray.kube import kinds
from metaray.kube.json import Json
from tools import dev_proxy

HOW_TO_GET_IT = (
    "metacontroller is not on PATH. Get the program of release v4.17.2 from the Metacontroller project "
    "(metacontroller/metacontroller on GitHub), and add its directory to PATH."
)
_WITHOUT_PROXY = "Metacontroller will cache every pod and Secret of the cluster, and be slow to recover from an outage."


def kubectl(*arguments: str, objects: list[Json] | None = None, check: bool = True) -> str:
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}) if objects else ""
    done = subprocess.run(["kubectl", *arguments], input=listed, stdout=subprocess.PIPE, text=True, check=False)
    if check and done.returncode:
        sys.exit(f"kubectl {arguments[0]} failed")
    return done.stdout


def wait_until_served(resources: set[str]) -> set[str]:
    """All that the cluster serves. `kubectl wait` would fail on a CRD that is too new to have conditions."""
    for _ in range(60):
        served = set(kubectl("api-resources", "-o", "name", check=False).split())
        if resources <= served:
            return served
        time.sleep(0.5)
    sys.exit(f"the cluster does not serve {', '.join(sorted(resources - served))}")


def refuse_a_served_cluster() -> None:
    with opened(None, None) as api:
        found = operators.find(api)
    for workload in (*found.hooks, *found.kuberay):
        if workload.is_running:
            sys.exit(f"{workload.name} runs in {workload.namespace}. `make dev` needs a cluster with no operator")


def install(url: str) -> None:
    present = set(kubectl("get", "crds", "-o", "jsonpath={.items[*].metadata.name}").split())
    definitions = [definition.manifest() for definition in (*crds.RAY, crds.JANITOR)]
    definitions += [crd for crd in crds.of_metacontroller() if crd["metadata"]["name"] not in present]
    kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", objects=definitions)
    served = wait_until_served({crd["metadata"]["name"] for crd in definitions})
    versions = kubectl("api-versions").split()
    optional = [k for k in kinds.BY_KEY.values() if k.api_version in versions and f"{k.plural}.{k.group}" in served]
    objects = [*controllers.controllers(url, optional), controllers.janitor()]
    if f"{admission.POLICY.plural}.{admission.POLICY.group}" in served:
        objects += admission.policies()
    kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", objects=objects)


def wait_until_listening(server: subprocess.Popen[bytes], port: int) -> None:
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    sys.exit(server.returncode)


@dataclass(frozen=True)
class Commands:
    """What to start, in this order."""

    hooks: list[str]
    proxy: list[str] | None
    metacontroller: list[str]
    url: str
    """Where Metacontroller calls the hooks."""


def hooks_command(port: int) -> list[str]:
    return [str(Path(sys.executable).with_name("metaray")), "serve", "--host=127.0.0.1", f"--port={port}"]


@contextmanager
def commands(port: int) -> Iterator[Commands]:
    """They work while the context lasts."""
    hooks = hooks_command(port)
    flags = controllers.FLAGS | {"metrics-address": "0", "health-probe-bind-address": "0"}  # it opens no port
    flags["target-label-selector"] = controllers.SELECTOR
    variables = [f"{name}={os.environ.get(name, value)}" for name, value in controllers.ENVIRONMENT.items()]
    metacontroller = ["env", *variables, "metacontroller", *(f"--{name}={value}" for name, value in flags.items())]
    kubeconfig = json.loads(kubectl("config", "view", "--minify", "--flatten", "--output=json"))
    if reason := dev_proxy.why_not(kubeconfig):
        print(f"Running without nginx, since {reason}. {_WITHOUT_PROXY}", file=sys.stderr, flush=True)
        yield Commands(hooks, None, metacontroller, f"http://127.0.0.1:{port}")
        return
    with TemporaryDirectory(prefix="metaray-proxy-") as directory:
        nginx = dev_proxy.prepare(Path(directory), kubeconfig, port)
        metacontroller.append(f"--kubeconfig={directory}/kubeconfig")
        yield Commands(hooks, nginx, metacontroller, f"http://127.0.0.1:{proxy.HOOKS_PORT}")


def main() -> int:
    if not shutil.which("metacontroller"):
        sys.exit(HOW_TO_GET_IT)
    refuse_a_served_cluster()
    port = int(os.environ.get("METARAY_LISTEN_PORT", "8000"))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with commands(port) as parts:
        install(parts.url)
        children = [subprocess.Popen(parts.hooks)]
        try:
            if parts.proxy:
                children.append(subprocess.Popen(parts.proxy))
                wait_until_listening(children[1], proxy.API_PORT)
            wait_until_listening(children[0], port)
            children.append(subprocess.Popen(parts.metacontroller))
            return os.waitstatus_to_exitcode(os.wait()[1])
        except KeyboardInterrupt:
            return 0
        finally:
            for child in reversed(children):
                child.terminate()
                child.wait()


if __name__ == "__main__":
    sys.exit(main())
