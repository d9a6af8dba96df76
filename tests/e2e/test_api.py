"""The CRDs on a real API server."""

import json

import pytest

from metaray.kube.kinds import RAY_CLUSTER, Kind
from tests.e2e.kube import until
from tests.e2e.light import light_cluster, light_group
from tests.manifests import ROOT, SAMPLES, cluster, condition, group, job, needs_corpus, template


def test_the_crds_install_with_plain_kubectl_apply(kube):
    assert "rayjobs.ray.io" in kube.kubectl("apply", "-f", str(ROOT / "crds"))


@needs_corpus
def test_every_sample_is_accepted_with_strict_validation(kube):
    samples = [json.loads(path.read_text()) for path in SAMPLES]
    for sample in samples:
        sample["metadata"].pop("namespace", None)
        assert kube.create(sample, "&dryRun=All")["kind"] == sample["kind"]
    assert len(samples) > 80


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [
        (cluster(group(template=template(imagePullPolcy="Never"))), "containers[0].imagePullPolcy"),
        (job(submitterPodTemplate=template({"nodeSelecter": {}})), "submitterPodTemplate.spec.nodeSelecter"),
        (cluster(managedBy="example.com/other"), "managedBy field value must be either"),
        (job(preRunningDeadlineSeconds=0), "spec.preRunningDeadlineSeconds"),
        (job(deletionStrategy={"onSuccess": {"policy": "DeleteSelf"}}), "both onSuccess and onFailure"),
    ],
)
def test_a_mistake_is_refused_by_name(kube, manifest, complaint):
    with pytest.raises(AssertionError) as refusal:
        kube.create(manifest, "&dryRun=All")
    assert complaint in str(refusal.value)


def test_v1alpha1_is_served_and_one_bad_object_delays_no_other(kube):
    alpha = Kind("ray.io/v1alpha1", "RayCluster", "rayclusters")
    bad = cluster(group(replicas="three"), name="bad") | {"apiVersion": alpha.api_version}
    assert "deprecated" in kube.http.post(kube.path(alpha), json=bad).headers["warning"]
    kube.create(light_cluster(light_group(1)) | {"apiVersion": alpha.api_version})
    kube.wait(RAY_CLUSTER, "demo", state="ready")
    verdict = until(lambda: condition(kube.get(RAY_CLUSTER, "bad"), "SpecValid"), "an explanation")
    assert "spec.workerGroupSpecs[0].replicas" in verdict["message"]
