"""What the tests of Flux and of Argo CD share: the examples of docs/gitops.md, the repositories, and the Ray objects.

They start by deleting metaray's CRDs, unless a namespace that stays has a Ray object. `E2E_GIT_HOST` is an address of
this machine that the tool can reach, and on the testbed that of the node.
"""

import json
import os
import re
import shutil
from contextlib import contextmanager

import pytest
import yaml

from metaray.install import crds
from metaray.kube import kinds, labels
from metaray.kube.kinds import RAY_CLUSTER, RAY_CLUSTER_POOL, RAY_CRON_JOB, RAY_JOB
from tests.e2e.kube import Kube, until
from tests.e2e.light import light_cluster, light_group, light_template
from tests.e2e_install.commands import CHART, METARAY, run
from tests.e2e_install.git_server import commit, serving_git
from tests.manifests import IMAGE, ROOT, cluster, cronjob, job, names, pool, pooled_job, service, template

GIT_HOST = os.environ.get("E2E_GIT_HOST") or os.environ.get("TESTBED_NODE_IP")
OUR_CRDS = {f"{definition.kind.plural}.{definition.kind.group}" for definition in (*crds.RAY, crds.JANITOR)} | {
    crd["metadata"]["name"] for crd in crds.of_metacontroller()
}
LIGHT = light_cluster()["spec"]
ON_SHARED = {"clusterSelector": {labels.CLUSTER: "shared"}}
OUT_OF_TIME = {"entrypoint": "true", "rayClusterSpec": LIGHT, "activeDeadlineSeconds": 1}
CLEANED_UP = OUT_OF_TIME | {
    "deletionStrategy": {"deletionRules": [{"policy": "DeleteCluster", "condition": {"jobDeploymentStatus": "Failed"}}]}
}
"""The API server adds a default to the rule, within a list that is applied as a whole."""
NEW_SETTINGS = {"timeZone": "Europe/Berlin"}


class Repositories:
    """The two that the page names: one with the chart, and one with a directory for each set of Ray objects."""

    def __init__(self, root, url):
        self._root, self.url = root, url
        shutil.copytree(CHART, root / "metaray/metacontroller")
        commit(root / "metaray")

    def push(self, **directories):
        """Replaces these directories of Ray objects, and returns the commit."""
        for name, objects in directories.items():
            directory = self._root / "apps" / name
            directory.mkdir(parents=True, exist_ok=True)
            (directory / "objects.yaml").write_text(yaml.safe_dump_all(json.loads(json.dumps(objects))))
        return commit(self._root / "apps")

    def example(self, heading):
        """The YAML documents in a section of the page, with its placeholders filled in."""
        page = (ROOT / "docs/gitops.md").read_text()
        section = page.split(f"\n### {heading}\n")[1].split("\n##")[0]
        text = "---\n".join(re.findall(r"```yaml\n(.*?)```", section, re.DOTALL))
        text = text.replace("METARAY_URL", f"{self.url}/metaray").replace("APPS_URL", f"{self.url}/apps")
        return list(yaml.safe_load_all(text.replace("REPOSITORY", "metaray")))


def installed_crds():
    return set(run("kubectl", "get", "crds", "-o", "jsonpath={.items[*].metadata.name}").split())


def ray_objects():
    plurals = installed_crds() & {definition.name for definition in crds.RAY}
    return json.loads(run("kubectl", "get", ",".join(plurals), "-A", "-o", "json"))["items"] if plurals else []


@contextmanager
def cluster_without_our_crds(root, tool_crd):
    """Yields the repositories."""
    if tool_crd not in installed_crds():
        pytest.skip(f"the CRD {tool_crd} is not installed")
    if not GIT_HOST:
        pytest.skip("E2E_GIT_HOST is not set")
    in_use = run("kubectl", "get", "namespaces", "--field-selector=status.phase=Active", "-o", "name").split()
    wanted = [obj for obj in ray_objects() if f"namespace/{obj['metadata']['namespace']}" in in_use]
    assert names(wanted) == [], "deleting the CRDs would delete these"
    _remove_metaray()
    with serving_git(root, GIT_HOST) as url:
        try:
            yield Repositories(root, url)
        finally:
            _remove_metaray()


def _remove_metaray():
    """With its CRDs, and whatever a failed test has left."""
    everywhere = "clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings"
    run("kubectl", "delete", everywhere, "--selector=app.kubernetes.io/part-of=metaray")
    run("kubectl", "delete", "deployments", "-n", "metaray", "--all", "--cascade=foreground")
    for obj in ray_objects():
        meta, change = obj["metadata"], '--patch={"metadata": {"finalizers": null}}'
        if meta.get("finalizers"):
            run("kubectl", "patch", obj["kind"], meta["name"], "-n", meta["namespace"], "--type=merge", change)
    run("kubectl", "delete", "crds", "--ignore-not-found", "--timeout=1m", *OUR_CRDS)
    run("kubectl", "delete", "namespace", "metaray", "--ignore-not-found", "--timeout=1m")


def apply(*objects):
    run("kubectl", "apply", "-f", "-", stdin=yaml.safe_dump_all(objects))


