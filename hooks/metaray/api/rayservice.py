"""RayService: Ray Serve applications behind a Service, upgraded without downtime."""

from typing import Annotated, Literal

from pydantic import Field

from metaray.api.base import Added, Crd, EnvFrom, Int32, ManagedBy, Model, ParentStatus, Service, Stored, Time
from metaray.api.raycluster import RayClusterSpec, RayClusterStatus
from metaray.api.rayjob import FileSource
from metaray.api.serve_versions import Outcome, ServeVersion

UP_TO_DATE = "UpToDate"
"""The condition that holds only while the present spec is the one that serves."""
DRAINING = "Draining"
"""The condition that says why a cluster that traffic has left is still there."""
_DRAIN_TIMEOUT_SECONDS = 900


class GatewayReference(Model):
    name: str
    """The Gateway's name."""
    namespace: str = ""
    """Its namespace, if that is not the service's. It must then allow routes from the service's."""
    section_name: str = ""
    """The listener to attach to. The default is every one that accepts the route."""
    port: Annotated[Int32 | None, Crd(minimum=1, maximum=65535)] = None
    """The port of that listener."""


class ClusterUpgradeOptions(Model):
    gateway_class_name: str = ""
    """The class of a Gateway to create, which splits the traffic. Set this or `gatewayRef`."""
    gateway_ref: GatewayReference | None = None
    """An existing Gateway to attach the route to. metaray never changes it."""
    step_size_percent: Int32
    """The share of the traffic that moves in one step."""
    interval_seconds: Int32
    """The time between two steps."""
    max_surge_percent: Annotated[Int32, Stored] = 100
    """How far the two clusters' capacities together may exceed 100."""


class ServiceUpgradeStrategy(Model):
    type: str = ""
    """`NewCluster`, `NewClusterWithIncrementalUpgrade` or `None`. The default is `NewCluster`."""
    cluster_upgrade_options: ClusterUpgradeOptions | None = None
    """The pace of an incremental upgrade."""
    serve_config_update: Annotated[Literal["InPlace", "NewCluster"] | None, Added] = None
    """Where a change of `serveConfigV2`, the files or the variables goes. By default the config changes in place, and
    new files or variables get a new cluster."""
    rollback_on_failure: Annotated[bool, Added] = True
    """Whether a change that fails in place is taken back, by sending the last version that served. The default is
    true."""
    progress_deadline_seconds: Annotated[Int32 | None, Crd(minimum=1), Added] = None
    """How long a version may take to get the traffic, before it fails and its new cluster is deleted. The default is
    3600 for an update, and no limit for a service that has never served."""
    drain_timeout_seconds: Annotated[Int32 | None, Crd(minimum=0), Added] = None
    """How long after traffic has left it a cluster may go on with the requests that it has. The default is 900.
    With 0 it goes after `rayClusterDeletionDelaySeconds`, whatever it is doing."""

    @property
    def drain_timeout(self) -> int:
        return _DRAIN_TIMEOUT_SECONDS if self.drain_timeout_seconds is None else self.drain_timeout_seconds


class RayServiceSpec(Model):
    ray_cluster_config: RayClusterSpec
    """The cluster that serves. A change to what goes into its pods starts a new one."""
    serve_config_v2: str = Field("", alias="serveConfigV2")
    """Serve's config for several applications, as YAML. A change is applied in place, and taken back if it fails."""
    working_dir_from: Annotated[list[FileSource], Added] = []
    """ConfigMaps and Secrets whose keys become the files of each application's `working_dir`. An edit to one of them
    is a new version."""
    env_from: Annotated[EnvFrom, Added] = []
    """Secrets and ConfigMaps whose keys become `env_vars` of every application. Their values are never copied into
    the RayService. An edit to one of them is a new version."""
    upgrade_strategy: ServiceUpgradeStrategy = ServiceUpgradeStrategy()
    """How traffic moves to a new cluster."""
    serve_service: Service = None
    """A Service to build the serve Service on. Its selector is replaced."""
    exclude_head_pod_from_serve_svc: bool = False
    """Sends no traffic to the head."""
    ray_cluster_deletion_delay_seconds: Annotated[Int32 | None, Crd(minimum=0)] = None
    """How long a cluster lives on after traffic has left it, even if it has no request. The default is 60."""
    suspend: bool = False
    """Deletes its clusters and Services, and holds the service. The versions are kept."""
    managed_by: ManagedBy = ""
    """The controller in charge. With `kueue.x-k8s.io/multikueue`, metaray leaves the service alone."""
    service_unhealthy_second_threshold: Int32 | None = None
    """Deprecated, and without effect."""
    deployment_unhealthy_second_threshold: Int32 | None = None
    """Deprecated, and without effect."""


class DeploymentStatus(Model):
    status: str = ""
    """Serve's status for the deployment."""
    message: str = ""
    """Serve's message for the deployment."""


class ApplicationStatus(Model):
    status: str = ""
    """Serve's status for the application."""
    message: str = ""
    """Serve's message for the application."""
    serve_deployment_statuses: dict[str, DeploymentStatus] = {}
    """The application's deployments by name."""


class ServingStatus(Model):
    ray_cluster_name: str = ""
    """The cluster."""
    ray_cluster_status: RayClusterStatus = RayClusterStatus()
    """The cluster's status."""
    application_statuses: dict[str, ApplicationStatus] = {}
    """The cluster's applications by name."""
    target_capacity: Int32 | None = None
    """The share of its replicas that Serve runs, with incremental upgrades."""
    traffic_routed_percent: Int32 | None = None
    """The cluster's share of the traffic, with incremental upgrades."""
    last_traffic_migrated_time: Time | None = None
    """When that share last changed."""
    code_pin: str = ""
    """Says when Ray was last told to keep the files of `workingDirFrom`. It forgets them otherwise."""
    has_had_traffic: bool = False
    """Whether a route may have sent requests to the pending cluster."""
    is_repair: bool = False
    """Whether the pending cluster was begun because the active one has lost its autoscaler."""


class RayServiceStatus(ParentStatus):
    service_status: str = ""
    """`Running` while the condition `Ready` holds."""
    num_serve_endpoints: Int32 = 0
    """The ready pods behind the serve Service."""
    active_service_status: ServingStatus = ServingStatus()
    """The cluster that serves."""
    pending_service_status: ServingStatus = ServingStatus()
    """The cluster that is being prepared."""
    cluster_serial: Int32 = 0
    """How many clusters have been begun. Their names follow from it."""
    retired_clusters: Annotated[dict[str, Time], Crd(x_map_type="atomic")] = {}
    """Since when each earlier cluster has had no traffic."""
    draining_clusters: list[str] = []
    """Those of them that have had traffic, and so get the time to finish their requests."""
    repair_times: list[Time] = []
    """When the last three clusters were begun that take the place of one without its autoscaler."""
    last_update_time: Time | None = None
    """When this status last changed."""
    versions: list[ServeVersion] = []
    """The last five versions and the last two that served, oldest first."""
    spec_version: Int32 = 0
    """The version that the present spec is. There is none while the spec, or what it names, cannot be read."""
    serving_version: Int32 = 0
    """The version that has the traffic. There is none while the active cluster is between two, or has lost its head."""

    def version(self, number: int) -> ServeVersion | None:
        return next((version for version in self.versions if version.number == number), None)

    @property
    def served_versions(self) -> list[ServeVersion]:
        return [version for version in self.versions if version.outcome == Outcome.SERVED]

    @property
    def last_served(self) -> ServeVersion | None:
        return self.served_versions[-1] if self.served_versions else None
