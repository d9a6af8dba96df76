"""What stays after `make uninstall`, in words."""

from collections.abc import Iterator

from metaray.kinds.raycluster.cleanup import idle_finalizer
from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.kube.wording import counted, first_few
from metaray.protocol.pod import Pod
from metaray.view.owner_tree import Resource
from tools.installer.cluster import Cluster
from tools.installer.releases import Installation


def report(
    cluster: Cluster, installation: Installation, objects: list[Resource], of_kuberay: list[str]
) -> Iterator[str]:
    """`objects` are those that no operator serves now, and `of_kuberay` the namespaces with others."""
    if of_kuberay:
        yield f"KubeRay serves the Ray objects in {first_few(of_kuberay)}."
    if objects:
        yield "These stay with no operator. Their pods run on, even after a job's end, and nothing replaces a lost one:"
        for namespace in sorted({resource.meta.namespace for resource in objects}):
            yield from _of_namespace(cluster, namespace, [obj for obj in objects if obj.meta.namespace == namespace])
        yield f"To have them served again: {cluster.make('install', *installation.options)}"
    elif not of_kuberay:
        yield "No Ray object is left."
    if installation.metadata:
        yield f"The CRDs and the namespace {installation.release.namespace} stay. To delete a CRD deletes its objects."


def _of_namespace(cluster: Cluster, namespace: str, objects: list[Resource]) -> Iterator[str]:
    pods = map(Pod.model_validate, cluster.api.list(kinds.POD, namespace, labels.NODE_TYPE))
    running = counted(sum(1 for pod in pods if pod.is_alive), "Ray pod")
    own = [resource for resource in objects if not resource.meta.controller] or objects
    yield f"  In {namespace}, with {running}: {first_few([resource.title for resource in own], 10)}"
    plurals = ",".join(dict.fromkeys(resource.kind.plural for resource in own))
    yield f"    To delete them: {cluster.context.command('kubectl', 'delete', plurals, '--all', namespace=namespace)}"
    for resource in objects:
        if resource.meta.finalizers:
            yield f"    {resource.title} keeps another's finalizer: {first_few(resource.meta.finalizers)}"
        if dig(resource.json, "spec", "idleTerminationOptions", "policy") == "Delete":
            yield f"    Delete {resource.title} before it is idle, or its autoscaler adds {idle_finalizer.FINALIZER}"
        if dig(resource.json, "spec", "gcsFaultToleranceOptions", "redisAddress"):
            yield f"    To delete {resource.title} now leaves its keys in Redis"
