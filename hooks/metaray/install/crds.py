"""The CRDs: Ray's kinds, the janitor, and the three that Metacontroller needs."""

from dataclasses import dataclass
from functools import cached_property

from metaray.api.base import Model
from metaray.api.default_status import NEW_JOB, NO_GENERATION_OBSERVED
from metaray.api.janitor import JanitorSpec, JanitorStatus
from metaray.api.raycluster import RayClusterSpec, RayClusterStatus
from metaray.api.rayclusterpool import RayClusterPoolSpec, RayClusterPoolStatus
from metaray.api.raycronjob import RayCronJobSpec, RayCronJobStatus
from metaray.api.rayjob import RayJobSpec, RayJobStatus
from metaray.api.rayservice import RayServiceSpec, RayServiceStatus
from metaray.install.schemas import abridged, schema_of
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.kube.schema import OPEN

CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
COMPOSITE = Kind("metacontroller.k8s.io/v1alpha1", "CompositeController", "compositecontrollers")
DECORATOR = Kind("metacontroller.k8s.io/v1alpha1", "DecoratorController", "decoratorcontrollers")
REVISION = Kind("metacontroller.k8s.io/v1alpha1", "ControllerRevision", "controllerrevisions")
CLUSTER_SCOPED = (CRD, COMPOSITE, DECORATOR, kinds.JANITOR, kinds.NAMESPACE)
_NEVER_PRUNED = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}
"""To delete a CRD is to delete every object of its kind."""


def _column(name: str, path: str, type: str = "string", *, wide: bool = False) -> Json:
    column: Json = {"name": name, "type": type, "jsonPath": path}
    if wide:
        column["priority"] = 1
    return column


_AGE = _column("age", ".metadata.creationTimestamp", "date")
_CAUSE = _column("cause", ".status.cause")


def _default_start_params(cluster: Json) -> None:
    """Kueue's webhook turns an absent `rayStartParams` into null, so the other kinds allow that.

    Ray's autoscaler reads a RayCluster, and fails on a null there. The API server puts a default in its place.
    """
    groups = cluster["properties"]
    for group in (groups["headGroupSpec"], groups["workerGroupSpecs"]["items"]):
        params = group["properties"]["rayStartParams"]
        del params["nullable"]
        params["default"] = {}


@dataclass(frozen=True)
class Crd:
    kind: Kind
    description: str
    spec: type[Model]
    status: type[Model]
    columns: tuple[Json, ...] = ()
    has_alpha: bool = True
    scale: Json | None = None
    """Its `scale` subresource."""
    default_status: Json | None = None

    @property
    def name(self) -> str:
        return f"{self.kind.plural}.{self.kind.group}"

    @cached_property
    def schema(self) -> Json:
        properties: Json = {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": {"description": "What is asked for.", **schema_of(self.spec)},
            "status": {"description": "What there is, and what it waits for.", **schema_of(self.status)},
        }
        if self.default_status:
            properties["status"]["default"] = self.default_status
        if self.kind is kinds.RAY_CLUSTER:
            _default_start_params(properties["spec"])
        return {"description": self.description, "type": "object", "properties": properties}

    def manifest(self) -> Json:
        versions = [_version("v1", self.schema, additionalPrinterColumns=list(self.columns))]
        if self.scale:
            versions[0]["subresources"]["scale"] = self.scale
        if self.has_alpha:
            warning = f"ray.io/v1alpha1 {self.kind.name} is deprecated; use ray.io/v1"
            alpha = abridged(self.schema, only_names=True)
            alpha["properties"]["status"] = OPEN
            versions.append(_version("v1alpha1", alpha, storage=False, deprecated=True, deprecationWarning=warning))
        crd = _crd(self.kind, versions)
        if self.kind not in CLUSTER_SCOPED:
            crd["spec"]["names"]["categories"] = ["all"]
        return crd


