"""`jobTemplate` in the form of KubeRay 1.8, and in the flat one."""

import pytest

from metaray.api.raycronjob import RayCronJobSpec
from metaray.api.rayjob import RayJobSpec
from metaray.kube import labels
from metaray.kube.kinds import RAY_JOB
from tests.manifests import cluster_spec, cronjob, head, template

SPEC = {"entrypoint": "python train.py", "rayClusterSpec": cluster_spec()}


def first_job(world, job_template):
    cron = world.apply(cronjob("* * * * *", jobTemplate=job_template))
    world.run(65)
    return cron, next(iter(world.all(RAY_JOB)), None)


def test_the_nested_form_gives_each_job_its_labels_and_annotations(world):
    metadata = {
        "labels": {"queue": "a", labels.CRON_JOB: "other"},
        "annotations": {labels.SPEC: "deleteAfterJobFinishes: yes"},
    }
    _, job = first_job(world, {"metadata": metadata, "spec": SPEC | {"metadata": {"team": "b"}, "backoffLimit": 2}})
    assert {"queue": "a", labels.CRON_JOB: "cron"}.items() <= job["metadata"]["labels"].items()
    assert (job["spec"]["backoffLimit"], job["spec"]["deleteAfterJobFinishes"]) == (2, True)
    assert world.node.sent[job["status"]["jobId"]]["metadata"] == {"team": "b"}


def test_in_the_flat_form_metadata_is_rays_whatever_its_keys(world):
    _, job = first_job(world, SPEC | {"metadata": {"labels": "a", "name": "b"}})
    assert world.node.sent[job["status"]["jobId"]]["metadata"] == {"labels": "a", "name": "b"}


@pytest.mark.parametrize(
    ("job_template", "complaint"),
    [
        (SPEC | {"metadata": {"labels": {"a": "b"}}}, "spec.jobTemplate.metadata.labels: must be of type string"),
        ({"spec": SPEC, "backoffLimit": 3}, "spec.jobTemplate.backoffLimit: cannot stand beside spec"),
        ({"spec": SPEC, "metadata": {"labels": "a"}}, "spec.jobTemplate.metadata.labels: must be of type object"),
        ({"spec": SPEC, "metadata": {"labels": {"a": "b c"}}}, "metadata.labels.a: must be a valid Kubernetes label"),
        ({"spec": SPEC | {"backoffLimit": -1}}, "spec.jobTemplate.spec.backoffLimit: cannot be negative"),
    ],
)
def test_a_mistake_is_named_where_it_stands(world, job_template, complaint):
    cron, job = first_job(world, job_template)
    assert (job, complaint in cron.condition("SpecValid")["message"]) == (None, True)


def test_a_misspelt_field_that_the_crd_cannot_see_is_reported(world):
    pod = template(securityContext={"runAsNoneRoot": True})
    cron, _ = first_job(world, {"spec": SPEC | {"rayClusterSpec": cluster_spec(headGroupSpec=head(template=pod))}})
    assert "securityContext.runAsNoneRoot: is not a known field" in cron.condition("FieldsIgnored")["message"]


def test_python_callers_can_still_pass_a_jobs_spec():
    spec = RayCronJobSpec(schedule="@daily", job_template=RayJobSpec(entrypoint="true", metadata={"a": "b"}))
    assert spec.as_json()["jobTemplate"] == {"entrypoint": "true", "metadata": {"a": "b"}}
