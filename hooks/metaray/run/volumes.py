"""`--volume`: a PersistentVolumeClaim in every Ray container of a job's cluster."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from metaray.kube import containers, names
from metaray.kube.json import Json, dig, digest
from metaray.protocol.objects import mappings
from metaray.run.cluster_spec import pod_specs
from metaray.run.errors import BadOption

OPTION = "--volume"
_RAYS_GROUP = 100
"""That of the user in Ray's images."""


@dataclass(frozen=True)
class Volume:
    claim: str
    path: str
    is_read_only: bool = False

    def __str__(self) -> str:
        return f"{self.claim}:{self.path}{':ro' if self.is_read_only else ''}"


def parse(text: str) -> Volume:
    """From `CLAIM:PATH` or `CLAIM:PATH:ro`."""
    claim, _, path = text.removesuffix(":ro").partition(":")
    if not names.is_dns_subdomain(claim) or not path.startswith("/") or ":" in path or not path.strip("/."):
        raise BadOption(OPTION, f"{text!r} must be CLAIM:PATH or CLAIM:PATH:ro, as in data:/mnt/data")
    return Volume(claim, "/" + posixpath.normpath(path).lstrip("/"), text.endswith(":ro"))


def mount(cluster: Json, volumes: Sequence[Volume]) -> None:
    """Edits the valid spec of a cluster that is yet to be created."""
    for volume in volumes:
        for pod_spec in pod_specs(cluster):
            _mount(pod_spec, volume)


def make_writable(cluster: Json, volumes: Sequence[Volume]) -> None:
    """A new disk belongs to root. The kubelet gives it to the pod's `fsGroup`."""
    if all(volume.is_read_only for volume in volumes):
        return
    for pod_spec in pod_specs(cluster):
        pod_spec["securityContext"] = {"fsGroup": _RAYS_GROUP, "fsGroupChangePolicy": "OnRootMismatch"}


def is_in(cluster: Json, volume: Volume) -> bool:
    """Whether every pod of a cluster has it already."""
    return all(_has(pod_spec, volume) for pod_spec in pod_specs(cluster))


def check_sharing(claim: Json, cluster: Json, *, is_of_a_pool: bool) -> str | None:
    """Raises if the cluster's pods cannot all have the claim. Returns a note if they can only on one node."""
    name, modes = claim["metadata"]["name"], set(dig(claim, "spec", "accessModes") or [])
    if not (is_of_a_pool or cluster.get("workerGroupSpecs")) or modes & {"ReadWriteMany", "ReadOnlyMany"}:
        return None
    pods = "the pool's pods" if is_of_a_pool else "the head and the workers"
    if "ReadWriteOncePod" in modes:
        raise BadOption(OPTION, f"claim {name} is ReadWriteOncePod, so {pods} cannot all have it")
    return f"Claim {name} is ReadWriteOnce, so {pods} have to be on one node"


def _mount(pod_spec: Json, volume: Volume) -> None:
    if _has(pod_spec, volume):
        return
    ray = pod_spec["containers"][0]
    if containers.mount_at(ray, volume.path):
        raise BadOption(OPTION, f"container {ray.get('name')} has something else at {volume.path}")
    new = {"name": f"claim-{digest(volume.claim)[:8]}", "persistentVolumeClaim": {"claimName": volume.claim}}
    entry = next(iter(_entries_of(pod_spec, volume.claim)), new)  # a pod that names a claim twice never starts
    options = {"readOnly": True} if volume.is_read_only else {}
    containers.mount(pod_spec, ray, entry, volume.path, **options)


def _has(pod_spec: Json, volume: Volume) -> bool:
    ray = next(iter(mappings(pod_spec.get("containers"))), {})
    mounted = containers.mount_at(ray, volume.path)
    if not mounted or mounted.get("subPath") or mounted.get("subPathExpr"):
        return False
    entry = containers.named(_entries_of(pod_spec, volume.claim), mounted.get("name", ""))
    if not entry:
        return False
    is_read_only = bool(mounted.get("readOnly") or entry["persistentVolumeClaim"].get("readOnly"))
    return is_read_only == volume.is_read_only


def _entries_of(pod_spec: Json, claim: str) -> list[Json]:
    entries = mappings(pod_spec.get("volumes"))
    return [entry for entry in entries if dig(entry, "persistentVolumeClaim", "claimName") == claim]
