"""The context and the namespace that kubectl would use now. It asks no cluster."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

from metaray.clients.context import Context
from metaray.clients.errors import NoCluster
from metaray.kube import kinds


def program_with(program: str, kubeconfig: str | None) -> list[str]:
    return [program, *([f"--kubeconfig={kubeconfig}"] if kubeconfig else [])]


def context_and_namespace(program: str, kubeconfig: str | None, context: str | None) -> tuple[Context, str]:
    kubectl = program_with(program, kubeconfig)
    with ThreadPoolExecutor() as pool:
        namespace = pool.submit(_namespace, in_context(kubectl, context))
        found = Context.of(context or _current_context(kubectl), kubeconfig)
    return found, namespace.result()


def in_context(kubectl: list[str], context: str | None) -> list[str]:
    return [*kubectl, f"--context={context}"] if context else kubectl


def _current_context(kubectl: list[str]) -> str | None:
    """A pod that uses its ServiceAccount has none."""
    done = _run([*kubectl, "config", "current-context"])
    return None if done.returncode else done.stdout.strip()


def _namespace(kubectl: list[str]) -> str:
    """No command of kubectl's prints its namespace, which can also be a pod's. This one fills it in, offline."""
    done = _run(
        [*kubectl, "set", "subject", "--local", "--filename=-", "--serviceaccount=:any", "--output=json"],
        json.dumps(kinds.ROLE_BINDING.new("any")),
    )
    if done.returncode:
        raise NoCluster(f"cannot load the cluster's configuration: {done.stderr.strip().removeprefix('error: ')}")
    return json.loads(done.stdout)["subjects"][0].get("namespace") or "default"


def _run(command: list[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, input=stdin, capture_output=True, encoding="utf-8", errors="replace", check=False
        )
    except OSError as error:
        raise NoCluster(f"cannot run {command[0]}: {error.strerror}") from error
