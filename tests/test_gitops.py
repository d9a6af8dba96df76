"""What Flux and Argo CD see. Build `tests/kstatus` and put it on PATH to have the verdicts checked with the library."""

import json
import shutil
import subprocess

import pytest

from metaray.kube import labels
from metaray.kube.kinds import INGRESS, RAY_CLUSTER
from metaray.protocol.objects import Object
from tests.manifests import ROOT, cluster, cluster_spec, cronjob, group, head, holds, job, pool, service, template
from tests.world import World

UNSCHEDULABLE = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]


def applied(manifest, seconds=5, **node):
    world = World()
    vars(world.node).update(node)
    handle = world.apply(manifest)
    world.run(seconds)
    return handle


def ended(outcome):
    run = applied(job())
    run.end_in_ray(outcome)
    return run


def unschedulable(seconds):
    demo = applied(cluster(), starts_pods=False)
    demo.world.node.set_status(demo.world.head, conditions=UNSCHEDULABLE)
    demo.world.run(seconds)
    return demo


def upgrading():
    shop = applied(service())
    shop.world.node.starts_pods = False
    shop.patch(rayClusterConfig=cluster_spec(headGroupSpec={"template": template(image="other:2")}))
    return shop


def mended():
    demo = applied(cluster(group(minReplicas=-1)))
    demo.patch_group(minReplicas=0)
    return demo


TIMEOUT = {"annotations": {"ray.io/initializing-timeout": "2s"}}
CASES = {
    "a ready cluster": (lambda: applied(cluster(group())), "Current"),
    "a starting cluster": (lambda: applied(cluster(), starts_pods=False), "InProgress"),
    "a cluster that may get a node yet": (lambda: unschedulable(60), "InProgress"),
    "a cluster that got none": (lambda: unschedulable(301), "Failed"),
    "an invalid cluster": (lambda: applied(cluster(group(minReplicas=-1))), "Failed"),
    "a cluster that was mended": (mended, "Current"),
    "a running job": (lambda: applied(job()), "InProgress"),
    "a complete job": (lambda: ended("SUCCEEDED"), "Current"),
    "a failed job": (lambda: ended("FAILED"), "Failed"),
    "an invalid job": (lambda: applied(job(backoffLimit=-1)), "Failed"),
    "a suspended job": (lambda: applied(job(suspend=True, shutdownAfterJobFinishes=True)), "Current"),
    "a service that answers": (lambda: applied(service()), "Current"),
    "a service that answers during an upgrade": (upgrading, "InProgress"),
    "a service with a bad config": (lambda: applied(service(serveConfigV2="a: b")), "Failed"),
    "a service that has timed out": (lambda: applied(service(metadata=TIMEOUT), starts_pods=False), "Failed"),
    "a cron job": (lambda: applied(cronjob()), "Current"),
    "an invalid cron job": (lambda: applied(cronjob("often")), "Failed"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_conditions_say_how_it_stands(case):
    make, verdict = CASES[case]
    obj = make().object
    found = [type for type in ("Reconciling", "Stalled") if holds(obj, type)]
    assert found == {"Current": [], "InProgress": ["Reconciling"], "Failed": ["Stalled"]}[verdict]


needs_kstatus = pytest.mark.skipif(not shutil.which("kstatus"), reason="kstatus is not on PATH")


def kstatus(objects):
    lines = "\n".join(map(json.dumps, objects))
    return subprocess.run(["kstatus"], input=lines, capture_output=True, text=True, check=True).stdout.split()


@needs_kstatus
def test_kstatus_agrees():
    verdicts = kstatus(make().object for make, _ in CASES.values())
    assert dict(zip(CASES, verdicts, strict=True)) == {case: verdict for case, (_, verdict) in CASES.items()}


@needs_kstatus
def test_kstatus_takes_no_object_for_ready_before_metaray_has_seen_it():
    assert kstatus(World().store.create(make()) for make in (cluster, job, service, pool)) == ["InProgress"] * 4


@pytest.mark.parametrize("make", [cluster, job, service, pool])
def test_the_default_status_counts_as_none(make):
    stored = World().store.create(make())
    assert stored["status"]
    assert Object.model_validate(stored).status == {}


TRACKED = {
    "labels": {"team": "a", "kustomize.toolkit.fluxcd.io/name": "apps", "applyset.kubernetes.io/part-of": "set"},
    "annotations": {"note": "b", "argocd.argoproj.io/tracking-id": "apps:x", "meta.helm.sh/release-name": "apps"},
}
WITH_INGRESS = cluster_spec(headGroupSpec=head(enableIngress=True))


@pytest.mark.parametrize(
    "manifest",
    [
        cluster(metadata=TRACKED, **WITH_INGRESS),
        job(metadata=TRACKED, rayClusterSpec=WITH_INGRESS),
        service(metadata=TRACKED, rayClusterConfig=WITH_INGRESS),
    ],
    ids=lambda manifest: manifest["kind"],
)
def test_no_child_gets_a_mark_by_which_it_would_be_pruned(world, manifest):
    parent = world.apply(manifest)
    others = json.dumps([obj["metadata"] for obj in world.store.objects.values() if obj is not parent.object])
    assert [word for word in ("fluxcd", "applyset", "argoproj", "helm.sh") if word in others] == []
    assert world.one(INGRESS)["metadata"]["annotations"]["note"] == "b"
    assert world.one(RAY_CLUSTER)["metadata"]["labels"]["team"] == "a"


def test_a_cluster_keeps_the_instance_label_and_tells_argo_cd_to_leave_it(world):
    world.apply(job(metadata={"labels": {labels.INSTANCE: "apps"}}))
    metadata = world.one(RAY_CLUSTER)["metadata"]
    assert metadata["labels"][labels.INSTANCE] == "apps"
    assert metadata["annotations"]["argocd.argoproj.io/sync-options"] == "Prune=false"


def test_the_chart_holds_no_link():
    assert [path for path in (ROOT / "metacontroller").rglob("*") if path.is_symlink()] == []
