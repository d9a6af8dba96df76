"""One cluster, with the ways to read and to change it. All keep to the context that was current at the start."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from metaray.clients.blocking import Api, opened
from metaray.clients.context import Context
from metaray.clients.kubectl import Kubectl
from metaray.clients.kubectl_context import context_and_namespace
from tools.installer.errors import InstallError
from tools.installer.helm import Helm


@dataclass(frozen=True)
class Cluster:
    context: Context
    api: Api
    kubectl: Kubectl
    helm: Helm
    say: Callable[[str], None]
    """Tells the user what happens."""

    def kubectl_in(self, namespace: str) -> Kubectl:
        return replace(self.kubectl, namespace=namespace)

    def make(self, target: str, *options: str) -> str:
        """A line for the user to paste."""
        return shlex.join(["make", target, f"ARGS={shlex.join([*options, *self.kubectl.flags])}"])


@contextmanager
def connected(kubeconfig: str | None, context: str | None, say: Callable[[str], None]) -> Iterator[Cluster]:
    (program,) = Kubectl().command()
    found, _ = context_and_namespace(program, kubeconfig, context)
    if not found.name:
        raise InstallError("kubectl has no current context. Choose one with `kubectl config use-context`")
    kubectl = Kubectl(kubeconfig, found.name, warn=say)
    server = kubectl.run("config", "view", "--minify", "--output=jsonpath={.clusters[0].cluster.server}")
    say(f"Using the context {found.name}, at {server}")
    helm = Helm.on_path(kubeconfig, found.name)
    with opened(kubeconfig, found.name) as api:
        yield Cluster(found, api, kubectl, helm, say)
