"""`status.lastUpdateTime`, which KubeRay gives a RayCluster and a RayService."""

from metaray.api.raycluster import RayClusterStatus
from metaray.api.rayservice import RayServiceStatus
from metaray.kube.json import Json
from metaray.reconcile.sync import Sync


def stamped(sync: Sync, status: RayClusterStatus | RayServiceStatus) -> Json:
    """The status as JSON, with a new time only if something else in it is new."""
    if status.as_json() != sync.parent.status:
        status.last_update_time = sync.stamp
    return status.as_json()
