"""`metaray migrate`: the commands that hand running objects from one operator to the other."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import click

from metaray.api.raycluster import RayClusterSpec
from metaray.cli import operators
from metaray.cli.options import cluster_options, namespace_option, output_option, show
from metaray.cluster.features import auth_options
from metaray.cluster.raycluster import Cluster
from metaray.decision.lifecycle import OUR_FINALIZER
from metaray.decision.sync import read_spec
from metaray.explain import owner_tree
from metaray.explain.owner_tree import KUBERAY_FINALIZERS, Resource
from metaray.install import controllers, crds
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.readers.blocking import Api, opened
from metaray.settings import Settings

_WEBHOOKS = [
    Kind("admissionregistration.k8s.io/v1", f"{sort}WebhookConfiguration", f"{sort.lower()}webhookconfigurations")
    for sort in ("Validating", "Mutating")
]
_CLUSTER_SPEC = {"RayCluster": (), "RayJob": ("rayClusterSpec",), "RayService": ("rayClusterConfig",)}

Command = list[str]


@dataclass(frozen=True)
class Step:
    title: str
    commands: list[Command]
    """The arguments of each kubectl command."""


@click.command()
@click.option("--back", is_flag=True, help="From metaray to KubeRay.")
@namespace_option
@click.option("-A", "--all-namespaces", is_flag=True, help="All namespaces, which is the default.")
@cluster_options
@output_option()
def migrate(
    back: bool,
    namespace: str | None,
    all_namespaces: bool,
    kubeconfig: str | None,
    context: str | None,
    output: str | None,
) -> None:
    """Print the steps from KubeRay to metaray, as a shell script. No pod restarts.

    It changes nothing itself. It also mends the labels of objects that were restored from a backup.
    """
    with opened(kubeconfig, context) as api:
        found = owner_tree.parents(api, "" if all_namespaces else namespace or "")
        steps = list(_back(api, found) if back else _forth(api, found))
    kubectl = ["kubectl", *(f"--{k}={v}" for k, v in (("kubeconfig", kubeconfig), ("context", context)) if v)]
    lines = {step.title: [shlex.join([*kubectl, *command]) for command in step.commands] for step in steps}
    if output:
        show({"steps": [{"title": title, "commands": commands} for title, commands in lines.items()]}, output)
        return
    click.echo("#!/bin/sh\nset -eu")
    for title, commands in lines.items():
        click.echo("\n".join([f"\n# {title}", *commands]))


def _forth(api: Api, found: list[Resource]) -> Iterator[Step]:
    running = [workload for workload in operators.find(api).kuberay if workload.is_running]
    if running:
        yield Step("Stop KubeRay. Its pods and jobs run on.", [c for workload in running for c in _stop(workload)])
    else:
        yield Step("No Deployment of KubeRay is running. If it runs in another way, stop it first.", [])
    if webhooks := _kuberay_webhooks(api):
        yield Step("Remove KubeRay's admission webhooks, which would now refuse every change.", webhooks)
    claims = [command for parent in found for command in _claim(parent)]
    yield Step("Label each child with its parent's UID, by which Metacontroller claims it.", claims)
    finalizers = [command for parent in found for command in _without_finalizers(parent, KUBERAY_FINALIZERS)]
    yield Step("Remove KubeRay's finalizers. metaray adds its own.", finalizers)
    if not api.get(crds.COMPOSITE, "", controllers.name_of(kinds.RAY_CLUSTER)):
        install = (
            "helm install metaray ./metacontroller -n metaray --create-namespace --take-ownership --force-conflicts"
        )
        yield Step(f"Then install metaray, over KubeRay's CRDs: {install}", [])


def _back(api: Api, found: list[Resource]) -> Iterator[Step]:
    installed = operators.find(api)
    stop = [command for w in installed.metacontrollers if w.is_ours and w.is_running for command in _stop(w)]
    for controller in controllers.controllers(""):
        stop.append(["delete", "--ignore-not-found", f"{controller['kind'].lower()}/{controller['metadata']['name']}"])
    yield Step("Stop metaray. Its pods and jobs run on.", stop)
    yield Step(
        "Remove metaray's finalizers, and give running jobs KubeRay's.", [c for p in found for c in _hand_back(p)]
    )
    tokens = [command for parent in found for command in _spell_out_auth(parent)]
    yield Step(
        "Write down the token auth that metaray turns on by default, since KubeRay would not know of it.", tokens
    )
    unlabel = [
        _on(kind, parent.meta, "label", "-l", f"{labels.CONTROLLER_UID}={parent.meta.uid}", f"{labels.CONTROLLER_UID}-")
        for parent in found
        for kind in dict.fromkeys(child.kind for child in parent.children)
    ]
    yield Step("Remove Metacontroller's label from the children.", unlabel)
    start = [["scale", "-n", w.namespace, w.name, "--replicas=1"] for w in installed.kuberay if not w.is_running]
    yield Step("Start KubeRay." if start else "Then install or start KubeRay.", start)
    yield Step("Last, `helm uninstall metaray -n metaray`. It keeps the CRDs, and so every object.", [])


def _on(kind: Kind, where: Meta, verb: str, *arguments: str) -> Command:
    return [verb, "-n", where.namespace, f"{kind.plural}.{kind.group}".rstrip("."), *arguments]


def _stop(workload: operators.Workload) -> list[Command]:
    where = ["-n", workload.namespace]
    return [
        ["scale", *where, workload.name, "--replicas=0"],
        ["wait", *where, "--for=delete", "pods", "-l", workload.selector, "--timeout=5m"],
    ]


def _kuberay_webhooks(api: Api) -> list[Command]:
    def is_kuberays(hook: Json) -> bool:
        return (
            "-ray-io-" in (dig(hook, "clientConfig", "service", "path") or "")
            and hook["name"].endswith(".kb.io")
            and ("kueue" not in hook["clientConfig"]["service"]["name"])
        )

    return [
        ["delete", f"{kind.plural}/{found['metadata']['name']}"]
        for kind in _WEBHOOKS
        for found in api.list(kind)
        if found.get("webhooks") and all(map(is_kuberays, found["webhooks"]))
    ]


def _claim(parent: Resource) -> Iterator[Command]:
    mark = "--overwrite", f"{labels.CONTROLLER_UID}={parent.meta.uid}"
    unclaimed = parent.unclaimed
    for kind in dict.fromkeys(child.kind for child in unclaimed):
        if kind is kinds.POD:  # by selector, since pods come and go until KubeRay has stopped
            nodes = f"{labels.CLUSTER}={parent.meta.name},{labels.NODE_TYPE} in (head,worker)"
            yield _on(kind, parent.meta, "label", "-l", nodes, *mark)
        else:
            yield _on(kind, parent.meta, "label", *(c.meta.name for c in unclaimed if c.kind is kind), *mark)


def _patch(parent: Resource, operations: list[Json]) -> list[Command]:
    return [_on(parent.kind, parent.meta, "patch", parent.meta.name, "--type=json", "-p", json.dumps(operations))]


def _without_finalizers(parent: Resource, prefixes: tuple[str, ...], add: str | None = None) -> list[Command]:
    """The patch fails, instead of removing another's finalizer, if the list has changed since it was printed."""
    operations: list[Json] = []
    for index, name in reversed(list(enumerate(parent.meta.finalizers))):
        if name.startswith(prefixes):
            path = f"/metadata/finalizers/{index}"
            change = {"op": "replace", "path": path, "value": add} if add else {"op": "remove", "path": path}
            operations += [{"op": "test", "path": path, "value": name}, change]
    return _patch(parent, operations) if operations else []