def scaled_cluster(max_replicas=2):
    """Its `replicas` are left to the autoscaler, which the tests play."""
    workers = light_group(None, maxReplicas=max_replicas)
    del workers["replicas"]
    return light_cluster(workers, name="scaled")


def light_objects():
    """Each has children and is healthy, the cron job although its jobs fail."""
    every_minute = cronjob("* * * * *", jobTemplate=CLEANED_UP, failedJobsHistoryLimit=9)
    return [scaled_cluster(), pool(rayClusterSpec=LIGHT), every_minute]


def real_objects():
    """A cluster, a job that completes on it, and a service."""
    shared = cluster(name="shared", headGroupSpec={"template": template({"terminationGracePeriodSeconds": 3})})
    greeter = (ROOT / "examples/rayservice.yaml").read_text().replace("docker.io/rayproject/ray:2.61.0", IMAGE)
    return [shared, job("quick", entrypoint="true", **ON_SHARED), *yaml.safe_load_all(greeter)]


def waiting_job():
    return pooled_job("pooled", submissionMode="InteractiveMode")


def endless_job():
    return job("endless", entrypoint="sleep 9999", **ON_SHARED)


def failed_job():
    return [job("late", **OUT_OF_TIME)]


def invalid_cluster():
    return [cluster({"groupName": "small", "minReplicas": -1, "template": light_template()}, name="invalid")]


def suspended_objects():
    return [
        light_cluster(name="resting", suspend=True),
        job("resting", rayClusterSpec=LIGHT, suspend=True, shutdownAfterJobFinishes=True),
        service("resting", suspend=True),
        cronjob(name="resting", suspend=True, jobTemplate=CLEANED_UP),
    ]


def new_objects():
    """One of each kind, to be applied while metaray is away."""
    return [cluster(name="new"), job("new"), service("new"), pool("new"), cronjob(name="new")]


def wait_for_children(kube):
    """Until the pool has given one cluster away and has another, and a job of the cron job has ended."""
    kube.wait(RAY_JOB, "pooled", jobDeploymentStatus="Waiting")
    kube.wait(RAY_CLUSTER_POOL, "small", ready=1, inUse=1)
    first, *_ = names(until(lambda: kube.list(RAY_JOB, "ray.io/cronjob-name"), "a job of the cron job", 90))
    until(lambda: kube.get(kinds.CONTROLLER_REVISION, f"{first}-outcome"), "the record of its outcome", 60)


def lasting_uids(kube):
    """Of the objects that metaray has no reason to delete."""
    objects = kube.list(RAY_CLUSTER, "!ray.io/cronjob-name") + kube.list(kinds.CONTROLLER_REVISION)
    objects += [obj for kind in kinds.RAY if kind is not RAY_CLUSTER for obj in kube.list(kind)]
    return {obj["metadata"]["uid"] for obj in objects} | lasting_pods(kube).keys()


def lasting_pods(kube):
    """The UID and the restarts of each Ray pod, but for those of the cron job."""
    clusters = ",".join(names(kube.list(RAY_CLUSTER, "!ray.io/cronjob-name")))
    return kube.identities(f"{labels.CLUSTER} in ({clusters})")


def assert_the_autoscaler_keeps_its_say(kube, deliver):
    """`deliver` pushes the light objects with this cluster in place of theirs, and waits until the tool is content."""
    kube.scale("scaled", 1)
    deliver(scaled_cluster(max_replicas=3))
    (workers,) = kube.get(RAY_CLUSTER, "scaled")["spec"]["workerGroupSpecs"]
    assert (workers["replicas"], workers["maxReplicas"]) == (1, 3)


def assert_an_upgrade_restarts_no_ray_pod(kube, upgrade):
    system = Kube("metaray")
    before, old_hooks = lasting_pods(kube), names(system.pods("metaray.io/component=hooks"))
    upgrade()
    until(lambda: set(old_hooks).isdisjoint(names(system.pods())), "the old hooks to go")
    assert NEW_SETTINGS["timeZone"] in system.get(kinds.CONFIG_MAP, "metaray-settings")["data"]["settings.yaml"]
    run(METARAY, "doctor")
    assert before
    assert before.items() <= lasting_pods(kube).items()


def endless_job_runs(kube):
    (head,) = kube.pods(f"{labels.CLUSTER}=shared")
    commands = "import psutil; print([process.info for process in psutil.process_iter(['cmdline'])])"
    return "['sleep', '9999']" in kube.python_in(head, f"import ray; {commands}")  # Ray brings psutil


def wait_until_the_light_objects_are_gone(kube):
    def is_gone():
        left = kube.list(RAY_CLUSTER_POOL) + kube.list(RAY_JOB, "ray.io/cronjob-name")
        left += kube.list(RAY_CLUSTER, "metaray.io/pool,!metaray.io/job") + kube.pods(f"{labels.CLUSTER}=scaled")
        return not (left or kube.get(RAY_CLUSTER, "scaled") or kube.get(RAY_CRON_JOB, "cron"))

    until(is_gone, "the light objects and their children to go", 60)


def assert_removal_keeps_the_ray_objects(kube, remove):
    before = lasting_uids(kube)
    remove()
    until(lambda: not Kube("metaray").pods(), "the operator to go", 60)
    assert installed_crds() >= OUR_CRDS
    assert before
    assert before <= lasting_uids(kube)
