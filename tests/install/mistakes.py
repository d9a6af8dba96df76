"""Manifests for the admission policies: each mistake with the field that is to be named, and near misses."""

from metaray.kube import labels
from tests.manifests import cluster, cluster_spec, cronjob, group, head, job, pool, service, template

SHARED = {"clusterSelector": {labels.CLUSTER: "demo"}}
DELETED_BY_ANNOTATION = {"annotations": {labels.SPEC: "deleteAfterJobFinishes: true"}}
EMPTY = {"spec": {"containers": []}}

_OF_A_CLUSTER = [
    (cluster_spec(group(name="fine"), group(minReplicas=2, maxReplicas=1)), "maxReplicas"),
    (cluster_spec(group(minReplicas=-1)), "minReplicas"),
    (cluster_spec(group(name="a b")), "groupName"),
    (cluster_spec(group(), group()), "groupName"),
    (cluster_spec(group(template=EMPTY)), "containers"),
    (cluster_spec(headGroupSpec=head(template=EMPTY)), "containers"),
    (cluster_spec(group(9, minReplicas=2, maxReplicas=2), group(name="Other_1", minReplicas=0, maxReplicas=0)), None),
    (cluster_spec(), None),
]
_OF_A_JOB = [
    ({"submissionMode": "K8sJobmode"}, "submissionMode"),
    ({"rayClusterSpec": None}, "rayClusterSpec"),
    ({"clusterSelector": {"team": "a"}}, f"clusterSelector.{labels.CLUSTER}"),
    ({"clusterSelector": {labels.POOL: "a", labels.CLUSTER: "b"}}, f"clusterSelector.{labels.CLUSTER}"),
    ({"clusterSelector": {labels.POOL: "a"}, "submissionMode": "SidecarMode"}, "clusterSelector"),
    ({"clusterSelector": {labels.POOL: "a"}, "suspend": True}, None),
    ({"activeDeadlineSeconds": 0}, "activeDeadlineSeconds"),
    ({"preRunningDeadlineSeconds": 0}, "preRunningDeadlineSeconds"),
    ({"backoffLimit": -1}, "backoffLimit"),
    ({"ttlSecondsAfterFinished": -1}, "ttlSecondsAfterFinished"),
    ({"submissionMode": "InteractiveMode", "backoffLimit": 1}, "backoffLimit"),
    ({"submissionMode": "SidecarMode", **SHARED}, "clusterSelector"),
    ({"submissionMode": "SidecarMode", "submitterPodTemplate": template()}, "submitterPodTemplate"),
    ({"submissionMode": "SidecarMode", "submitterConfig": {"backoffLimit": 1}}, "submitterConfig"),
    ({"suspend": True}, "suspend"),
    ({"ttlSecondsAfterFinished": 5}, "ttlSecondsAfterFinished"),
    ({"suspend": True, "backoffLimit": 2, **SHARED}, None),
    ({"suspend": True, "ttlSecondsAfterFinished": 5, "shutdownAfterJobFinishes": True}, None),
    ({"ttlSecondsAfterFinished": 5, "deleteAfterJobFinishes": True}, None),
    ({"submissionMode": "SidecarMode", "clusterSelector": {}, "rayClusterSpec": cluster_spec()}, None),
    *(({"rayClusterSpec": spec}, field) for spec, field in _OF_A_CLUSTER),
]


def _spec(fields):
    return {key: value for key, value in job(**fields)["spec"].items() if value is not None}


def _rules(policy, outcome):
    return {"deletionStrategy": {"deletionRules": [{"policy": policy, "condition": {"jobStatus": outcome}}]}}


def _pair(policy):
    return {"deletionStrategy": {"onSuccess": {"policy": policy}, "onFailure": {"policy": "DeleteNone"}}}


_CLEANUPS = [
    ({}, True),
    ({"shutdownAfterJobFinishes": False}, True),
    ({"shutdownAfterJobFinishes": True}, False),
    ({"deleteAfterJobFinishes": True}, False),
    ({"deleteAfterSeconds": 60}, False),
    ({"clusterSelector": {"metaray.io/pool": "small"}}, False),
    (_rules("DeleteCluster", "SUCCEEDED"), False),
    (_rules("DeleteCluster", "FAILED"), True),
    (_rules("DeleteWorkers", "SUCCEEDED"), True),
    (_pair("DeleteSelf"), False),
    (_pair("DeleteNone"), True),
]
PILING_UP = [
    *((cronjob(jobTemplate={"spec": _spec(fields)}), piles_up) for fields, piles_up in _CLEANUPS),
    *((cronjob(jobTemplate=_spec(fields)), piles_up) for fields, piles_up in _CLEANUPS[:3]),
    (cronjob(successfulJobsHistoryLimit=3), False),
    (cronjob(failedJobsHistoryLimit=3), True),
    (cronjob(jobTemplate={"metadata": DELETED_BY_ANNOTATION, "spec": _spec({})}), False),
]
"""Valid cron jobs, each with whether it keeps a cluster for every tick."""

CASES = [
    *((cluster(**spec), field) for spec, field in _OF_A_CLUSTER),
    *((service(rayClusterConfig=spec), field) for spec, field in _OF_A_CLUSTER),
    *((pool(rayClusterSpec=spec), field) for spec, field in _OF_A_CLUSTER),
    *((job() | {"spec": _spec(fields)}, field) for fields, field in _OF_A_JOB),
    *((cronjob(jobTemplate={"spec": _spec(fields)}), field) for fields, field in _OF_A_JOB),
    *((cronjob(jobTemplate=_spec(fields)), field) for fields, field in _OF_A_JOB[::4]),
    *((make(name="n" * (most + 1)), "name") for make, most in ((cluster, 53), (job, 47), (service, 47), (cronjob, 36))),
    *((make(name="n" * most), None) for make, most in ((cluster, 53), (job, 47), (service, 47), (cronjob, 36))),
    (cluster(name="1st"), "name"),
    (cluster(name="a.b"), "name"),
    (job(metadata=DELETED_BY_ANNOTATION, ttlSecondsAfterFinished=5), None),
    (cronjob(jobTemplate={"metadata": DELETED_BY_ANNOTATION, "spec": _spec({"ttlSecondsAfterFinished": 5})}), None),
    (service(upgradeStrategy={"type": "Newcluster"}), "type"),
    (service(upgradeStrategy={"type": "None"}), None),
    (cronjob("* * * *"), "schedule"),
    (cronjob("0 * * * * *"), "schedule"),
    (cronjob(" 0  3 * * MON "), None),
    (cronjob("@every 90m"), None),
]
