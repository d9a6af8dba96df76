"""The operator's settings. Those that KubeRay has keep its names."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator

from metaray.api.base import EnvVars, Kube, Model, Strings
from metaray.kube.json import Json

GATES = {
    "RayClusterStatusConditions": True,
    "RayJobDeletionPolicy": True,
    "RayMultiHostIndexing": True,
    "RayServiceIncrementalUpgrade": True,
    "RayCronJob": True,
    "RayClusterNetworkPolicy": True,
    "GCSFaultToleranceEmbeddedStorage": True,
    "RayClusterMTLS": True,
    "RayClusterHistoryServer": True,
    "SidecarSubmitterRestart": False,
    "KubernetesWAS": False,
    "GCSFaultToleranceActivePassiveHead": False,
    "RayNodeEventForwarder": False,
    "NodeLabelDelivery": False,
}

Containers = Annotated[list[Json], Kube("List[V1Container]")]
Seconds = Annotated[int, Field(gt=0, le=10**9)]


@dataclass(frozen=True)
class Env:
    """Names the environment variable of a setting."""

    name: str


class NodeEventForwarder(Model):
    enabled: bool = False
    """Asks for the Events of nodes to be repeated on their RayClusters."""
    sources: list[str] = []
    """The components whose Events those are."""
    reasons: list[str] = []
    """Their reasons."""
    types: list[str] = []
    """Their types."""


class Settings(Model):
    model_config = ConfigDict(extra="forbid", frozen=True)

    delete_ray_job_after_job_finishes: Annotated[bool, Env("DELETE_RAYJOB_CR_AFTER_JOB_FINISHES")] = False
    """Makes `shutdownAfterJobFinishes` delete the RayJob too."""
    cluster_domain: Annotated[str, Env("CLUSTER_DOMAIN"), Field(pattern=r"^[a-z0-9]([-a-z0-9.]*)$")] = "cluster.local"
    """The DNS domain of Services."""
    ip_family: Annotated[Literal["", "IPv4", "IPv6"], Env("IP_FAMILY")] = ""
    """With `IPv6`, Ray's dashboard and Serve listen on both families. Empty means that of the API server's address."""
    watch_namespace: Annotated[str, Env("WATCH_NAMESPACE")] = ""
    """The namespaces to serve, separated by commas. Empty means all."""
    batch_scheduler: Annotated[
        Literal["", "volcano", "yunikorn", "kai-scheduler", "scheduler-plugins"], Env("BATCH_SCHEDULER")
    ] = ""
    """The scheduler of all Ray pods: `volcano`, `yunikorn`, `kai-scheduler` or `scheduler-plugins`."""
    use_kubernetes_proxy: Annotated[bool, Env("USE_KUBERNETES_PROXY")] = False
    """Reaches Ray through the API server, for hooks that have no route to pods."""
    feature_gates: Annotated[dict[str, bool], Env("FEATURE_GATES")] = {}
    """KubeRay's gates, as a mapping or as `Name=true,Other=false`."""
    enable_init_container_injection: Annotated[bool, Env("ENABLE_INIT_CONTAINER_INJECTION")] = True
    """Makes workers wait for the head in an init container."""
    enable_probes_injection: Annotated[bool, Env("ENABLE_PROBES_INJECTION")] = True
    """Gives Ray containers the probes that they lack."""
    enable_gcs_ft_redis_cleanup: Annotated[bool, Env("ENABLE_GCS_FT_REDIS_CLEANUP")] = True
    """Removes a deleted cluster's keys from Redis."""
    enable_random_pod_delete: Annotated[bool, Env("ENABLE_RANDOM_POD_DELETE")] = False
    """Removes surplus workers even where the autoscaler has not named them."""
    enable_ray_head_cluster_ip_service: Annotated[bool, Env("ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE")] = False
    """Gives head Services a cluster IP instead of making them headless."""
    enable_login_shell: Annotated[bool, Env("ENABLE_LOGIN_SHELL")] = False
    """Runs generated commands in a login shell."""
    enable_deterministic_head_pod_name: Annotated[bool, Env("ENABLE_DETERMINISTIC_HEAD_POD_NAME")] = False
    """Names each head pod `<cluster>-head`."""
    enable_zero_downtime: Annotated[bool, Env("ENABLE_ZERO_DOWNTIME")] = True
    """Gives a RayService without an `upgradeStrategy` a new cluster when its cluster spec changes."""
    time_zone: Annotated[str, Env("TZ")] = "UTC"
    """The zone of a RayCronJob that names none. What is no IANA name means UTC."""
    use_ingress_on_openshift: Annotated[bool, Env("USE_INGRESS_ON_OPENSHIFT")] = False
    """Makes an Ingress even where Routes exist."""
    ray_job_status_check_timeout_seconds: Annotated[Seconds, Env("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS")] = 300
    """How long Ray may be silent before a running job fails."""
    ray_job_transition_grace_period_seconds: Annotated[
        Seconds, Env("RAYJOB_DEPLOYMENT_STATUS_TRANSITION_GRACE_PERIOD_SECONDS")
    ] = 300
    """How long a job that has ended in Ray waits for its submitter."""
    record_log_tail: Annotated[bool, Env("RECORD_LOG_TAIL")] = True
    """Keeps the end of each attempt's output for `metaray logs`, and a failed one's in `status.attempts` too."""
    default_auth_mode: Annotated[Literal["token", "disabled"], Env("DEFAULT_AUTH_MODE")] = "token"
    """What a cluster without `authOptions.mode` gets. `disabled` is KubeRay's behaviour."""
    collector_image: Annotated[str, Env("COLLECTOR_IMAGE"), Field(min_length=1)] = "quay.io/kuberay/collector:v1.8.0"
    """The history collector's image, where a cluster names none."""
    allowed_node_labels: list[str] = []
    """Accepted for KubeRay's sake, and without effect."""
    node_event_forwarder: NodeEventForwarder = NodeEventForwarder()
    """Accepted for KubeRay's sake, and without effect."""
    head_sidecar_containers: Containers = []
    """Containers for every head pod."""
    worker_sidecar_containers: Containers = []
    """Containers for every worker pod."""
    default_container_envs: EnvVars = []
    """Variables for every Ray container that lacks them."""
    default_pod_labels: Strings = {}
    """Labels for every Ray pod that lacks them."""
    default_pod_annotations: Strings = {}
    """Annotations for every Ray pod that lacks them."""

    @field_validator("feature_gates", mode="before")
    @classmethod
    def _read_gates(cls, gates: object) -> object:
        if isinstance(gates, str):
            pairs = (item.partition("=") for item in gates.split(",") if item.strip())
            gates = {name.strip(): value.strip() for name, _, value in pairs}
        if not isinstance(gates, dict):
            return gates
        if unknown := sorted(gates.keys() - GATES):
            raise ValueError(f"{unknown[0]} is not a feature gate")
        return gates

    def on_cluster(self, api_server: str) -> Self:
        """In a pod, the API server's URL has the address of a Service, and so the family that Services get."""
        family = "IPv6" if ":" in (urlsplit(api_server).hostname or "") else "IPv4"
        return self.model_copy(update={"ip_family": self.ip_family or family})

    def gate(self, name: str) -> bool:
        return self.feature_gates.get(name, GATES[name])

    @property
    def namespaces(self) -> list[str]:
        """Those to serve. None means all."""
        return list(dict.fromkeys(name.strip() for name in self.watch_namespace.split(",") if name.strip()))

    def serves(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces

    @property
    def shell(self) -> list[str]:
        return ["/bin/bash", "-cl" if self.enable_login_shell else "-c", "--"]
