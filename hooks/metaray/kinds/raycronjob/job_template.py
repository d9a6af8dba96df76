"""`jobTemplate` in its two forms: `{metadata, spec}`, or the fields of a RayJob's spec themselves."""

from collections.abc import Iterator

from metaray.api.raycronjob import RayCronJobSpec
from metaray.api.rayjob import RayJobSpec
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.kube.schema import Path
from metaray.protocol.objects import Meta
from metaray.reconcile import spec_annotation
from metaray.reconcile.sync import ReadSpec, Sync, read_spec


def metadata(spec: RayCronJobSpec, part: str) -> dict[str, str]:
    """Each job's `labels` or `annotations`. In the flat form `metadata` is Ray's, whatever its keys."""
    entries: dict[str, str] = spec.job_template.metadata.get(part, {}) if spec.job_template.spec else {}
    return entries


def meta_of(sync: Sync, spec: RayCronJobSpec) -> Meta:
    """The cron job's metadata with the labels and annotations that its jobs get."""
    return sync.meta.model_copy(update={part: metadata(spec, part) for part in ("labels", "annotations")})


def read(sync: Sync, spec: RayCronJobSpec) -> ReadSpec[RayJobSpec]:
    template = sync.spec(RayCronJobSpec).json["jobTemplate"]
    return read_spec(RayJobSpec, template.get("spec", template), metadata(spec, "annotations"))


def manifest(sync: Sync, spec: RayCronJobSpec, name: str, annotations: dict[str, str]) -> Json:
    written = read(sync, spec).json
    label_set = labels.inheritable(metadata(spec, "labels")) | {labels.CRON_JOB: sync.meta.name}
    annotations = labels.inheritable(metadata(spec, "annotations")) | annotations
    return kinds.RAY_JOB.new(
        name, label_set, annotations | spec_annotation.for_child(RayJobSpec, written), spec=written
    )


def pod_templates(spec: RayCronJobSpec) -> Iterator[tuple[Path, Json]]:
    """Those under `jobTemplate.spec`."""
    job = spec.job_template.spec
    if not job:
        return
    if job.submitter_pod_template:
        yield ("submitterPodTemplate",), job.submitter_pod_template
    if job.ray_cluster_spec:
        for path, group in job.ray_cluster_spec.groups_by_path:
            yield ("rayClusterSpec", *path, "template"), group.template
