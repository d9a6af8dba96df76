"""`metaray migrate`: the commands that hand running objects from one operator to the other."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import click

from metaray.cli import operators, spec_edits
from metaray.cli.options import cluster_options, namespace_option, output_option, show
from metaray.cluster.template.hashes import OPERATOR_VERSION, OUR_VERSION
from metaray.decision.lifecycle import OUR_FINALIZER
from metaray.explain import owner_tree
from metaray.explain.owner_tree import KUBERAY_FINALIZERS, Resource
from metaray.install import controllers, crds
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.readers.blocking import Api, opened

_WEBHOOKS = [
    Kind("admissionregistration.k8s.io/v1", f"{sort}WebhookConfiguration", f"{sort.lower()}webhookconfigurations")
    for sort in ("Validating", "Mutating")
]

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
    without_token = [command for parent in found for command in _patch(parent, spec_edits.keep_auth_off(api, parent))]
    if without_token:
        yield Step("Keep the clusters that run without a token as they are. metaray's default is one.", without_token)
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
    tokens = [command for parent in found for command in _patch(parent, spec_edits.keep_auth_on(api, parent))]
    yield Step(
        "Write down the token auth that metaray turns on by default, since KubeRay would not know of it.", tokens
    )
    images = [container.get("image", "") for workload in installed.kuberay for container in workload.pod["containers"]]
    if templates := [c for parent in found for c in _patch(parent, spec_edits.job_template_for(parent, images))]:
        yield Step("Write each cron job's template in the one form that KubeRay reads.", templates)
    if heads := [command for parent in found for command in _outdate_hash(parent)]:
        yield Step("Have KubeRay renew the spec's hash on its own heads, or it would recreate their clusters.", heads)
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
        service = dig(hook, "clientConfig", "service") or {}
        of_ray_kinds = "-ray-io-" in service.get("path", "") and "kueue" not in service["name"]
        of_pods = service.get("path") in ("/mutate-v1-pod", "/mutate-v1-pod-binding")
        return hook["name"].endswith(".kb.io") and (of_ray_kinds or of_pods)

    return [
        ["delete", f"{kind.plural}/{found['metadata']['name']}"]
        for kind in _WEBHOOKS
        for found in api.list(kind)
        if all(map(is_kuberays, found.get("webhooks") or []))
        if any(hook["name"] != "mpod.kb.io" for hook in found.get("webhooks") or [])  # many operators have that one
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
    command = _on(parent.kind, parent.meta, "patch", parent.meta.name, "--type=json", "-p", json.dumps(operations))
    return [command] if operations else []


def _without_finalizers(parent: Resource, prefixes: tuple[str, ...], add: str | None = None) -> list[Command]:
    """The patch fails, instead of removing another's finalizer, if the list has changed since it was printed."""
    operations: list[Json] = []
    for index, name in reversed(list(enumerate(parent.meta.finalizers))):
        if name.startswith(prefixes):
            path = f"/metadata/finalizers/{index}"
            change = {"op": "replace", "path": path, "value": add} if add else {"op": "remove", "path": path}
            operations += [{"op": "test", "path": path, "value": name}, change]
    return _patch(parent, operations)


def _outdate_hash(parent: Resource) -> Iterator[Command]:
    """A head that KubeRay made has the hash of the spec as it was then. KubeRay trusts only its own version's."""
    for head in parent.children:
        if head.kind is kinds.POD and head.meta.annotations.get(OPERATOR_VERSION, OUR_VERSION) != OUR_VERSION:
            yield _on(kinds.POD, parent.meta, "annotate", head.meta.name, "--overwrite", f"{OPERATOR_VERSION}=outdated")


def _hand_back(parent: Resource) -> list[Command]:
    """KubeRay adds its other finalizers whenever they are missing, but a job's only at its start."""
    theirs = KUBERAY_FINALIZERS[0]
    needs_it = parent.kind is kinds.RAY_JOB and theirs not in parent.meta.finalizers and not parent.meta.is_terminating
    return _without_finalizers(parent, (f"{OUR_FINALIZER}metaray-",), theirs if needs_it else None)
