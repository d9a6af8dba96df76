"""Which Helm release a command is about."""

from dataclasses import dataclass

from metaray.kube.json import Json, dig
from metaray.operators import Operators, Workload
from tools.installer.cluster import Cluster
from tools.installer.errors import InstallError
from tools.installer.helm import Release

_FLUX = "helm.toolkit.fluxcd.io/name"


@dataclass(frozen=True)
class Installation:
    watch_namespace: str
    release: Release
    metadata: Json | None
    """Helm's, if the release exists."""
    values: Json
    """Those that the user has given it."""

    @property
    def options(self) -> list[str]:
        """Those that name it."""
        return options_for(self.watch_namespace)


def scope(watch_namespace: str) -> str:
    return f"the namespace {watch_namespace}" if watch_namespace else "the whole cluster"


def options_for(watch_namespace: str) -> list[str]:
    return [f"--watch-namespace={watch_namespace}"] if watch_namespace else []


def find(cluster: Cluster, operators: Operators, watch_namespace: str, namespace: str | None) -> Installation:
    """The one that serves `watch_namespace`, or else a new one. One that another tool manages is refused."""
    usual = f"metaray-{watch_namespace[:55].rstrip('-')}" if watch_namespace else "metaray"
    release = Release("metaray", namespace or usual)
    for hooks in operators.hooks:
        if hooks.watch_namespace == watch_namespace:
            release = _release_of(hooks)
    if namespace and namespace != release.namespace:
        raise InstallError(f"{scope(watch_namespace)} is served by {release}, not in {namespace}. Leave out -n")
    for hooks in operators.hooks:
        if hooks.namespace == release.namespace and hooks.watch_namespace != watch_namespace:
            option = f"--watch-namespace={hooks.watch_namespace}" if hooks.watch_namespace else "no --watch-namespace"
            raise InstallError(
                f"the installation in {hooks.namespace} serves {scope(hooks.watch_namespace)}. "
                f"If you mean that one, give {option}. Otherwise name another namespace with -n"
            )
    metadata = cluster.helm.metadata(release)
    if metadata and metadata["chart"] != "metaray":
        raise InstallError(f"{release} is of the chart {metadata['chart']}. Change metaray through that chart")
    if not metadata and watch_namespace in operators.installations:
        raise InstallError(
            "metaray's controllers are there with no Helm release, as after `metaray manifests` or `make dev`. "
            "Change them in that way, or remove them with the script that `metaray migrate --uninstall` prints"
        )
    return Installation(watch_namespace, release, metadata, cluster.helm.values(release) if metadata else {})


def _release_of(hooks: Workload) -> Release:
    if _FLUX in hooks.labels:
        raise InstallError(
            f"metaray in {hooks.namespace} belongs to Flux. Change its HelmRelease {hooks.labels[_FLUX]}"
        )
    name = dig(hooks.json, "metadata", "annotations", "meta.helm.sh/release-name")
    if not name:
        raise InstallError(
            f"metaray in {hooks.namespace} was installed without Helm, as from the plain manifests or by Argo CD. "
            "Change it in that way, or first remove it as in docs/install.md#remove"
        )
    return Release(name, hooks.namespace)
