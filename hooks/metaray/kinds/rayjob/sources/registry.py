"""Which source a spec names."""

from metaray.api.rayjob import RayJobSpec
from metaray.kinds.rayjob.sources.base import ClusterSource
from metaray.kinds.rayjob.sources.own import OwnCluster
from metaray.kinds.rayjob.sources.pool import PoolCluster
from metaray.kinds.rayjob.sources.shared import SharedCluster


def source_for(spec: RayJobSpec) -> type[ClusterSource]:
    if not spec.cluster_selector:
        return OwnCluster
    if spec.shares_a_cluster:
        return SharedCluster
    return PoolCluster
