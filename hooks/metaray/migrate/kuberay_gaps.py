"""What objects ask for that KubeRay would not do, were they handed back to it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from metaray.api.base import Added, Model
from metaray.api.raycronjob import RayCronJobSpec
from metaray.api.rayjob import RayJobSpec
from metaray.kinds.raycronjob import job_template
from metaray.kube import labels
from metaray.kube.json import dig
from metaray.kube.schema import Path, dotted
from metaray.operators import Workload
from metaray.reconcile.sync import read_spec
from metaray.routes import VALIDATORS
from metaray.view.owner_tree import Resource

_AS_IN_KUBERAY = {
    "type": ("Recreate", "None"),
    "concurrencyPolicy": ("Allow",),
    "deleteAfterJobFinishes": (False,),
    "rollbackOnFailure": (False,),
    "serveConfigUpdate": ("InPlace",),
}
"""The values of added fields with which KubeRay does the same. Every other added field is a gap."""
_SPENT_WITH_THE_RUN = ("rayClusterSpec", "workingDirFrom", "envFrom", "failurePolicy")
_SINCE_1_8 = ("idleSuspend", "idleTerminationOptions", "scaleGate", "gatewayRef")
_GATE_OF = {
    "networkPolicy": "RayClusterNetworkPolicy",
    "tlsOptions": "RayClusterMTLS",
    "historyServerOptions": "RayClusterHistoryServer",
    "deletionStrategy": "RayJobDeletionPolicy",
    "clusterUpgradeOptions": "RayServiceIncrementalUpgrade",
}


@dataclass(frozen=True)
class KubeRay:
    is_before_1_8: bool
    gates: dict[str, str]
    """Those that its flags set."""

    @classmethod
    def of(cls, workloads: list[Workload]) -> "KubeRay":
        images = [container.get("image", "") for workload in workloads for container in workload.pod["containers"]]
        flags = ",".join(workload.flag("feature-gates") or "" for workload in workloads)
        gates = {name: value.lower() for name, value in re.findall(r"(\w+)=(\w+)", flags)}
        return cls(any(re.search(r":v1\.[0-7]\.", image) for image in images), gates)


@dataclass(frozen=True)
class Gap:
    path: Path
    consequence: str
    is_ignored: bool = False
    """Whether KubeRay would go on without the field. Otherwise it would not serve the object at all."""

    @property
    def field(self) -> str:
        return str(self.path[-1])

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.consequence}"


@dataclass(frozen=True)
class _Field:
    path: Path
    value: Any
    is_added: bool

    @property
    def name(self) -> str:
        return str(self.path[-1])


def gaps_of(parent: Resource, kuberay: KubeRay) -> Iterator[Gap]:
    if parent.meta.is_terminating:
        return
    specs = list(_specs(parent))
    if not specs:
        yield Gap(("spec",), "it cannot be read, so correct it or delete the object")
    for path, spec in specs:
        yield from _of_spec(path, spec, kuberay)
    has_ended = bool(dig(parent.json, "status", "endTime"))
    for field in _fields_of(parent):
        is_spent = has_ended and field.path[1] in _SPENT_WITH_THE_RUN
        if not is_spent:
            yield from _of_field(field, kuberay)
    for path, gate in gates_of(parent):
        if kuberay.gates.get(gate) == "false":
            yield Gap(path, f"needs KubeRay's feature gate {gate}, which is off")


def gates_of(parent: Resource) -> Iterator[tuple[Path, str]]:
    """The feature gates that KubeRay needs for an object, each with the place that needs it."""
    if parent.kind.name == "RayCronJob":
        yield ("kind",), "RayCronJob"
    for field in _fields_of(parent):
        if field.name in _GATE_OF:
            yield field.path, _GATE_OF[field.name]
        if (field.name, field.value) == ("backend", "rocksdb"):
            yield field.path, "GCSFaultToleranceEmbeddedStorage"


def _of_field(field: _Field, kuberay: KubeRay) -> Iterator[Gap]:
    if field.is_added and field.value == "RollingUpdate":
        yield Gap(field.path, "KubeRay takes RollingUpdate for invalid")
    elif field.is_added and field.value not in _AS_IN_KUBERAY.get(field.name, ()):
        yield Gap(field.path, "KubeRay would ignore it", is_ignored=True)
    elif field.name in _SINCE_1_8 and kuberay.is_before_1_8:
        yield Gap(field.path, "KubeRay before 1.8 would ignore it", is_ignored=True)


def _of_spec(path: Path, spec: Model, kuberay: KubeRay) -> Iterator[Gap]:
    """KubeRay validates a finished job too, and overwrites its outcome if that fails."""
    if isinstance(spec, RayCronJobSpec):
        is_labelled = any(job_template.metadata(spec, part) for part in ("labels", "annotations"))
        if is_labelled and kuberay.is_before_1_8:
            yield Gap((*path, "jobTemplate", "metadata"), "KubeRay before 1.8 would ignore it", is_ignored=True)
    if not isinstance(spec, RayJobSpec):
        return
    if labels.POOL in spec.cluster_selector:
        yield Gap((*path, "clusterSelector"), "KubeRay has no pools, and takes such a job for invalid")
        return
    for name, value in (("suspend", spec.suspend), ("backoffLimit", spec.backoff_limit)):
        if value and spec.cluster_selector:
            yield Gap((*path, name), "KubeRay takes it for invalid beside clusterSelector")


def _specs(parent: Resource) -> Iterator[tuple[Path, Model]]:
    """The object's spec and, for a cron job, that of its jobs. Each has what its annotation adds."""
    read = read_spec(VALIDATORS[parent.kind].model, parent.json.get("spec") or {}, parent.meta.annotations)
    if not read.model:
        return
    if not isinstance(read.model, RayCronJobSpec):
        yield ("spec",), read.model
        return
    template = read.json["jobTemplate"]
    job = read_spec(RayJobSpec, template.get("spec", template), job_template.metadata(read.model, "annotations"))
    if not job.model:
        return
    job_path = ("spec", "jobTemplate", "spec") if "spec" in template else ("spec", "jobTemplate")
    yield ("spec",), read.model
    yield job_path, job.model


def _fields_of(parent: Resource) -> Iterator[_Field]:
    for path, spec in _specs(parent):
        yield from _fields(path, spec)


def _fields(path: Path, value: object) -> Iterator[_Field]:
    """Those that do not have their default, at any depth. A cron job's template is a spec of its own."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _fields((*path, index), item)
    if not isinstance(value, BaseModel):
        return
    for name, info in type(value).model_fields.items():
        field = _Field((*path, info.alias or name), getattr(value, name), Added in info.metadata)
        if field.value == info.default or field.name == "jobTemplate":
            continue
        yield field
        if not field.is_added:
            yield from _fields(field.path, field.value)
