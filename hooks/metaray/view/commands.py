"""The commands with which a reader can act on an object. The console itself changes nothing."""

import json
import shlex
from collections.abc import Iterator

from metaray.api.rayjob import RayJobSpec
from metaray.kinds.rayjob.validation import suspension_problems
from metaray.kube import kinds
from metaray.kube.json import dig
from metaray.reconcile.sync import read_spec
from metaray.view.owner_tree import Resource


def of(root: Resource, flags: list[str]) -> dict[str, str]:
    """Each under what it does."""
    where = ["-n", root.meta.namespace, *flags]
    return {
        purpose: shlex.join([*words[:1], words[1], *where, *words[2:]])
        for purpose, *words in _words(root, f"{root.kind.name.lower()}/{root.meta.name}")
    }


def _words(root: Resource, target: str) -> Iterator[tuple[str, ...]]:
    name, has_ended = root.meta.name, bool(dig(root.json, "status", "endTime"))
    if root.kind is kinds.RAY_JOB:
        yield "Print its output", "metaray", "logs", *(() if has_ended else ("-f",)), target
    if root.kind in (kinds.RAY_CLUSTER_POOL, kinds.RAY_CLUSTER):
        place = "--cluster" if root.kind is kinds.RAY_CLUSTER else "--pool"
        yield "Run this folder on it", "metaray", "run", place, name, "--", "python", "main.py"
    if root.kind is kinds.RAY_CLUSTER_POOL:
        yield (
            "Keep one more spare",
            "kubectl",
            "scale",
            target,
            f"--replicas={(dig(root.json, 'spec', 'spare') or 0) + 1}",
        )
    if service := dig(root.json, "status", "head", "serviceName"):
        port = "dashboard" if dig(root.json, "status", "endpoints", "dashboard") else 8265  # the number may be a node's
        yield "Reach Ray's dashboard", "kubectl", "port-forward", f"service/{service}", f"8265:{port}"
    yield "Explain it in a terminal", "metaray", "why", target
    if not has_ended and not root.meta.controller:  # an owner would undo the change
        yield "Change it", "kubectl", "edit", target
        if _may_be_suspended(root):
            suspend = not dig(root.json, "spec", "suspend")
            change = json.dumps({"spec": {"suspend": suspend}}, separators=(",", ":"))
            yield "Suspend it" if suspend else "Resume it", "kubectl", "patch", target, "--type=merge", "-p", change
    yield "Delete it", "kubectl", "delete", target


def _may_be_suspended(root: Resource) -> bool:
    if root.kind is not kinds.RAY_JOB:
        return root.kind is not kinds.RAY_CLUSTER_POOL
    spec = read_spec(RayJobSpec, root.json.get("spec") or {}, root.meta.annotations).model
    return bool(spec and not any(suspension_problems(spec)))
