"""`make uninstall`: removes the operator and its finalizers, and no Ray object."""

import time
from pathlib import Path

from metaray import operators
from metaray.clients.kubectl import KubectlError
from metaray.kinds.raycluster.cleanup import idle_finalizer
from metaray.kube import kinds
from metaray.kube.json import dig
from metaray.migrate import object_commands, operator_steps
from metaray.migrate.steps import Command
from metaray.operators import Operators
from metaray.reconcile.lifecycle import OUR_FINALIZER
from metaray.view.owner_tree import Resource
from tools.installer import collisions, leftovers, releases, values, wheel
from tools.installer.cluster import Cluster
from tools.installer.errors import InstallError
from tools.installer.releases import Installation


def uninstall(cluster: Cluster, watch_namespace: str, namespace: str | None, seconds: int) -> None:
    """Each step can be repeated, so it also finishes what an interruption or a plain `helm uninstall` has left."""
    found = operators.find(cluster.api)
    installation = releases.find(cluster, found, watch_namespace, namespace)
    release = installation.release
    _refuse_others(cluster, found, installation)

    if installation.metadata:
        cluster.say(f"Removing {release}, which serves {releases.scope(watch_namespace)}")
        if any(dig(hooks.json, "status", "readyReplicas") for hooks in found.hooks):
            _wait_for_deletions(cluster, watch_namespace, seconds)
        if watch_namespace in found.installations:
            for command in operator_steps.stop_metaray(found, watch_namespace).commands:
                cluster.kubectl.run(*command)
    else:
        cluster.say(f"There is no release of metaray for {releases.scope(watch_namespace)}")

    objects = _objects(cluster, watch_namespace)  # only now, since a running Metacontroller adds finalizers
    namespaces = {resource.meta.namespace for resource in objects}
    of_kuberay = {name for name in namespaces if collisions.kuberays_of(cluster, found, name)}
    for resource in objects:
        _release(cluster, resource, has_kuberay=resource.meta.namespace in of_kuberay)

    if installation.metadata:
        if saved := values.save(installation, Path.cwd()):
            cluster.say(f"Your values are saved. To install with them again, give --values={saved.name}")
        cluster.helm.uninstall(release)
        cluster.kubectl_in(release.namespace).run("delete", "--ignore-not-found", "lease/metaray-metacontroller")
    wheel.delete_all(cluster, release.namespace)
    staying = [obj for obj in _objects(cluster, watch_namespace) if obj.meta.namespace not in of_kuberay]
    for line in leftovers.report(cluster, installation, staying, sorted(of_kuberay)):
        cluster.say(line)


def _refuse_others(cluster: Cluster, found: Operators, installation: Installation) -> None:
    """Their objects must keep their finalizers."""
    for other in collisions.others_of(found, installation.watch_namespace):
        if installation.metadata:
            removal = cluster.helm.line("uninstall", installation.release)
            raise InstallError(
                f"another installation serves {releases.scope(other)} too. "
                f"To leave it the objects, run `{removal}`, and then the script that `metaray migrate` prints"
            )
        removal = cluster.make("uninstall", *releases.options_for(other))
        raise InstallError(f"the installation here is for {releases.scope(other)}. To remove it: {removal}")


def _objects(cluster: Cluster, namespace: str) -> list[Resource]:
    return [Resource.of(kind, obj) for kind in kinds.RAY for obj in cluster.api.list(kind, namespace)]


def _ours(resource: Resource) -> list[str]:
    return [name for name in resource.meta.finalizers if name.startswith(f"{OUR_FINALIZER}metaray-")]


def _wait_for_deletions(cluster: Cluster, namespace: str, seconds: int) -> None:
    """Their cleanup, such as stopping a driver or emptying Redis, needs the operator."""
    deadline, has_told = time.monotonic() + seconds, False
    while time.monotonic() < deadline:
        if not any(resource.meta.is_terminating and _ours(resource) for resource in _objects(cluster, namespace)):
            return
        if not has_told:
            cluster.say(f"Waiting up to {seconds} s for the cleanup of objects that are being deleted")
            has_told = True
        time.sleep(1)


def _release(cluster: Cluster, resource: Resource, *, has_kuberay: bool) -> None:
    def commands_for(current: Resource) -> list[Command]:
        of_autoscaler = [] if has_kuberay else [idle_finalizer.FINALIZER]  # only an operator removes it
        return object_commands.remove_finalizers(current, [*_ours(current), *of_autoscaler])

    try:
        for command in commands_for(resource):
            cluster.kubectl.run(*command)
    except KubectlError:  # it may have gone since it was listed, or have lost another finalizer
        live = cluster.api.get(resource.kind, resource.meta.namespace, resource.meta.name)
        for command in commands_for(Resource.of(resource.kind, live)) if live else []:
            cluster.kubectl.run(*command)
    if resource.meta.is_terminating and _ours(resource):
        cluster.say(
            f"{resource.title} in {resource.meta.namespace} was deleted without its cleanup. "
            "Its keys in Redis, or its driver on a shared cluster, may still be there"
        )
