"""Which clusters have something to clean up. Only those get a finalizer.

Metacontroller gives one to every parent of a controller that has a finalize hook. So RayClusters have two controllers,
and a decorator's label moves a cluster to the one with that hook.
"""

from metaray.api.raycluster import RayClusterSpec
from metaray.kinds.raycluster.features import fault_tolerance
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import labels
from metaray.protocol.response import Answer
from metaray.reconcile.sync import Sync

_RECHECK_SECONDS = 1


def is_needed(sync: Sync) -> bool:
    """A spec that cannot be read changes nothing."""
    spec = sync.spec(RayClusterSpec).model
    if not spec or not spec.head_group_spec.containers:
        return labels.NEEDS_CLEANUP in sync.meta.labels
    return bool(spec.idle_termination_options) or fault_tolerance.uses_redis(Cluster(sync.meta, spec, sync.settings))


def decide(sync: Sync) -> Answer:
    if sync.meta.is_terminating or not sync.is_ours:
        return Answer({})
    wanted = "true" if is_needed(sync) else None
    if sync.meta.labels.get(labels.NEEDS_CLEANUP) == wanted:
        return Answer({})
    # Metacontroller swallows a conflict with a status write, and does not call us for that write.
    return Answer({"labels": {labels.NEEDS_CLEANUP: wanted}, "resyncAfterSeconds": _RECHECK_SECONDS})
