"""The steps of a move that stop and start operators, so that only one serves a namespace at any time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import click

from metaray.cli import operators
from metaray.cli.operators import Operators, Workload
from metaray.clients.blocking import Api
from metaray.install import controllers
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind

_FLAG = "watch-namespace"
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


def _stop(workload: Workload) -> list[Command]:
    return [
        _scale(workload, 0),
        ["wait", "-n", workload.namespace, "--for=delete", "pods", "-l", workload.selector, "--timeout=5m"],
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


def stop_kuberay(api: Api, found: Operators, only: str) -> Iterator[Step]:
    """Takes the namespace `only` from KubeRay, or else all."""
    running, stays = [workload for workload in found.kuberay if workload.is_running], False
    if not running:
        yield Step("No Deployment of KubeRay is running. If it runs in another way, stop it first.", [])
    for workload in running:
        theirs = operators.namespaces_of_kuberay(api, workload) if only else []
        others = (
            [name for name in theirs or _namespaces(api) if name not in (only, *found.installations)] if only else []
        )
        stays = stays or bool(others)
        if not others:
            yield Step("Stop KubeRay. Its pods and jobs run on.", _stop(workload))
        elif theirs and only not in theirs:
            yield Step(f"KubeRay runs on as {workload.name}, since it does not serve {only}.", [])
        elif "" in found.installations:
            raise click.ClickException(
                f"KubeRay serves other namespaces than {only} as {workload.name}, and so does metaray. "
                "Run this without -n to move them all, or add --stop-kuberay to stop it and move only this one"
            )
        else:
            yield _confine(workload, others)
    may_run_unseen = bool(only) and not found.kuberay
    if not stays and not may_run_unseen and (webhooks := _kuberay_webhooks(api)):
        yield Step("Remove KubeRay's admission webhooks, which would now refuse every change.", webhooks)


def start_kuberay(api: Api, found: Operators, only: str) -> Iterator[Step]:
    """Gives KubeRay the namespace `only`, or else all that metaray has served."""
    wanted = [only] if only else [own for own in found.installations if own]
    remaining = {own for own in found.installations if own and own not in wanted}
    for workload in found.kuberay:
        theirs = operators.namespaces_of_kuberay(api, workload)
        may_take_ours = bool(remaining) and (not theirs or not remaining.isdisjoint(theirs))
        if may_take_ours or (theirs and not set(wanted) <= set(theirs)):
            namespaces = [name for name in theirs or _namespaces(api) if name not in remaining]
            yield _confine(workload, list(dict.fromkeys([*namespaces, *wanted])))
        elif not workload.is_running:
            yield Step("Start KubeRay.", [_scale(workload, 1)])
    if not found.kuberay:
        yield Step("Then install or start KubeRay.", [])


def stop_metaray(found: Operators, only: str) -> Step:
    """Stops the installation for the namespace `only`, or else all."""
    stopped = [only] if only else found.installations or [""]
    ours = [w for w in found.metacontrollers if w.is_ours and w.is_running and w.watch_namespace in stopped]
    deletions = [
        ["delete", "--ignore-not-found", f"{obj['kind'].lower()}/{obj['metadata']['name']}{controllers.suffix(own)}"]
        for own in stopped
        for obj in controllers.controllers("")
    ]
    return Step("Stop metaray. Its pods and jobs run on.", [*(c for w in ours for c in _stop(w)), *deletions])


def _namespaces(api: Api) -> list[str]:
    return [found["metadata"]["name"] for found in api.list(kinds.NAMESPACE, metadata_only=True)]


def _confine(workload: Workload, namespaces: list[str]) -> Step:
    names = ",".join(namespaces)
    if workload.flag("config"):
        raise click.ClickException(
            f"{workload.name} in {workload.namespace} takes its settings from a file. "
            f"Set `watchNamespace: {names}` there, restart it, and run this command again"
        )
    containers = workload.pod["containers"]
    index = next((i for i, container in enumerate(containers) if "kuberay" in container.get("image", "")), 0)
    words = containers[index].get("args", [])
    kept = [
        w for before, w in pairwise(["", *words]) if _FLAG not in (w.lstrip("-").partition("=")[0], before.lstrip("-"))
    ]
    change = {
        "op": "add",
        "path": f"/spec/template/spec/containers/{index}/args",
        "value": [*kept, f"--{_FLAG}={names}"],
    }
    patch = ["patch", "-n", workload.namespace, workload.name, "--type=json", "-p", json.dumps([change])]
    title = (
        "Have KubeRay serve exactly these namespaces. Set its chart's watchNamespace too, or an upgrade undoes this."
    )
    if not workload.flag(_FLAG):
        click.echo("Warning: KubeRay will serve only the namespaces that exist now. Add later ones yourself", err=True)
    return Step(title, [*_stop(workload), patch, _scale(workload, workload.json["spec"].get("replicas") or 1)])


def _scale(workload: Workload, replicas: int) -> Command:
    return ["scale", "-n", workload.namespace, workload.name, f"--replicas={replicas}"]
