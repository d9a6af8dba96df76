"""`gcsFaultToleranceOptions.storage`: the volume of the RocksDB backend."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.cluster_options import GcsStorage
from metaray.kinds.raycluster import child_names
from metaray.kinds.raycluster.features.base import Feature, RayPod, gate_problems
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import containers, kinds, labels
from metaray.kube.containers import env_entry, named, variable
from metaray.kube.json import Json, dig, present
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_VOLUME, _PATH = "gcs-storage", "/data/gcs"
_ENV = {"RAY_gcs_storage": "rocksdb", "RAY_gcs_storage_path": _PATH}
_FIELD = "gcsFaultToleranceOptions"


def configure(pod: RayPod) -> None:
    storage = _storage(pod.cluster)
    if not storage or not pod.group.is_head:
        return
    claim = storage.claim_name or child_names.gcs_claim(pod.cluster.name)
    volume = {"name": _VOLUME, "persistentVolumeClaim": {"claimName": claim}}
    containers.mount(pod.spec, pod.ray, volume, _PATH, **present(subPath=storage.sub_path))
    containers.append(pod.ray, "env", *(variable(name, value) for name, value in _ENV.items()))


def provide_claim(sync: Sync, draft: Draft, cluster: Cluster) -> Wait | None:
    storage, name = _storage(cluster), child_names.gcs_claim(cluster.name)
    if not storage or storage.claim_name:
        return None
    spec: Json = {
        "accessModes": storage.access_modes or ["ReadWriteOnce"],
        "resources": {"requests": {"storage": storage.size or "1Gi"}},
    }
    if storage.storage_class_name is not None:
        spec["storageClassName"] = storage.storage_class_name
    observed = sync.children.get(kinds.VOLUME_CLAIM, name)
    claim = kinds.VOLUME_CLAIM.new(name, {labels.CLUSTER: cluster.name}, spec=observed.spec if observed else spec)
    if storage.deletion_policy == "Retain":
        claim["metadata"]["ownerReferences"] = [sync.lasting_owner()]
    elif observed and "ownerReferences" in (dig(observed.metadata.last_applied, "metadata") or {}):
        claim["metadata"]["ownerReferences"] = []  # leaving the key out would remove the cluster's reference too
    exists = draft.provide(claim, "the head keeps its state in RocksDB")
    return None if exists else Wait(Cause.CREATING, "Waiting for the head's PersistentVolumeClaim")


def problems(cluster: Cluster) -> Iterator[Problem]:
    options, storage = cluster.spec.gcs_fault_tolerance_options, _storage(cluster)
    if options and options.storage and not storage:
        yield Problem((_FIELD, "storage"), "needs the backend rocksdb")
    if not options or not storage:
        return
    yield from gate_problems(cluster, "GCSFaultToleranceEmbeddedStorage", _FIELD, "backend")
    for field in sorted(options.as_json().keys() - {"backend", "storage"}):
        yield Problem((_FIELD, field), "cannot be combined with the backend rocksdb")
    if storage.claim_name and (storage.size or storage.storage_class_name or storage.access_modes):
        yield Problem((_FIELD, "storage", "claimName"), "cannot be combined with size, storageClassName or accessModes")
    ray, template = cluster.head.ray_container, ("headGroupSpec", "template", "spec")
    for name in _ENV:
        if env_entry(ray, name):
            yield Problem((*template, "containers", 0, "env"), f"cannot set {name} with the backend rocksdb")
    taken = [*cluster.head.pod_spec.get("volumes", []), *ray.get("volumeMounts", [])]
    if named(taken, _VOLUME) or containers.mount_at(ray, _PATH):
        yield Problem(template, f"cannot use the volume name {_VOLUME} or the path {_PATH} with the backend rocksdb")


def _storage(cluster: Cluster) -> GcsStorage | None:
    options = cluster.spec.gcs_fault_tolerance_options
    if not options or options.backend != "rocksdb":
        return None
    return options.storage or GcsStorage()


FEATURE = Feature(problems=problems, children=provide_claim, configure=configure)
