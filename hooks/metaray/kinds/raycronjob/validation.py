"""What makes a RayCronJob's spec invalid, beyond its schema."""

from collections.abc import Iterator
from dataclasses import replace
from zoneinfo import ZoneInfo

from metaray.api.base import Problem
from metaray.api.raycronjob import RayCronJobSpec
from metaray.api.rayjob import RayJobStatus, State
from metaray.kinds.raycronjob import job_template
from metaray.kinds.raycronjob.schedule import Schedule, zone
from metaray.kinds.rayjob import validation as of_job
from metaray.kinds.rayjob.cleanup import rules as deletion_rules
from metaray.kube import names, schema
from metaray.reconcile.sync import Sync
from metaray.reconcile.validation import Validator
from metaray.settings import Settings

CLUSTERS_PILE_UP = (
    "is not set, so every tick leaves a cluster running. "
    "Set it, another field of cleanup, or successfulJobsHistoryLimit"
)
_TEMPLATE = ("spec", "jobTemplate")


def schedule_of(spec: RayCronJobSpec, settings: Settings) -> Schedule:
    return Schedule.parse(spec.schedule, zone(spec.time_zone or settings.time_zone) or ZoneInfo("UTC"))


def _rules(sync: Sync, spec: RayCronJobSpec) -> Iterator[Problem]:
    try:
        schedule_of(spec, sync.settings)
    except ValueError as error:
        yield Problem(("spec", "schedule"), str(error))
    yield from _of_template(sync, spec)
    if spec.time_zone is not None and not zone(spec.time_zone):
        yield Problem(("spec", "timeZone"), "must be an IANA time zone, such as Europe/Paris")


def _of_template(sync: Sync, spec: RayCronJobSpec) -> Iterator[Problem]:
    template = spec.job_template
    if template.spec:
        for field in sorted(template.as_json().keys() - {"metadata", "spec"}):
            yield Problem((*_TEMPLATE, field), "cannot stand beside spec. Move it into jobTemplate.spec")
    shape = schema.schema_of("V1ObjectMeta" if template.spec else "Dict[str, str]")
    if breaches := list(schema.breaches(template.metadata, shape, strict=False)):
        yield from (Problem((*_TEMPLATE, "metadata", *path), complaint) for path, complaint in breaches)
        return
    job = job_template.read(sync, spec)
    yield from (p.under(*_TEMPLATE) for p in job.problems)
    for key, value in job_template.metadata(spec, "labels").items():
        if not names.is_label_key(key) or not names.is_label_value(value):
            yield Problem((*_TEMPLATE, "metadata", "labels", key), "must be a valid Kubernetes label")
    if job.model:
        as_job = replace(sync, parent=sync.parent.model_copy(update={"metadata": job_template.meta_of(sync, spec)}))
        yield from of_job.spec_problems(as_job, job.model, *_path(spec))


def _ignored(sync: Sync, spec: RayCronJobSpec) -> Iterator[Problem]:
    yield from of_job.ignored(sync, spec.job_template.job_spec, *_path(spec))
    for path, pod in job_template.pod_templates(spec):  # the CRD checks these only in outline
        for inner, complaint in schema.breaches(pod, schema.schema_of("V1PodTemplateSpec"), strict=True):
            yield Problem((*_path(spec), *path, *inner), complaint)


def _cautions(sync: Sync, spec: RayCronJobSpec) -> Iterator[Problem]:
    yield from of_job.cautions(spec.job_template.job_spec, *_path(spec))
    job = job_template.read(sync, spec).model
    if not job or job.cluster_selector or spec.successful_jobs_history_limit is not None:
        return
    success = RayJobStatus(job_deployment_status=State.COMPLETE, job_status="SUCCEEDED", end_time=sync.now)
    if not deletion_rules.schedule(job, success, sync.settings).keys() & {"DeleteCluster", "DeleteSelf"}:
        yield Problem((*_path(spec), "shutdownAfterJobFinishes"), CLUSTERS_PILE_UP)


def _path(spec: RayCronJobSpec) -> tuple[str, ...]:
    return (*_TEMPLATE, "spec") if spec.job_template.spec else _TEMPLATE


VALIDATOR = Validator(
    RayCronJobSpec,
    longest_name=36,
    rules=_rules,
    ignored=_ignored,
    cautions=_cautions,
)
