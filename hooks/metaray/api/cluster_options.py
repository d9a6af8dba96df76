"""The optional features of a RayCluster's spec."""

from typing import Annotated, Literal

from pydantic import Field

from metaray.api.base import Added, Crd, EnvVars, Int32, Kube, Model, Quantity, Resources, Share, Stored
from metaray.kube.json import Json


class AuthOptions(Model):
    mode: Literal["disabled", "token"] | None = None
    """`token` makes Ray refuse callers that lack the cluster's token. Unset, the operator's setting decides."""
    secret_name: str = ""
    """Your own Secret, with the token under `auth_token`. Without it, metaray makes one."""
    enable_k8s_token_auth: bool = Field(False, alias="enableK8sTokenAuth")
    """Has Kubernetes check callers' tokens. They need the RBAC verb `ray:write` on the cluster."""


class AutoscalerOptions(Model):
    version: Literal["v1", "v2"] | None = None
    """Which of Ray's autoscalers runs. Unset leaves the choice to Ray."""
    idle_timeout_seconds: Int32 | None = None
    """How long a worker may idle before it is removed. Ray's default is 60."""
    upscaling_mode: Literal["Default", "Aggressive", "Conservative"] | None = None
    """`Conservative` limits how fast the cluster grows. The other two do not."""
    image: str = ""
    """The sidecar's image, in place of the head's."""
    image_pull_policy: str = ""
    """The sidecar's pull policy, in place of `IfNotPresent`."""
    resources: Resources = None
    """The sidecar's resources, in place of 500m CPU and 512Mi."""
    security_context: Annotated[Json | None, Kube("V1SecurityContext")] = None
    """The sidecar's security context."""
    command: list[str] = []
    """Replaces the sidecar's command."""
    args: list[str] = []
    """Replaces the sidecar's arguments. `$KUBERAY_GEN_AUTOSCALER_START_CMD` holds the generated ones."""
    env: EnvVars = []
    """More variables for the sidecar."""
    env_from: Annotated[list[Json], Kube("List[V1EnvFromSource]")] = []
    """More sources of variables for the sidecar."""
    volume_mounts: Annotated[list[Json], Kube("List[V1VolumeMount]")] = []
    """More mounts for the sidecar, of volumes in the head's template."""


class RedisCredential(Model):
    value: str = ""
    """The credential itself."""
    value_from: Annotated[Json | None, Kube("V1EnvVarSource")] = None
    """Where to read the credential, as for an environment variable."""


class GcsStorage(Model):
    claim_name: str = ""
    """Your own PersistentVolumeClaim. Without it, `<cluster>-gcs-pvc` is made."""
    size: Quantity = None
    """The size of the claim that is made. The default is 1Gi."""
    storage_class_name: str | None = None
    """The class of the claim that is made."""
    access_modes: list[str] = []
    """The access modes of the claim that is made. The default is `ReadWriteOnce`."""
    sub_path: str = ""
    """A directory of the volume to use in place of its root."""
    deletion_policy: Literal["DeleteWithCluster", "Retain"] | None = None
    """`Retain` keeps the claim that was made when the cluster is deleted."""


class ActivePassiveHeadOptions(Model):
    enabled: bool = False
    """Asks for a standby head."""
    lease_duration_seconds: Annotated[Int32, Stored, Crd(minimum=1)] = 15
    """How long the standby would wait before it takes over."""
    renew_deadline_seconds: Annotated[Int32, Stored, Crd(minimum=1)] = 10
    """How long the active head would try to renew its lease."""
    retry_period_seconds: Annotated[Int32, Stored, Crd(minimum=1)] = 2
    """The time between two such tries."""


class GcsFaultToleranceOptions(Model):
    backend: Annotated[
        Literal["redis", "rocksdb"] | None,
        Crd(x_validations=[{"rule": "self == oldSelf", "message": "the backend field is immutable"}]),
    ] = None
    """Where the head keeps its state. The default is `redis`."""
    redis_address: str = ""
    """Redis as `host:port` or a URL. `rediss://` turns on TLS."""
    redis_username: RedisCredential | None = None
    """The user name for Redis."""
    redis_password: RedisCredential | None = None
    """The password for Redis."""
    external_storage_namespace: str = ""
    """The prefix of this cluster's keys in Redis. The default is the cluster's UID. In a template, each cluster's
    name is added to it."""
    storage: GcsStorage | None = None
    """The volume of the `rocksdb` backend."""
    active_passive_head_options: ActivePassiveHeadOptions | None = None
    """Accepted, and without effect: KubeRay starts no standby head either."""


