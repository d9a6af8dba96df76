"""What must hold whatever happens. It is judged on the stored objects, with none of the hooks' own code."""

import math
import re
from collections import Counter
from copy import deepcopy

from metaray.kube import kinds, labels
from tests.manifests import env_of, holds
from tests.world.outsiders import own_container
from tests.world.store import controller_of, is_terminating, key_of

FINAL = ("Complete", "Failed")
POLICY = {
    "ignoreLimit": 1,
    "rules": [
        {"action": "Ignore", "onCauses": ["Disrupted"]},
        {"action": "Ignore", "onExitCodes": [75]},
        {"action": "FailJob", "onExitCodes": [2]},
    ],
}


def is_live(pod):
    return not is_terminating(pod) and pod["status"]["phase"] not in ("Failed", "Succeeded")


def marks(obj):
    return obj["metadata"].get("labels", {})


def image(pod_or_template):
    return own_container(pod_or_template["spec"])["image"]


def replica_of(pod):
    return marks(pod).get(labels.REPLICA_NAME, pod["metadata"]["name"])


def is_recorded(pod, cluster):
    series = "head" if marks(pod)[labels.NODE_TYPE] == "head" else f"worker/{marks(pod)[labels.GROUP]}"
    runs = cluster.get("status", {}).get("podSerials", {}).get(series, {}).get("seen", "").split(",")
    ends = [[int(end) for end in run.split("-")] for run in runs if run]
    return any(run[0] <= int(marks(pod)[labels.SERIAL]) <= run[-1] for run in ends)


def owner_of(job_id):
    return job_id.rpartition("-")[0]


def _head_as_written(spare):
    """Without the one variable that its pool may add, and the empty flags that the CRD gives by default."""
    head = deepcopy(spare["spec"]["headGroupSpec"])
    if head["rayStartParams"] == {}:
        del head["rayStartParams"]
    ray = head["template"]["spec"]["containers"][0]
    if ray.get("env") == [{"name": "RAY_enable_worker_prestart", "value": "1"}]:
        del ray["env"]
    return head


def _images(cluster):
    return [image(group["template"]) for group in cluster["spec"].get("workerGroupSpecs", [])]


