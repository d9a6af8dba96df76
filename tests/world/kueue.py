"""Kueue 0.17 as tests/e2e/test_kueue.py sees it, for RayJobs with a clusterSelector, RayClusters and Jobs."""

from metaray.kube.kinds import JOB, RAY_CLUSTER, RAY_JOB
from metaray.kube.labels import KUEUE_QUEUE
from tests.world.store import controller_of

KINDS = {kind.name: kind for kind in (RAY_CLUSTER, RAY_JOB, JOB)}


def queue_of(obj):
    return obj["metadata"].get("labels", {}).get(KUEUE_QUEUE)


class Kueue:
    """Each object takes one unit of the quota. A RayJob gets no Workload."""

    def __init__(self, world, *, quota=9, has_default_queue=False, manages_all=False):
        self.store, self.quota = world.store, quota
        self.has_default_queue, self.manages_all = has_default_queue, manages_all
        self.admitted = []
        world.api_groups.add("kueue.x-k8s.io")
        world.store.webhook, world.after_each_step = self.mutate, self.reconcile

    def mutate(self, obj):
        if obj["kind"] not in KINDS:
            return
        written = {f"f:{field}": {} for field in obj["spec"]}
        obj["metadata"]["managedFields"] = [{"fieldsV1": {"f:spec": written}}]
        if self.has_default_queue and not self._owner(obj):
            obj["metadata"].setdefault("labels", {}).setdefault(KUEUE_QUEUE, "default")
        if not self._has_managed_ancestor(obj) and self._is_managed(obj):
            obj["spec"]["suspend"] = True

    def reconcile(self):
        objects = [*self.store.all(RAY_CLUSTER), *self.store.all(JOB)]
        unfinished = [obj["metadata"]["uid"] for obj in objects if obj["kind"] != "Job" or "status" not in obj]
        self.admitted = [uid for uid in self.admitted if uid in unfinished]
        for obj in objects:
            uid = obj["metadata"]["uid"]
            if self._has_managed_ancestor(obj):
                self._suspend(obj, True)
            elif queue_of(obj) and uid in unfinished:
                self._admit_or_evict(obj, uid)

    def _admit_or_evict(self, obj, uid):
        if uid in self.admitted[self.quota :]:
            self._suspend(obj, True)
            if obj.get("status", {}).get("state") != "ready":
                self.admitted.remove(uid)
        elif uid not in self.admitted and len(self.admitted) < self.quota:
            self.admitted.append(uid)
            self._suspend(obj, False)

    def _suspend(self, obj, value):
        self.store.edit(obj, lambda copy: copy["spec"].update(suspend=value), "kueue")

    def _is_managed(self, obj):
        return self.manages_all or queue_of(obj)

    def _owner(self, obj):
        owner = controller_of(obj)
        return owner and owner["kind"] in KINDS and self.store.get(KINDS[owner["kind"]], owner["name"])

    def _has_managed_ancestor(self, obj):
        owner = self._owner(obj)
        return bool(owner and owner["kind"] == "RayJob" and self._is_managed(owner))
