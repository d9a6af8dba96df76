"""A state machine for each kind: the faults, mixed with what users and Ray's autoscaler do."""

import json
from datetime import timedelta

from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule

from metaray.kube import kinds, labels
from tests.manifests import (
    cluster,
    cluster_spec,
    cronjob,
    group,
    head,
    holds,
    job,
    pool,
    pooled_job,
    template,
)
from tests.model.faults import ANY, IMAGES, Faults, one_of
from tests.model.promises import FINAL, POLICY, image, marks
from tests.model.services import Services
from tests.world import Handle
from tests.world.store import key_of


class Clusters(Faults):
    cached = (kinds.POD, kinds.RAY_CLUSTER, kinds.SECRET)

    @initialize(
        hosts=st.sampled_from([1, 2]),
        strategy=st.sampled_from(["None", "RollingUpdate", "Recreate"]),
        autoscales=st.booleans(),
        has_quota=st.booleans(),
    )
    def a_cluster_is_applied(self, hosts, strategy, autoscales, has_quota):
        if has_quota:
            self.world.store.create(kinds.RESOURCE_QUOTA.new("pods"))
        fields = {"upgradeStrategy": {"type": strategy}, "enableInTreeAutoscaling": autoscales}
        self.subject = self.world.apply(cluster(group(2, numOfHosts=hosts, gracefulDrain=True), **fields))

    @rule(replicas=st.integers(0, 4))
    def it_is_scaled(self, replicas):
        self.subject.patch_group(replicas=replicas)

    @precondition(lambda self: self.world.workers)
    @rule(number=ANY)
    def the_autoscaler_removes_a_worker(self, number):
        named = {"workersToDelete": [one_of(self.world.workers, number)["metadata"]["name"]]}
        self.subject.patch_group(replicas=max(self.spec["workerGroupSpecs"][0]["replicas"] - 1, 0), scaleStrategy=named)

    @precondition(lambda self: self.world.workers)
    @rule(stale=st.sampled_from([kinds.POD, kinds.RAY_CLUSTER]), number=ANY)
    def a_worker_goes_as_its_group_shrinks_and_a_cache_misses_one_of_the_two(self, stale, number):
        self.world.lag(stale)
        self.promises.delete_as_user(one_of(self.world.workers, number))
        self.it_is_scaled(max(self.spec["workerGroupSpecs"][0]["replicas"] - 1, 0))

    @rule(tag=IMAGES)
    def the_image_changes(self, tag):
        self.subject.patch_group(template=template(image=tag))

    @rule()
    def the_spec_is_invalid_for_a_while(self):
        self.subject.patch_group(minReplicas=-1)
        self.subject.patch_group(minReplicas=0)

    def check_converged(self):
        (wanted,) = self.spec["workerGroupSpecs"]
        if self.spec.get("suspend"):
            assert (self.subject.status.get("state"), self.pods()) == ("suspended", []), "it does not converge"
            return
        surplus = len(self.world.workers) - wanted["replicas"] * wanted["numOfHosts"]
        assert surplus == 0 or (surplus > 0 and self.spec["enableInTreeAutoscaling"]), "it does not converge"
        assert holds(self.subject.object, "Ready"), "it does not converge"
        if self.spec["upgradeStrategy"]["type"] != "None":
            assert {image(pod) for pod in self.world.workers} <= {image(wanted["template"])}, "it does not converge"


class WithDrivers(Faults):
    @precondition(lambda self: self.world.node.running_jobs())
    @rule(code=st.sampled_from([0, 1, 0, 2, 75]))
    def the_drivers_end(self, code):
        self.world.node.end_running_jobs("FAILED" if code else "SUCCEEDED", driver_exit_code=code)
        self.world.run()


