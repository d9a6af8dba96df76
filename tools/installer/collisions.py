"""The other operators that would act on the same objects as an installation."""

from metaray import operators
from metaray.kube import labels
from metaray.operators import Operators, Workload
from tools.installer.cluster import Cluster
from tools.installer.errors import InstallError
from tools.installer.releases import options_for, scope


def refuse(cluster: Cluster, found: Operators, watch_namespace: str, *, has_metacontroller: bool) -> None:
    """`has_metacontroller` says whether the chart brings its own."""
    if running := kuberays_of(cluster, found, watch_namespace):
        migrate = cluster.context.command("metaray", "migrate", namespace=watch_namespace)
        raise InstallError(
            f"KubeRay runs as {running[0].name} in {running[0].namespace}, and both would act on the same objects. "
            "Hand them over first, which restarts no pod (docs/from-kuberay.md):\n"
            f'  export PATH="$PWD/.venv/bin:$PATH"\n  {migrate} > migrate.sh\n  sh migrate.sh\n'
            f"  {cluster.make('install', *options_for(watch_namespace))}"
        )
    for other in others_of(found, watch_namespace):
        raise InstallError(
            f"metaray already serves {scope(other)}, so two installations would act on the same objects.\n"
            f"To upgrade that one: {cluster.make('install', *options_for(other))}\n"
            f"To remove it, which keeps every Ray pod: {cluster.make('uninstall', *options_for(other))}"
        )
    foreign = [workload for workload in found.metacontrollers if workload.is_running and not workload.is_ours]
    for workload in foreign:
        if has_metacontroller and not workload.flag("target-label-selector"):
            raise InstallError(
                f"the Metacontroller {workload.name} in {workload.namespace} would run metaray's controllers too. "
                f"Give it the flag --target-label-selector={labels.PART_OF}!=metaray, or have it run them alone: "
                "docs/install.md#an-existing-metacontroller"
            )


def others_of(found: Operators, watch_namespace: str) -> list[str]:
    """The other installations of metaray that serve a namespace of this one's."""
    return [other for other in found.installations if bool(other) != bool(watch_namespace)]


def kuberays_of(cluster: Cluster, found: Operators, namespace: str) -> list[Workload]:
    """Those that serve a namespace, or any if it is empty."""
    serving = []
    for workload in found.kuberay:
        if workload.is_running:
            theirs = operators.namespaces_of_kuberay(cluster.api, workload)
            if not namespace or not theirs or namespace in theirs:
                serving.append(workload)
    return serving
