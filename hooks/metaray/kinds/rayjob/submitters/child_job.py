"""What the two modes share whose submitter is a child Job."""

from abc import ABC, abstractmethod

from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import State
from metaray.kinds.raycluster.helpers import helper_jobs, helper_pods
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.rayjob.attempt import edits, job_id
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submitters import container
from metaray.kinds.rayjob.submitters.base import Submitter, SubmitterEnd
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.protocol.objects import Object, time_in
from metaray.reconcile import sync_errors

_BACKOFF_LIMIT = 2
_RAY_IS_GONE = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [3]}}
"""Our program's code when Ray has long stopped answering. Another pod would only wait again."""


class ChildJobSubmitter(Submitter, ABC):
    @property
    @abstractmethod
    def job_name(self) -> str: ...

    @abstractmethod
    def pod_template(self, cluster: Cluster) -> Json:
        """Before the program, its variables and our labels are added."""

    def add_to_gang(self, cluster: Cluster, template: Json) -> None:
        return

    @property
    def job(self) -> Object | None:
        job = self.rayjob.sync.children.get(kinds.JOB, self.job_name)
        if not job or job.metadata.is_terminating or not self.rayjob.is_of_this_attempt(job.metadata):
            return None
        return job

    def may_have_sent(self) -> bool:
        self.rayjob.sync.confirm_all(kinds.JOB)
        return bool(self.rayjob.sync.children.of(kinds.JOB))

    def end(self) -> SubmitterEnd | None:
        condition = self.job.true_condition("Complete", "Failed") if self.job else None
        if not condition:
            return None
        details = f"{condition.get('reason', '')}: {condition.get('message', '')}"
        cause = f"Job {self.job_name} has failed: {details}".rstrip(": ")
        at = time_in(condition.get("lastTransitionTime")) or self.rayjob.sync.now
        return SubmitterEnd(condition["type"] == "Failed", at, cause)

    def termination_message(self) -> Json:
        return helper_pods.termination_message(self.rayjob.sync, self.job) if self.job else {}

    def speaks_for_the_job(self) -> bool:
        """Only the exit of the user's own program does."""
        if not self.job:
            return True
        return self.has_own_command and bool(helper_pods.exits(self.rayjob.sync, self.job))

    def withdraw(self) -> None:
        """A Job that is still to send the job, or to start another pod, could run it again."""
        job = self.job
        if not job or not can_start_a_pod(job):
            return
        if not self.rayjob.status.job_status or _is_between_pods(job):
            call_off(self.rayjob, job)

    def provide_job(self) -> None:
        """Asks for the Job, unless an object of its name is in the way."""
        rayjob, name = self.rayjob, self.job_name
        if self.job or not rayjob.cluster or not rayjob.has_valid_spec:
            return
        rayjob.waiting = Wait(Cause.SUBMITTING, f"Waiting for Job {name} to submit the job")
        if rayjob.sync.children.has(kinds.JOB, name):  # an earlier attempt's, which is being dropped
            return
        live = rayjob.sync.get_object(kinds.JOB, name) if rayjob.state == State.RUNNING else None
        if not live:
            rayjob.status.dashboard_url = rayjob.cluster.dashboard_address
            rayjob.draft.want(self.manifest(rayjob.cluster), f"it submits job {rayjob.status.job_id}")
        elif not rayjob.sync.claims(live.metadata):
            rayjob.waiting = sync_errors.unclaimed(rayjob.sync, "Job", live.metadata)

    def manifest(self, observed: ObservedCluster, awaited_nodes: int = 0) -> Json:
        rayjob = self.rayjob
        template = self._complete_template(observed, awaited_nodes)
        limit = rayjob.spec.submitter_config.backoff_limit if rayjob.spec.submitter_config else None
        spec = {"backoffLimit": _BACKOFF_LIMIT if limit is None else limit, "template": helper_jobs.tidy(template)}
        if not self.has_own_command and template["spec"]["restartPolicy"] == "Never":
            spec["podFailurePolicy"] = {"rules": [_RAY_IS_GONE]}
        label_set = rayjob.child_labels | labels.CREATED_BY_OPERATOR
        if awaited_nodes:
            label_set[labels.AWAITED_NODES] = str(awaited_nodes)
        return kinds.JOB.new(self.job_name, label_set, self._annotations(observed.cluster), spec=spec)

    def _complete_template(self, observed: ObservedCluster, awaited_nodes: int) -> Json:
        rayjob, cluster, address = self.rayjob, observed.cluster, observed.dashboard_address
        template = self.pod_template(cluster)
        pod_spec, first = template["spec"], template["spec"]["containers"][0]
        if not self.has_own_command:
            is_in_ray = bool(rayjob.status.job_status)
            order = {
                "follow": self.follows_the_job,
                "attach": self.follows_the_job and is_in_ray,
                "nodes": awaited_nodes,
            }
            if not is_in_ray:
                order |= container.mount_inputs(rayjob, pod_spec, first)
            container.set_command(rayjob, cluster, first, address, order)
        container.add_environment(rayjob, first, address)
        observed.auth(rayjob.sync).grant(pod_spec, first)

        metadata = template["metadata"]
        ours = rayjob.child_labels | labels.CREATED_BY_OPERATOR | {labels.HELPER_OF: cluster.name}
        metadata["labels"] = labels.inheritable(metadata.get("labels", {})) | ours
        metadata.setdefault("annotations", {})
        self.add_to_gang(cluster, template)
        return template

    def _annotations(self, cluster: Cluster) -> dict[str, str]:
        annotations = edits.stamp(self.rayjob.spec, cluster=False, job=True)
        annotations[labels.OWN_COMMAND] = str(self.has_own_command).lower()
        if not self.has_own_command and job_id.may_be_taken(self.rayjob, cluster):
            annotations[labels.ATTEMPT_KEY] = job_id.key(self.rayjob)
        return annotations


def can_start_a_pod(job: Object) -> bool:
    return not job.true_condition("Complete", "Failed", "FailureTarget")


def call_off(rayjob: RayJob, job: Object) -> None:
    rayjob.draft.drop(kinds.JOB, job.metadata, "the job is not to be submitted any more")


def has_lost_a_pod(job: Object) -> bool:
    return bool(job.status.get("failed") or job.status.get("terminating"))


def _is_between_pods(job: Object) -> bool:
    if job.status.get("active") or job.status.get("succeeded"):
        return False
    if dig(job.status, "uncountedTerminatedPods", "succeeded") or job.true_condition("SuccessCriteriaMet"):
        return False
    return has_lost_a_pod(job)