class Jobs(WithDrivers):
    cached = (kinds.JOB, kinds.RAY_CLUSTER, kinds.RAY_JOB, kinds.SERVICE, kinds.POD, kinds.SECRET)

    @initialize(
        mode=st.sampled_from(["K8sJobMode", "HTTPMode"]),
        is_shared=st.booleans(),
        retries=st.integers(0, 1),
        has_policy=st.booleans(),
        exit_codes=st.sampled_from([(), (), (), (), (75,), (75, 75), (2,)]),
    )
    def a_job_is_applied(self, mode, is_shared, retries, has_policy, exit_codes):
        where = {"clusterSelector": {labels.CLUSTER: "demo"}} if is_shared else {}
        where |= (
            {"metadata": {"annotations": {labels.SPEC: json.dumps({"failurePolicy": POLICY})}}} if has_policy else {}
        )
        if is_shared:
            self.world.apply(cluster())
        manifest = job(submissionMode=mode, backoffLimit=retries, shutdownAfterJobFinishes=True, **where)
        self.subject = self.world.apply(manifest)
        self.first_jobs, self.start = self.world.all(kinds.JOB), self.world.store.now
        for code in exit_codes if has_policy else ():  # among the other faults, failures in a row would be rare
            self.the_drivers_end(code)
            self.world.run(12)

    @rule()
    def a_restart_reads_jobs_from_an_api_server_that_is_far_behind(self):
        self.world.loop.frozen[kinds.JOB.key] = self.first_jobs
        self.metacontroller_restarts()

    @precondition(lambda self: self.world.store.now - self.start > timedelta(seconds=10))
    @rule()
    def it_is_stopped(self):
        """Not at once, since little else can happen to a job after it."""
        uid = self.subject.object["metadata"]["uid"]
        self.subject.change(lambda obj: obj["metadata"].setdefault("annotations", {}).update({labels.STOP: uid}))

    @rule(seconds=st.sampled_from([20, 200]))
    def it_gets_a_deadline(self, seconds):
        self.subject.patch(activeDeadlineSeconds=seconds)

    @rule(seconds=st.sampled_from([0, 3, 40]))
    def the_spec_is_invalid_for_a_while(self, seconds):
        self.subject.patch(runtimeEnvYAML="a: [")
        self.world.run(seconds)
        self.subject.patch(runtimeEnvYAML=None)

    @precondition(lambda self: "rayClusterSpec" in self.spec and self.world.all(kinds.RAY_CLUSTER))
    @rule(replicas=st.integers(0, 3))
    def the_autoscaler_scales_its_cluster(self, replicas):
        own = Handle(self.world, key_of(self.world.all(kinds.RAY_CLUSTER)[0]))
        own.patch_group(replicas=replicas)
        assert not own.object or own.object["spec"]["workerGroupSpecs"][0]["replicas"] == replicas, "scaling is undone"

    def check_converged(self):
        assert self.subject.outcome[0] not in FINAL or not self.world.node.running_jobs(), "a driver runs on"
        if self.subject.outcome[0] == "ValidationFailed":  # it had lost its status, and had no child to rebuild it from
            return
        is_stopped = labels.STOP in self.subject.object["metadata"].get("annotations", {})
        assert not is_stopped or self.subject.outcome[0] in FINAL, "a job that was stopped goes on"
        for _ in range(2):
            self.world.node.end_running_jobs("SUCCEEDED")
            self.world.run(35)
        state, is_suspended = self.subject.outcome[0], self.spec.get("suspend")
        assert state in FINAL or (is_suspended and state == "Suspended"), "it does not converge"
        assert not self.world.store.all(kinds.RAY_CLUSTER, {labels.ORIGIN_KIND: "RayJob"}), "it does not converge"


