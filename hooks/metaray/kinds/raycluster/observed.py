"""A RayCluster that exists, as a job or a service that uses it sees it."""

from dataclasses import dataclass
from functools import cached_property

from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import RayClusterSpec, RayClusterStatus
from metaray.kinds.raycluster import services
from metaray.kinds.raycluster.features import auth_options
from metaray.kinds.raycluster.ray_auth import RayAuth
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, labels
from metaray.kube.json import Json, json_object
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod
from metaray.reconcile.lookup import Lookup
from metaray.reconcile.sync import Sync, read_spec


@dataclass(frozen=True)
class ObservedCluster:
    cluster: Cluster
    status: RayClusterStatus

    @classmethod
    def of(cls, sync: Lookup, found: Object | None) -> "ObservedCluster | None":
        if not found:
            return None
        spec = read_spec(RayClusterSpec, found.spec, found.metadata.annotations).model
        if not spec or not spec.head_group_spec.containers:
            return None
        meta = found.metadata.model_copy(update={"namespace": sync.meta.namespace})
        return cls(Cluster(meta, spec, sync.settings), RayClusterStatus.from_stored(found.status))

    @property
    def name(self) -> str:
        return self.cluster.name

    @property
    def is_ready(self) -> bool:
        return self.status.state == "ready" and not self.cluster.meta.is_terminating

    @property
    def not_ready(self) -> Wait:
        """What its user waits for while it is not ready."""
        cause = self.status.wait.cause if self.status.wait else Cause.STARTING
        return Wait(cause, f"RayCluster {self.name} is not ready. {self.status.reason}".strip())

    @property
    def pools_runtime_env(self) -> Json:
        """That of the pool which has made it, as it was then."""
        return json_object(self.cluster.meta.annotations.get(labels.RUNTIME_ENV, ""))

    @property
    def head_is_ready(self) -> bool:
        return self.status.is_condition_true("HeadPodReady")

    def unready_head(self, sync: Sync) -> Pod | None:
        """The live head, if Ray is ready in it while the pod is not."""
        name = self.status.head.pod_name
        found = sync.get(kinds.POD, name) if name and not self.head_is_ready else None
        head = Pod.model_validate(found) if found else None
        return head if head and head.is_unready_beside_ray else None

    def ray_is_ready(self, sync: Sync) -> bool:
        """Whether the head can be asked, whatever has become of its sidecars."""
        return self.head_is_ready or bool(self.unready_head(sync))

    @cached_property
    def dashboard_port(self) -> int | None:
        """Its port on the head Service. A headless Service leads to every port, listed or not."""
        spec = services.head_service(self.cluster)["spec"]
        if spec.get("clusterIP") == "None":
            return services.head_ports(self.cluster).get("dashboard", self.cluster.dashboard_port)
        listed: dict[str | None, int] = {port.get("name"): port["port"] for port in spec["ports"]}
        if "dashboard" in listed:
            return listed["dashboard"]
        if self.cluster.dashboard_port in listed.values():
            return self.cluster.dashboard_port
        return None

    @property
    def dashboard_address(self) -> str:
        return f"{self.cluster.head_host}:{self.dashboard_port}" if self.dashboard_port else ""

    def auth(self, sync: Lookup) -> RayAuth:
        return auth_options.live_auth(sync, self.cluster, self.status.head.pod_name)