class Promises:
    def __init__(self, world):
        self.world, self.store, self.broken = world, world.store, []
        self._used_names, self._made_from, self._outcomes = {}, {}, {}
        self._ticks, self._causes = Counter(), {}
        self._before, self._holders, self._used_clusters = {}, {}, {}
        self._created_names, self._told = set(), set()
        self._most = 0
        """The most replicas allowed while the pods' cache has lagged, which may hide pods from before a scale-down."""
        self.ray_has_lost_something = self._has_lost_a_status = False
        world.loop.before_applying = lambda: setattr(self, "_before", dict(self.store.objects))
        world.loop.on_create, world.loop.on_delete = self._on_create, self._on_delete
        world.node.on_submit = self._on_submit
        world.after_each_step = self._check_outcomes

    def check(self):
        assert not self.broken, self.broken[0]

    def forget_status(self, parent):
        """With it go the names that were used, and the ticks whose jobs are gone."""
        uid = parent["metadata"]["uid"]
        self._ticks.clear()
        self._has_lost_a_status = True
        self._used_names = {name: owner for name, owner in self._used_names.items() if owner != uid}

    def delete_as_user(self, pod):
        """No hook can know of a pod that came and went before any status recorded it."""
        cluster = self.store.get(kinds.RAY_CLUSTER, marks(pod)[labels.CLUSTER])
        if not cluster or not is_recorded(pod, cluster):
            self._used_names.pop(pod["metadata"]["name"], None)
        self.store.delete(pod)

    def _demand(self, holds, complaint):
        if not holds:
            self.broken.append(complaint)

    def _on_create(self, child):
        name = child["metadata"]["name"]
        self._created_names.add(name)
        if child["kind"] == "RayJob":
            self._ticks[name] += 1
            self._demand(self._ticks[name] == 1, f"tick {name} runs twice")
        if child["kind"] == "Event":
            self._check_event(child)
        if child["kind"] != "Pod":
            return
        self._demand(name not in self._used_names, f"the name {name} is reused")
        self._used_names[name] = controller_of(child)["uid"]
        self._made_from[child["metadata"]["uid"]] = _images(
            self.store.get(kinds.RAY_CLUSTER, marks(child)[labels.CLUSTER])
        )
        secret = env_of(own_container(child["spec"]))["RAY_AUTH_TOKEN"]["secretKeyRef"]["name"]
        has_quota = bool(self.store.all(kinds.RESOURCE_QUOTA))
        is_in_the_same_answer = (kinds.SECRET.key, secret) in self.world.loop.applying and not has_quota
        self._demand(
            self.store.get(kinds.SECRET, secret) or is_in_the_same_answer, f"pod {name} comes before its Secret"
        )
        heads = self.store.all(kinds.POD, {labels.CLUSTER: marks(child)[labels.CLUSTER], labels.NODE_TYPE: "head"})
        if marks(child)[labels.NODE_TYPE] == "worker" and kinds.POD.key not in self.world.loop.frozen:
            has_head = any(key_of(head) in self._before for head in heads)
            may_be_early = labels.BEFORE_HEAD in marks(child) and not has_quota and self._is_a_head_being_created()
            self._demand(has_head or may_be_early, f"worker {name} comes before any head")
        self._demand(self._has_room(child), f"pod {name} is one too many")
        self._demand(sum(map(self._may_run, heads)) <= 1, f"two heads are live beside {name}")

    def _is_a_head_being_created(self):
        return any(marks(child).get(labels.NODE_TYPE) == "head" for child in self._applied(kinds.POD))

    def _applied(self, kind):
        return [child for (key, _), child in self.world.loop.applying.items() if key == kind.key]

    def _check_event(self, event):
        reason, message = event["reason"], event["message"]
        if reason in ("CreatedHeadPod", "CreatedWorkerPod", "CreatedRayCluster", "CreatedRayJob"):
            for name in re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)+", message.partition(":")[0]):
                self._demand(name in self._created_names, f"an Event tells of {name}, which was never created")
        if reason in ("Completed", "CreatedRayJob") and not self._has_lost_a_status:
            self._demand((event["involvedObject"]["uid"], message) not in self._told, f"told twice: {message}")
            self._told.add((event["involvedObject"]["uid"], message))

    def _has_room(self, pod):
        spec = self.store.get(kinds.RAY_CLUSTER, marks(pod)[labels.CLUSTER])["spec"]
        group = next((g for g in spec.get("workerGroupSpecs", []) if g["groupName"] == marks(pod)[labels.GROUP]), None)
        if not group:
            return True
        same = self.store.all(kinds.POD, {key: marks(pod)[key] for key in (labels.CLUSTER, labels.GROUP)})
        surge = math.ceil(group["replicas"] / 4) * (spec.get("upgradeStrategy", {}).get("type") == "RollingUpdate")
        self._most = max(self._most if kinds.POD.key in self.world.loop.frozen else 0, group["replicas"] + surge)
        named = group.get("scaleStrategy", {}).get("workersToDelete", [])
        leaving = {replica_of(other) for other in same if other["metadata"]["name"] in named}
        others = {replica_of(other) for other in same if is_live(other) and other is not pod} - leaving
        return replica_of(pod) in others or len(others) < self._most

    def _may_run(self, pod):
        gone_by = pod["metadata"].get("deletionTimestamp", "9")
        return pod["status"]["phase"] != "Failed" and gone_by > self.store.now.strftime("%Y-%m-%dT%H:%M:%SZ")

    def _on_delete(self, parent, child):
        is_asked = {"Pod": self._may_lose_pod, "RayCluster": self._may_lose_cluster, "RayJob": self._may_lose_job}
        if child["kind"] in is_asked:
            complaint = f"healthy {child['kind']} {child['metadata']['name']} is deleted"
            self._demand(is_asked[child["kind"]](parent, child), complaint)

    def _may_lose_pod(self, cluster, pod):
        spec, name = cluster["spec"], cluster["metadata"]["name"]
        if not is_live(pod) or spec.get("suspend") or holds(cluster, "RayClusterSuspending"):
            return True
        before = [
            obj for obj in self._before.values() if obj["kind"] == "Pod" and marks(obj).get(labels.CLUSTER) == name
        ]
        groups = {"headgroup": spec["headGroupSpec"]} | {g["groupName"]: g for g in spec.get("workerGroupSpecs", [])}
        group, strategy = groups.get(marks(pod)[labels.GROUP]), spec.get("upgradeStrategy", {}).get("type")
        if not group or (
            strategy == "Recreate" and any(self._made_from[p["metadata"]["uid"]] != _images(cluster) for p in before)
        ):
            return True
        if group is spec["headGroupSpec"]:
            return False
        if strategy in ("Recreate", "RollingUpdate") and image(pod) != image(group["template"]):
            return True
        named = group.get("scaleStrategy", {}).get("workersToDelete", [])
        wanted = [p for p in before if is_live(p) and marks(p)[labels.GROUP] == group["groupName"]]
        sizes = Counter(replica_of(p) for p in wanted if p["metadata"]["name"] not in named)
        if sizes[replica_of(pod)] < group["numOfHosts"]:
            return True
        left = {replica_of(p) for p in wanted if (now := self.store.objects.get(key_of(p))) and is_live(now)}
        return not spec.get("enableInTreeAutoscaling") and len(left - {replica_of(pod)}) >= group["replicas"]

    def _may_lose_cluster(self, owner, cluster):
        status = owner.get("status", {})
        if is_terminating(owner):
            return True
        if owner["kind"] == "RayClusterPool":
            return labels.HOLDER not in marks(cluster)
        if owner["kind"] == "Janitor":
            holder = self.store.get(kinds.RAY_JOB, marks(cluster)[labels.HOLDER])
            return not holder or is_terminating(holder)
        if labels.POOL in marks(cluster) and cluster["metadata"]["name"] not in self._used_clusters:
            return (
                status.get("rayClusterName") != cluster["metadata"]["name"]
                or status["jobDeploymentStatus"] != "Running"
            )
        if owner["kind"] == "RayJob":
            return status.get("jobDeploymentStatus") in (*FINAL, "Suspending", "Retrying")
        if owner["spec"].get("suspend") or holds(owner, "Suspending"):
            return True
        service = self.store.get(kinds.SERVICE, f"{owner['metadata']['name']}-serve-svc")
        return not service or service["spec"]["selector"][labels.CLUSTER] != cluster["metadata"]["name"]

    def _may_lose_job(self, cron, job):
        is_over = job.get("status", {}).get("jobDeploymentStatus") in FINAL
        return is_over or cron["spec"].get("concurrencyPolicy") == "Replace"

    def _on_submit(self, job_id):
        """In `HTTPMode` only the status says that Ray has had the job."""
        owner = self.store.get(kinds.RAY_JOB, owner_of(job_id))
        may_repeat = owner and owner["spec"]["submissionMode"] == "HTTPMode" and self._has_lost_a_status
        self._demand(may_repeat or not self.world.node.submissions[job_id], f"attempt {job_id} is submitted twice")
        running = [name for name in self.world.node.running_jobs() if owner_of(name) == owner_of(job_id)]
        self._demand(not running, f"attempt {job_id} overlaps {running}")
        if owner and labels.POOL in owner["spec"].get("clusterSelector", {}):
            used = self._used_clusters.setdefault(self.world.node.receiver, job_id)
            self._demand(used == job_id, f"{self.world.node.receiver} runs both {used} and {job_id}")

    def _check_pools(self):
        clusters = self.store.all(kinds.RAY_CLUSTER, {labels.POOL: None})
        for pool in self.store.all(kinds.RAY_CLUSTER_POOL):
            self._demand(len(clusters) <= pool["spec"]["maxClusters"], "the pool is over maxClusters")
            for cluster in (cluster for cluster in clusters if labels.HOLDER in marks(cluster)):
                name, attempt = (
                    cluster["metadata"]["name"],
                    (marks(cluster)[labels.HOLDER_UID], marks(cluster)[labels.ATTEMPT]),
                )
                if name not in self._holders:
                    is_current = _head_as_written(cluster) == pool["spec"]["rayClusterSpec"]["headGroupSpec"]
                    self._demand(is_current, f"the outdated {name} is handed out")
                    self._demand(
                        attempt not in self._holders.values() or self._has_lost_a_status,
                        f"{attempt} gets a second cluster",
                    )
                self._demand(self._holders.setdefault(name, attempt) == attempt, f"{name} is given twice")

    def _check_outcomes(self):
        self._check_pools()
        for job in self.store.all(kinds.RAY_JOB):
            state, uid = job.get("status", {}).get("jobDeploymentStatus"), job["metadata"]["uid"]
            if state in FINAL and uid not in self._outcomes:
                self._outcomes[uid] = state
                self._demand(self._is_true_outcome(job), f"the outcome is wrong: {job['status']}")
            self._demand(not state or self._outcomes.get(uid, state) == state, f"a final state changes to {state}")
            self._check_attempts(job)

    def _check_attempts(self, job):
        attempts = job.get("status", {}).get("attempts", [])
        has_policy = "failurePolicy" in job["metadata"].get("annotations", {}).get(labels.SPEC, "")
        self._demand(sum("ignored" in a for a in attempts) <= POLICY["ignoreLimit"], "too many failures are ignored")
        for attempt in attempts:
            cause, key = attempt.get("cause"), (job["metadata"]["uid"], attempt["number"])
            is_fatal = has_policy and attempt.get("exitCode") == 2
            self._demand(not is_fatal or attempt is attempts[-1], "an attempt follows one that was to fail the job")
            needs_a_loss = cause in ("Disrupted", "HeadFailed", "OutOfMemory")
            self._demand(not needs_a_loss or self.ray_has_lost_something, f"a cause is made up: {attempt}")
            if cause and not self._has_lost_a_status:
                self._causes.setdefault(key, cause)
        now = {(job["metadata"]["uid"], a["number"]): a.get("cause") for a in attempts}
        for key, cause in self._causes.items() if attempts and not self._has_lost_a_status else ():
            is_recent = key[0] == job["metadata"]["uid"] and key[1] > attempts[-1]["number"] - 10
            self._demand(not is_recent or now.get(key) == cause, f"the cause of attempt {key[1]} is erased")

    def _is_true_outcome(self, job):
        status, endings = job["status"], self.world.node.endings
        job_id, in_ray, reason = status.get("jobId"), status.get("jobStatus"), status.get("reason")
        if status["jobDeploymentStatus"] == "Complete":
            return in_ray != "FAILED" and (job_id, in_ray) in endings
        if status.get("cause") == "Stopped":
            return labels.STOP in job["metadata"].get("annotations", {})
        if reason == "DeadlineExceeded":
            return "activeDeadlineSeconds" in job["spec"]
        if reason == "JobStatusCheckTimeoutExceeded":
            return "jobStatusCheckFailureStartTime" in status
        return (job_id, "FAILED") in endings or self.ray_has_lost_something
