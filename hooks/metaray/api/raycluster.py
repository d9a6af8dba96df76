"""RayCluster: a head and groups of workers."""

from typing import Annotated

from pydantic import Field

from metaray.api.base import (
    INT32_MAX,
    Added,
    Crd,
    EventLedger,
    InPods,
    Int32,
    ManagedBy,
    Model,
    NoRestart,
    ParentStatus,
    PodTemplate,
    Quantity,
    Service,
    Stored,
    Strings,
    Time,
)
from metaray.api.causes import RECONCILING, STALLED
from metaray.api.cluster_options import (
    AuthOptions,
    AutoscalerOptions,
    DisruptionBudget,
    GcsFaultToleranceOptions,
    HistoryServerOptions,
    IdleTerminationOptions,
    IngressOptions,
    LabelRef,
    NetworkPolicyOptions,
    RollingUpdate,
    TlsOptions,
    UpgradeStrategy,
)
from metaray.kube.json import Json
from metaray.kube.schema import Path

HEAD_GROUP = "headgroup"
PROVISIONED = "RayClusterProvisioned"


class GroupSpec(Model):
    template: Annotated[PodTemplate, InPods]
    """The group's pods. Ray runs in the first container."""
    ray_start_params: Annotated[Strings, InPods, Crd(nullable=True)] = {}
    """Flags for `ray start`, without their dashes. The shell reads the values as they are written."""
    resources: Annotated[Strings, InPods] = {}
    """The logical resources that each node offers to Ray, in place of those derived from the container's."""
    labels: Annotated[Strings, InPods] = {}
    """Labels for both the Ray node and its pod."""
    disruption_budget: Annotated[DisruptionBudget | None, NoRestart, Added] = None
    """Limits evictions of the group's pods, through a PodDisruptionBudget. Set one of its two counts."""

    @property
    def name(self) -> str:
        return HEAD_GROUP

    @property
    def is_head(self) -> bool:
        return isinstance(self, HeadGroupSpec)

    @property
    def node_type(self) -> str:
        return "head" if self.is_head else "worker"

    @property
    def pod_spec(self) -> Json:
        spec: Json = self.template.get("spec", {})
        return spec

    @property
    def containers(self) -> list[Json]:
        containers: list[Json] = self.pod_spec.get("containers", [])
        return containers

    @property
    def ray_container(self) -> Json:
        return self.containers[0] if self.containers else {}


class HeadGroupSpec(GroupSpec):
    service_type: str = ""
    """The type of the head Service. The default is a headless `ClusterIP`."""
    head_service: Service = None
    """A Service to build the head Service on. Its selector is replaced, and the head's ports are added."""
    enable_ingress: bool = False
    """Exposes the dashboard through an Ingress, or on OpenShift a Route."""
    ingress_options: IngressOptions = IngressOptions()
    """The host, path and certificates of that Ingress."""


class ScaleGate(Model):
    type: str
    """Names the gate and its owner, such as `example.com/quota`."""


class ScaleStrategy(Model):
    workers_to_delete: list[str] = []
    """Pods of this group to delete. Lower `replicas` as well, or they are replaced."""
    scale_gate: Annotated[list[ScaleGate], Crd(x_list_type="map", x_list_map_keys=["type"])] = []
    """Tells Ray's autoscaler that this group cannot grow at present. metaray keeps the list, and does not read it."""


