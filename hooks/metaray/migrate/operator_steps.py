"""The steps of a move that stop and start operators, so that only one serves a namespace at any time."""

import json
from collections.abc import Iterator
from itertools import pairwise

from metaray import operators
from metaray.clients.blocking import Api
from metaray.install import controllers
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.migrate.errors import MigrateError
from metaray.migrate.steps import Command, Step
from metaray.operators import Operators, Workload

_FLAG = "watch-namespace"
_ONLY_PRESENT_NAMESPACES = "KubeRay will serve only the namespaces that exist now. Add later ones yourself"
_WEBHOOKS = [
    Kind("admissionregistration.k8s.io/v1", f"{sort}WebhookConfiguration", f"{sort.lower()}webhookconfigurations")
    for sort in ("Validating", "Mutating")
]


def stop_kuberay(api: Api, found: Operators, only: str) -> Iterator[Step]:
    """Takes the namespace `only` from KubeRay, or else all."""
    running = [workload for workload in found.kuberay if workload.is_running]
    if not running:
        yield Step("No Deployment of KubeRay is running. If it runs in another way, stop it first.", [])
    may_run_on = bool(only) and not found.kuberay  # in a way that we do not see
    for workload in running:
        step = _leave_the_others(api, found, workload, only) if only else None
        if step:
            may_run_on = True
            yield step
        else:
            yield Step("Stop KubeRay. Its pods and jobs run on.", _stop(workload))
    if may_run_on:
        return
    if webhooks := _delete_kuberays_webhooks(api):
        yield Step("Remove KubeRay's admission webhooks, which would now refuse every change.", webhooks)


def start_kuberay(api: Api, found: Operators, only: str) -> Iterator[Step]:
    """Gives KubeRay the namespace `only`, or else all that metaray has served."""
    ours = [own for own in found.installations if own]
    wanted = [only] if only else ours
    remaining = set(ours) - set(wanted)
    for workload in found.kuberay:
        theirs = operators.namespaces_of_kuberay(api, workload)
        may_take_ours = bool(remaining) and (not theirs or not remaining.isdisjoint(theirs))
        lacks_some = bool(theirs) and not set(wanted) <= set(theirs)
        if may_take_ours or lacks_some:
            namespaces = [name for name in theirs or _namespaces(api) if name not in remaining]
            yield _confine(workload, list(dict.fromkeys([*namespaces, *wanted])))
        elif not workload.is_running:
            yield Step("Start KubeRay.", [_scale(workload, 1)])
    if not found.kuberay:
        yield Step("Then install or start KubeRay.", [])


def stop_metaray(found: Operators, only: str) -> Step:
    """Stops the installation for the namespace `only`, or else all."""
    installations = found.installations or [""]
    stopped = [only] if only else installations
    commands = []
    for workload in found.metacontrollers:
        if workload.is_ours and workload.is_running and workload.watch_namespace in stopped:
            commands += _stop(workload)
    for own in stopped:
        for controller in controllers.controllers(""):
            name = controller["metadata"]["name"] + controllers.suffix(own)
            commands.append(["delete", "--ignore-not-found", f"{controller['kind'].lower()}/{name}"])
    return Step("Stop metaray. Its pods and jobs run on.", commands)


def install_metaray(only: str) -> Step:
    install = f"make install ARGS=--watch-namespace={only}" if only else "make install"
    return Step(f"Then install metaray, over KubeRay's CRDs: {install}", [])


def uninstall_metaray(found: Operators, only: str) -> Iterator[Step]:
    releases = [
        (hooks.labels.get(labels.INSTANCE, "metaray"), hooks.namespace)
        for hooks in found.hooks
        if not only or hooks.watch_namespace == only
    ]
    for release, namespace in releases or [("metaray", "metaray")]:
        yield Step(f"Last, `helm uninstall {release} -n {namespace}`. It keeps the CRDs, and so every object.", [])


def _leave_the_others(api: Api, found: Operators, kuberay: Workload, only: str) -> Step | None:
    """The step after which KubeRay serves only its other namespaces, or None if it has no others."""
    theirs = operators.namespaces_of_kuberay(api, kuberay)
    others = [name for name in theirs or _namespaces(api) if name != only and name not in found.installations]
    if not others:
        return None
    if theirs and only not in theirs:
        return Step(f"KubeRay runs on as {kuberay.name}, since it does not serve {only}.", [])
    if found.serves_whole_cluster:
        raise MigrateError(
            f"KubeRay serves other namespaces than {only} as {kuberay.name}, and so does metaray. "
            "Run this without -n to move them all, or add --stop-kuberay to stop it and move only this one"
        )
    return _confine(kuberay, others)


def _delete_kuberays_webhooks(api: Api) -> list[Command]:
    commands = []
    for kind in _WEBHOOKS:
        for configuration in api.list(kind):
            hooks = configuration.get("webhooks") or []
            is_distinctive = any(hook["name"] != "mpod.kb.io" for hook in hooks)  # many operators have that one
            if is_distinctive and all(_is_kuberays(hook) for hook in hooks):
                commands.append(["delete", f"{kind.plural}/{configuration['metadata']['name']}"])
    return commands


def _is_kuberays(hook: Json) -> bool:
    service = dig(hook, "clientConfig", "service") or {}
    of_ray_kinds = "-ray-io-" in service.get("path", "") and "kueue" not in service["name"]
    of_pods = service.get("path") in ("/mutate-v1-pod", "/mutate-v1-pod-binding")
    return hook["name"].endswith(".kb.io") and (of_ray_kinds or of_pods)


def _namespaces(api: Api) -> list[str]:
    return [found["metadata"]["name"] for found in api.list(kinds.NAMESPACE, metadata_only=True)]


def _confine(workload: Workload, namespaces: list[str]) -> Step:
    names = ",".join(namespaces)
    if workload.flag("config"):
        raise MigrateError(
            f"{workload.name} in {workload.namespace} takes its settings from a file. "
            f"Set `watchNamespace: {names}` there, restart it, and run this command again"
        )
    containers = workload.pod["containers"]
    index = next((i for i, container in enumerate(containers) if "kuberay" in container.get("image", "")), 0)
    kept = _without_the_flag(containers[index].get("args", []))
    change = {
        "op": "add",
        "path": f"/spec/template/spec/containers/{index}/args",
        "value": [*kept, f"--{_FLAG}={names}"],
    }
    patch = ["patch", "-n", workload.namespace, workload.name, "--type=json", "-p", json.dumps([change])]
    start = _scale(workload, workload.json["spec"].get("replicas") or 1)
    title = (
        "Have KubeRay serve exactly these namespaces. Set its chart's watchNamespace too, or an upgrade undoes this."
    )
    warning = "" if workload.flag(_FLAG) else _ONLY_PRESENT_NAMESPACES
    return Step(title, [*_stop(workload), patch, start], warning)


def _without_the_flag(arguments: list[str]) -> list[str]:
    kept = []
    for before, argument in pairwise(["", *arguments]):
        is_the_flag = argument.lstrip("-").partition("=")[0] == _FLAG
        is_its_value = before.lstrip("-") == _FLAG
        if not is_the_flag and not is_its_value:
            kept.append(argument)
    return kept


def _stop(workload: Workload) -> list[Command]:
    return [
        _scale(workload, 0),
        ["wait", "-n", workload.namespace, "--for=delete", "pods", "-l", workload.selector, "--timeout=5m"],
    ]


def _scale(workload: Workload, replicas: int) -> Command:
    return ["scale", "-n", workload.namespace, workload.name, f"--replicas={replicas}"]