def _hand_back(parent: Resource) -> list[Command]:
    """KubeRay adds its other finalizers whenever they are missing, but a job's only at its start."""
    theirs = KUBERAY_FINALIZERS[0]
    needs_it = parent.kind is kinds.RAY_JOB and theirs not in parent.meta.finalizers and not parent.meta.is_terminating
    return _without_finalizers(parent, (f"{OUR_FINALIZER}metaray-",), theirs if needs_it else None)


def _spell_out_auth(parent: Resource) -> list[Command]:
    if parent.kind.name not in _CLUSTER_SPEC:
        return []
    path = ("spec", *_CLUSTER_SPEC[parent.kind.name])
    spec, _ = read_spec(RayClusterSpec, dig(parent.json, *path) or {})
    cluster = Cluster(parent.meta, spec, Settings()) if spec and spec.head_group_spec.containers else None
    if not cluster or not cluster.release or not auth_options.is_on_by_default(cluster):
        return []
    options = (dig(parent.json, *path, "authOptions") or {}) | {"mode": "token"}
    values = {"authOptions": options, "rayVersion": cluster.spec.ray_version or str(cluster.release)}
    return _patch(
        parent, [{"op": "add", "path": f"/{'/'.join(path)}/{key}", "value": value} for key, value in values.items()]
    )