class WorkerGroupSpec(GroupSpec):
    group_name: str
    """The group's name, unique in the cluster. Ray calls it the node type."""
    replicas: Annotated[Int32, Stored, NoRestart] = 0
    """How many replicas to run, held between `minReplicas` and `maxReplicas`. The autoscaler changes it."""
    min_replicas: Annotated[Int32, Stored, NoRestart] = 0
    """The fewest replicas to run."""
    max_replicas: Annotated[Int32, Stored, NoRestart] = INT32_MAX
    """The most replicas to run."""
    num_of_hosts: Annotated[Int32, Stored, InPods] = 1
    """The pods in each replica. They are created, replaced and removed together."""
    idle_timeout_seconds: Int32 | None = None
    """The autoscaler's idle timeout for this group. It needs autoscaler v2."""
    priority: Annotated[Int32, Stored] = 0
    """The autoscaler grows groups of higher priority first. It needs autoscaler v2 and Ray 2.56."""
    suspend: Annotated[bool, NoRestart] = False
    """Removes the group's pods."""
    scale_strategy: Annotated[ScaleStrategy, NoRestart] = ScaleStrategy()
    """Which pods to remove."""
    rolling_update: Annotated[RollingUpdate, NoRestart, Added] = RollingUpdate()
    """This group's own pace, in place of `upgradeStrategy.rollingUpdate`."""
    graceful_drain: Annotated[bool, InPods, Added] = False
    """Lets a pod that is deleted or evicted finish its running tasks, within its `terminationGracePeriodSeconds`."""
    label_refs: Annotated[list[LabelRef], NoRestart] = []
    """Accepted, and without effect: copying a node's labels to Ray needs an admission webhook."""

    @property
    def name(self) -> str:
        return self.group_name

    @property
    def desired_replicas(self) -> int:
        return 0 if self.suspend else max(self.min_replicas, min(self.replicas, self.max_replicas))

    @property
    def hosts(self) -> int:
        return max(self.num_of_hosts, 0)


class RayClusterSpec(Model):
    head_group_spec: HeadGroupSpec
    """The head pod and its Service."""
    worker_group_specs: Annotated[list[WorkerGroupSpec], Crd(x_list_type="map", x_list_map_keys=["groupName"])] = []
    """The groups of worker pods."""
    ray_version: Annotated[str, InPods] = ""
    """The Ray release in the images. It chooses the probes and the defaults. Set it for an image of your own."""
    suspend: Annotated[bool, NoRestart] = False
    """Removes every pod, and keeps the Services and credentials."""
    idle_termination_options: Annotated[IdleTerminationOptions | None, NoRestart] = None
    """Has Ray's autoscaler v2 suspend or delete the cluster when it has had no driver for a time."""
    idle_suspend: Annotated[bool, NoRestart] = False
    """As `suspend`, but set by the autoscaler. Clear it to resume."""
    managed_by: Annotated[ManagedBy, NoRestart] = ""
    """The controller in charge. With `kueue.x-k8s.io/multikueue`, metaray leaves the cluster alone."""
    upgrade_strategy: Annotated[UpgradeStrategy, NoRestart] = UpgradeStrategy()
    """What happens to running pods when the spec changes."""
    enable_in_tree_autoscaling: bool = False
    """Runs Ray's autoscaler beside the head, with the rights that it needs."""
    autoscaler_options: AutoscalerOptions = AutoscalerOptions()
    """The autoscaler's settings and container."""
    head_service_annotations: Strings = {}
    """Annotations for the head Service."""
    auth_options: Annotated[AuthOptions | None, InPods] = None
    """Who may call Ray. Unset, token auth is on from Ray 2.61."""
    gcs_fault_tolerance_options: Annotated[GcsFaultToleranceOptions | None, InPods] = None
    """Keeps the head's state outside its pod, so that workers and jobs outlive it."""
    network_policy: NetworkPolicyOptions | None = None
    """Isolates the cluster's pods with NetworkPolicies."""
    tls_options: Annotated[TlsOptions | None, InPods] = None
    """Mutual TLS inside the cluster."""
    history_server_options: Annotated[HistoryServerOptions | None, InPods] = None
    """Collects logs and events for Ray's history server."""

    @property
    def is_suspended(self) -> bool:
        return self.suspend or self.idle_suspend

    @property
    def groups(self) -> list[GroupSpec]:
        return [self.head_group_spec, *self.worker_group_specs]

    @property
    def groups_by_path(self) -> list[tuple[Path, GroupSpec]]:
        workers = ((("workerGroupSpecs", index), group) for index, group in enumerate(self.worker_group_specs))
        return [(("headGroupSpec",), self.head_group_spec), *workers]

    @property
    def desired_workers(self) -> int:
        return sum(group.desired_replicas * group.hosts for group in self.worker_group_specs)


class HeadInfo(Model):
    pod_name: str = ""
    """The head pod."""
    pod_ip: str = Field("", alias="podIP")
    """The head pod's address."""
    service_name: str = ""
    """The head Service."""
    service_ip: str = Field("", alias="serviceIP")
    """The head Service's address, or the pod's if the Service is headless."""