RAY = (
    Crd(
        kinds.RAY_CLUSTER,
        "A Ray cluster: one head and groups of workers.",
        RayClusterSpec,
        RayClusterStatus,
        (
            _column("desired workers", ".status.desiredWorkerReplicas", "integer"),
            _column("available workers", ".status.availableWorkerReplicas", "integer"),
            _column("cpus", ".status.desiredCPU"),
            _column("memory", ".status.desiredMemory"),
            _column("gpus", ".status.desiredGPU"),
            _column("tpus", ".status.desiredTPU", wide=True),
            _column("status", ".status.state"),
            _AGE,
            _column("outdated pods", ".status.outdatedPods", "integer"),
            _CAUSE,
            _column("head pod IP", ".status.head.podIP", wide=True),
            _column("head service IP", ".status.head.serviceIP", wide=True),
        ),
        default_status=NO_GENERATION_OBSERVED,
    ),
    Crd(
        kinds.RAY_JOB,
        "One run of a Ray driver, on a cluster of its own or a shared one.",
        RayJobSpec,
        RayJobStatus,
        (
            _column("job status", ".status.jobStatus"),
            _column("deployment status", ".status.jobDeploymentStatus"),
            _column("ray cluster name", ".status.rayClusterName"),
            _column("start time", ".status.startTime"),
            _column("end time", ".status.endTime"),
            _AGE,
            _CAUSE,
        ),
        default_status=NEW_JOB,
    ),
    Crd(
        kinds.RAY_SERVICE,
        "Ray Serve applications behind a Service, upgraded without downtime.",
        RayServiceSpec,
        RayServiceStatus,
        (
            _column("service status", ".status.serviceStatus"),
            _column("num serve endpoints", ".status.numServeEndpoints"),
            _CAUSE,
        ),
        default_status=NO_GENERATION_OBSERVED,
    ),
    Crd(
        kinds.RAY_CRON_JOB,
        "RayJobs on a schedule.",
        RayCronJobSpec,
        RayCronJobStatus,
        (
            _column("schedule", ".spec.schedule"),
            _column("timezone", ".spec.timeZone"),
            _column("last schedule", ".status.lastScheduleTime", "date"),
            _AGE,
            _column("suspend", ".spec.suspend", "boolean"),
            _column("next schedule", ".status.nextScheduleTime"),
            _column("last outcome", ".status.lastOutcome.state"),
            _CAUSE,
        ),
        has_alpha=False,
    ),
    Crd(
        kinds.RAY_CLUSTER_POOL,
        "Ray clusters that are started ahead. Each is used by one attempt of one job, and then deleted.",
        RayClusterPoolSpec,
        RayClusterPoolStatus,
        (
            _column("spare", ".spec.spare", "integer"),
            _column("ready", ".status.ready", "integer"),
            _column("in use", ".status.inUse", "integer"),
            _column("queued", ".status.queued", "integer"),
            _column("max clusters", ".spec.maxClusters", "integer", wide=True),
            _AGE,
            _CAUSE,
        ),
        has_alpha=False,
        scale={
            "specReplicasPath": ".spec.spare",
            "statusReplicasPath": ".status.spare",
            "labelSelectorPath": ".status.selector",
        },
        default_status=NO_GENERATION_OBSERVED,
    ),
)
JANITOR = Crd(
    kinds.JANITOR, "Deletes the RayJobs that have expired.", JanitorSpec, JanitorStatus, (_AGE,), has_alpha=False
)


def of_metacontroller() -> list[Json]:
    """Open schemas, for a cluster that lacks Metacontroller's own."""
    crds = [_crd(kind, [_version("v1alpha1", OPEN)]) for kind in (COMPOSITE, DECORATOR, REVISION)]
    for crd in crds:  # Kubernetes demands a word on every CRD under k8s.io
        crd["metadata"]["annotations"]["api-approved.kubernetes.io"] = "unapproved, Metacontroller's own API group"
    return crds


def _version(name: str, schema: Json, **fields: object) -> Json:
    basics = {"name": name, "served": True, "storage": True, "subresources": {"status": {}}}
    return {**basics, **fields, "schema": {"openAPIV3Schema": schema}}


def _crd(kind: Kind, versions: list[Json]) -> Json:
    scope = "Cluster" if kind in CLUSTER_SCOPED else "Namespaced"
    names = {"kind": kind.name, "listKind": f"{kind.name}List", "plural": kind.plural, "singular": kind.name.lower()}
    spec = {"group": kind.group, "names": names, "scope": scope, "versions": versions}
    return CRD.new(f"{kind.plural}.{kind.group}", annotations=dict(_NEVER_PRUNED), spec=spec)