class CronJobs(WithDrivers):
    cached = (kinds.RAY_JOB, kinds.RAY_CRON_JOB, kinds.RAY_CLUSTER)

    @initialize(policy=st.sampled_from(["Allow", "Forbid", "Replace"]), loses_status=st.booleans())
    def a_cron_job_is_applied(self, policy, loses_status):
        manifest = cronjob("* * * * *", concurrencyPolicy=policy)
        limits = "{successfulJobsHistoryLimit: 0, failedJobsHistoryLimit: 0}"
        manifest["metadata"]["annotations"] = {labels.SPEC: limits}  # where a typed client leaves them
        self.subject = self.world.apply(manifest)
        self.world.loop.loses_status_of = [kinds.RAY_CRON_JOB] if loses_status else ()
        self.world.run(60)

    def check_converged(self):
        self.subject.patch(suspend=True)
        self.world.run(2)
        self.world.node.end_running_jobs("SUCCEEDED")
        self.world.run(35)
        assert not self.subject.status.get("active"), "it does not converge"


class Pools(WithDrivers):
    cached = (kinds.RAY_CLUSTER, kinds.RAY_JOB, kinds.RAY_CLUSTER_POOL, kinds.JOB)

    @initialize(spare=st.integers(0, 2), most=st.sampled_from([1, 2, 9]))
    def a_pool_is_applied(self, spare, most):
        self.subject, self.runs = self.world.apply(pool(spare=spare, maxClusters=most)), []
        self.jobs_come(1, "K8sJobMode")

    def may_create_jobs(self, most):
        return len(self.runs) < most and kinds.RAY_JOB.name not in self.world.store.refusals

    @precondition(lambda self: self.may_create_jobs(5))
    @rule(count=st.integers(1, 2), mode=st.sampled_from(["K8sJobMode", "HTTPMode"]))
    def jobs_come(self, count, mode):
        for _ in range(count):
            manifest = pooled_job(f"job{len(self.runs)}", submissionMode=mode, backoffLimit=1)
            self.runs.append(Handle(self.world, key_of(self.world.store.create(manifest))))
        self.world.run()

    @rule(number=ANY)
    def it_is_suspended_or_resumed(self, number):
        if (run := one_of(self.runs, number)).object:
            run.patch(suspend=not run.object["spec"].get("suspend"))

    @rule(number=ANY, is_deleted=st.booleans())
    def a_job_is_deleted_or_loses_its_status(self, number, is_deleted):
        run = one_of(self.runs, number)
        if run.object and is_deleted:
            run.delete()
        elif run.object and run.status:
            self.promises.forget_status(run.object)
            run.wipe_status()

    @precondition(lambda self: self.may_create_jobs(6))
    @rule(then=st.sampled_from(["nothing", "deleted", "suspended", "stale", "not adopted"]))
    def a_hand_over_stalls(self, then):
        self.world.loop.stalled = ["/raycluster/hand-over"]
        if then == "stale":
            self.world.lag(kinds.RAY_CLUSTER)
        self.jobs_come(1, "K8sJobMode")
        if then == "deleted":
            self.runs[-1].delete()
        if then == "suspended":
            self.runs[-1].patch(suspend=True)
        if then == "not adopted":
            self.world.loop.stalled = ["/rayjob/sync"]
        self.world.run(3)
        self.world.loop.stalled = ()

    @rule(tag=IMAGES, spare=st.integers(0, 2))
    def the_pool_is_edited(self, tag, spare):
        self.subject.patch(spare=spare, rayClusterSpec=cluster_spec(headGroupSpec=head(template=template(image=tag))))

    def check_converged(self):
        for _ in range(2 * len(self.runs)):
            if any(run.object and run.outcome[0] not in (*FINAL, "Suspended") for run in self.runs):
                self.world.node.end_running_jobs("SUCCEEDED")
                self.world.run(35)
        assert all(run.outcome[0] in (*FINAL, "Suspended") for run in self.runs if run.object), "it does not converge"
        left = self.world.all(kinds.RAY_CLUSTER)
        assert not [cluster for cluster in left if labels.HOLDER in marks(cluster)], "a cluster is leaked"
        spare = min(self.spec["spare"], self.spec["maxClusters"])
        assert len(left) == self.subject.status.get("ready") == spare, "it does not converge"


MACHINES = (Clusters, Jobs, Services, CronJobs, Pools)