class Serials(Model):
    seen: str = ""
    """The serials that have had a pod, as ranges such as `0-6,9`. They are never used again."""
    asked: str = ""
    """The serials asked for but not yet seen, with their first replica index, such as `7-8@2`."""


class PodFailures(Model):
    rounds: Int32 = 0
    """How many times in a row new pods have failed soon after their creation."""
    last_serial: Int32 = 0
    """The highest serial of the latest such round."""
    template_hash: str = ""
    """What those pods were made from. A changed template is tried at once."""
    retry_time: Time
    """When the next pods may be created."""
    message: str = ""
    """Why the latest pod failed."""


class PodLoss(Model):
    pod_name: str
    """A pod in which Ray has ended."""
    node_type: str = ""
    """`head` or `worker`."""
    pod_ip: str = Field("", alias="podIP")
    """The address by which Ray knew it."""
    cause: str
    """`OutOfMemory`, `Disrupted` or `Failed`."""
    message: str = ""
    """What happened to it."""
    time: Time
    """When it happened."""


class AdoptedHead(Model):
    pod_name: str
    """A head pod that another operator made."""
    spec_hash: str
    """The hash of the spec when that pod was taken over."""


class RayClusterStatus(ParentStatus):
    state: str = ""
    """`ready` once every pod has been ready, until the head is lost. `suspended` once suspension has ended them."""
    reason: str = ""
    """What the cluster waits for, as a sentence."""
    state_transition_times: dict[str, Time] = {}
    """When each state was last entered."""
    desired_worker_replicas: Int32 = 0
    """The worker pods that the spec asks for."""
    min_worker_replicas: Int32 = 0
    """The fewest worker pods that the spec allows."""
    max_worker_replicas: Int32 = 0
    """The most worker pods that the spec allows."""
    available_worker_replicas: Int32 = 0
    """The worker pods that are running."""
    ready_worker_replicas: Int32 = 0
    """The worker pods that are ready."""
    idle_workers: list[str] = []
    """A RayService's workers that are alive in Ray, and are unready only because they hold no Serve replica."""
    outdated_pods: Int32 = 0
    """The pods that were made from an earlier spec."""
    desired_cpu: Quantity = Field(None, alias="desiredCPU")
    """The CPUs that the desired pods ask for."""
    desired_memory: Quantity = None
    """The memory that the desired pods ask for."""
    desired_gpu: Quantity = Field(None, alias="desiredGPU")
    """The GPUs that the desired pods ask for."""
    desired_tpu: Quantity = Field(None, alias="desiredTPU")
    """The TPUs that the desired pods ask for."""
    head: HeadInfo = HeadInfo()
    """Where the head is."""
    endpoints: Strings = {}
    """The head Service's ports by name: the node port if there is one, else the target port."""
    last_update_time: Time | None = None
    """When this status last changed."""
    pod_serials: Annotated[dict[str, Serials], Crd(x_map_type="atomic")] = {}
    """The serials behind the pod names, for `head` and for each `worker/<group>`."""
    pod_failures: Annotated[dict[str, PodFailures], Crd(x_map_type="atomic")] = {}
    """The latest pods that failed soon after their creation, under the same keys."""
    pod_losses: list[PodLoss] = []
    """The latest heads and workers that were lost. A job's cause is read from them after the pods have gone."""
    pods_scheduled_time: Time | None = None
    """When every pod first had a node."""
    adopted_head: AdoptedHead | None = None
    """What `upgradeStrategy: Recreate` compares with while the head is another operator's."""

    @property
    def working_workers(self) -> int:
        """Those that nobody has to wait for."""
        return self.ready_worker_replicas + len(self.idle_workers)

    def summary(self) -> "RayClusterStatus":
        """This status without its bookkeeping, for an owner to copy."""
        bookkeeping: Json = {"pod_serials": {}, "pod_failures": {}, "adopted_head": None, "pending_child": None}
        bookkeeping |= {"pod_losses": [], "pods_scheduled_time": None, "cause": "", "timers": {}, "idle_workers": []}
        conditions = [condition for condition in self.conditions if condition.type not in (RECONCILING, STALLED)]
        return self.model_copy(update=bookkeeping | {"events": EventLedger(), "conditions": conditions})