class LabelRefNode(Model):
    field_path: str
    """The node's label, as `metadata.labels['KEY']`."""


class LabelRefSource(Model):
    node_ref: LabelRefNode
    """The field of the pod's node."""


class LabelRef(Model):
    name: str = ""
    """The Ray label. The default is the node label's key."""
    value_from: LabelRefSource
    """Where its value comes from."""


class NetworkRules(Model):
    ingress_rules: Annotated[list[Json], Kube("List[V1NetworkPolicyIngressRule]")] = []
    """Incoming traffic to allow, besides that from the cluster's own pods."""
    egress_rules: Annotated[list[Json], Kube("List[V1NetworkPolicyEgressRule]")] = []
    """Outgoing traffic to allow, besides that to the cluster's own pods. DNS needs a rule too."""


class GroupNetworkRules(NetworkRules):
    group_name: str
    """The worker group that these rules are for."""


class NetworkPolicyOptions(Model):
    mode: Annotated[Literal["DenyAll", "DenyAllIngress", "DenyAllEgress"], Stored] = "DenyAll"
    """The directions that are closed to all but the cluster's own pods."""
    head: NetworkRules = NetworkRules()
    """Exceptions for the head."""
    worker: NetworkRules = NetworkRules()
    """Exceptions for every worker group that has none of its own."""
    worker_groups: Annotated[list[GroupNetworkRules], Crd(x_list_type="map", x_list_map_keys=["groupName"])] = []
    """Exceptions for single groups, in place of `worker`."""


class TlsOptions(Model):
    enabled: bool = False
    """Encrypts traffic between Ray's processes, with certificates from cert-manager."""


class CollectorOptions(Model):
    image: str = ""
    """The collector's image, in place of the operator's setting `collectorImage`."""
    image_pull_policy: str = ""
    """The collector's pull policy, in place of `IfNotPresent`."""
    resources: Resources = None
    """The collector's resources."""
    security_context: Annotated[Json | None, Kube("V1SecurityContext")] = None
    """The collector's security context."""
    env: EnvVars = []
    """The collector's settings: `STORAGE_BACKEND`, and the variables that this backend needs."""


class HistoryServerOptions(Model):
    collector_options: CollectorOptions | None = None
    """The sidecar that uploads each pod's logs and events."""


class IngressOptions(Model):
    host: str = ""
    """The host name to answer for. The default is any."""
    path: str = ""
    """The path to answer under. The default is `/`."""
    path_type: Literal["Exact", "Prefix", "ImplementationSpecific"] | None = None
    """How the path is matched. The default is `Prefix`."""
    tls: Annotated[list[Json], Kube("List[V1IngressTLS]")] = []
    """The Ingress's certificates."""


class RollingUpdate(Model):
    max_unavailable: Share = None
    """How many of a group's replicas may be unready, as a number or a percentage rounded down. The default is 25%."""
    max_surge: Share = None
    """How many replicas a group may have in excess, as a number or a percentage rounded up. The default is 25%."""


class UpgradeStrategy(Model):
    type: Annotated[Literal["Recreate", "RollingUpdate", "None"] | None, Added] = None
    """`Recreate` replaces every pod when the spec changes, and `RollingUpdate` the workers, a few at a time. By default
    only new pods get the change."""
    rolling_update: Annotated[RollingUpdate, Added] = RollingUpdate()
    """The pace of a `RollingUpdate` in each group."""


class DisruptionBudget(Model):
    min_available: Share = None
    """How many replicas must stay ready through evictions, as a number or a percentage rounded up."""
    max_unavailable: Share = None
    """How many replicas evictions may leave unready, as a number or a percentage rounded up."""
    unhealthy_pod_eviction_policy: Literal["IfHealthyBudget", "AlwaysAllow"] | None = None
    """As on a PodDisruptionBudget."""


class IdleTerminationOptions(Model):
    timeout_seconds: Annotated[Int32, Crd(minimum=0)]
    """How long the cluster may be without a driver."""
    policy: Annotated[Literal["Delete", "Suspend"] | None, Stored] = "Suspend"
    """Whether the cluster is then suspended or deleted."""
