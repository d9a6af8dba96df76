"""`K8sJobMode`: a Job of the RayJob's name submits the job, and follows it. The user may supply its pod."""

from copy import deepcopy

from metaray.api.rayjob import RayJobSpec
from metaray.kinds.raycluster import room
from metaray.kinds.raycluster.features import schedulers
from metaray.kinds.raycluster.features.schedulers.base import SUBMITTER_GROUP
from metaray.kinds.raycluster.helpers import helper_jobs, helper_pods
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.rayjob.submitters import container, early_start
from metaray.kinds.rayjob.submitters.base import SubmitterEnd
from metaray.kinds.rayjob.submitters.child_job import ChildJobSubmitter
from metaray.kube import kinds, labels
from metaray.kube.containers import env_entry
from metaray.kube.json import Json, dig
from metaray.protocol.objects import mappings
from metaray.reconcile import backoff
from metaray.reconcile.facts import RayReply

_FOLLOW_AGAIN_SECONDS = 10
_JOB_END_SECONDS = 15
"""By then a Job has noticed that its pod has ended, unless a sidecar keeps that pod running."""


class K8sJobSubmitter(ChildJobSubmitter):
    follows_the_job = True

    @staticmethod
    def runs_our_program(spec: RayJobSpec) -> bool:
        own = dig(spec.submitter_pod_template, "spec", "containers")
        return not (own and own[0].get("command"))

    @property
    def job_name(self) -> str:
        return self.rayjob.name

    @property
    def has_own_command(self) -> bool:
        """A Job that exists says so, whatever is edited."""
        made = self.rayjob.sync.children.get(kinds.JOB, self.job_name)
        if made and labels.OWN_COMMAND in made.metadata.annotations and self.rayjob.is_of_this_attempt(made.metadata):
            return made.metadata.annotations[labels.OWN_COMMAND] == "true"
        return not self.runs_our_program(self.rayjob.spec)

    def pod_spec(self) -> Json | None:
        own: Json | None = dig(self.rayjob.spec.submitter_pod_template, "spec")
        return own or {"containers": [{"resources": room.SUBMITTER}]}

    def pod_template(self, cluster: Cluster) -> Json:
        if own := self.rayjob.spec.submitter_pod_template:
            template: Json = {"metadata": {}, **deepcopy(own)}
            template["spec"].setdefault("restartPolicy", "Never")
            return template
        follower = helper_jobs.container_like_head(self.rayjob.sync, cluster, container.NAME, room.SUBMITTER)
        return helper_jobs.template_beside_head(cluster, follower)

    def add_to_gang(self, cluster: Cluster, template: Json) -> None:
        rayjob, scheduler = self.rayjob, schedulers.of(cluster, self.rayjob.sync.controller)
        if not rayjob.source.makes_cluster:
            return
        head_name = rayjob.cluster.status.head.pod_name if rayjob.cluster else ""
        head = rayjob.sync.get_object(kinds.POD, head_name) if head_name else None
        if not head or not scheduler.leaves_out(cluster, head.metadata):
            scheduler.mark(cluster, SUBMITTER_GROUP, template)

    def job_id(self) -> str:
        """That of a Job that exists. It may be KubeRay's, or older than a status that was lost."""
        pod_containers = mappings(dig(self.job.spec, "template", "spec", "containers")) if self.job else []
        env = [entry for one in pod_containers for entry in mappings(one.get("env"))]
        entry = env_entry({"env": env}, container.JOB_ID) or {}
        if not entry.get("value"):
            return self.rayjob.status.job_id
        return str(entry["value"]).replace("$$", "$")

    def has_begun(self) -> bool:
        if not self.job:
            return False
        cluster = self.rayjob.cluster
        still_awaits_nodes = early_start.awaits_nodes(self.job) and cluster and not cluster.is_ready
        return not still_awaits_nodes or bool(self.end())

    def may_send_early(self) -> bool:
        return bool(self.job)

    def prepare(self) -> None:
        rayjob, cluster = self.rayjob, self.rayjob.cluster
        if not cluster or not rayjob.source.makes_cluster or self.has_own_command:
            return
        nodes = early_start.nodes_to_await(cluster)
        if nodes and not rayjob.sync.children.has(kinds.JOB, self.job_name):
            rayjob.draft.want(self.manifest(cluster, nodes), f"it submits job {rayjob.status.job_id} once Ray is up")

    def start(self) -> None:
        """The job is `Running` once its Job is seen."""
        self.provide_job()

    def keep_going(self, reply: RayReply) -> None:
        rayjob, job, end = self.rayjob, self.job, self.end()
        if reply.code == 404 and job and early_start.is_overtaken(rayjob, job):
            rayjob.draft.drop(kinds.JOB, job.metadata, "the cluster is ready, and it still waits for nodes")
        if reply.code == 200 and end and end.has_failed:
            self._replace_follower(end)
        if reply.code == 404 or not self.has_own_command:
            self.provide_job()

    def is_at_work(self) -> bool:
        rayjob, job = self.rayjob, self.job
        if not job:
            return False
        if rayjob.status.job_status == "SUCCEEDED" and self._has_reported_success():
            return False
        if rayjob.sync.seconds_since(rayjob.status.ray_job_info.end_time or rayjob.sync.now) < _JOB_END_SECONDS:
            return True
        # A mesh's sidecar can keep the pod running after the submitter has succeeded.
        return not any(end.get("exitCode") == 0 for end in helper_pods.exits(rayjob.sync, job))

    def printing_containers(self) -> list[tuple[str, str]]:
        sync, job = self.rayjob.sync, self.job
        if not job:
            return []
        pods = sorted(helper_pods.of_job(sync, job), key=lambda pod: pod.metadata.creation_timestamp or sync.now)
        return [(pod.name, helper_pods.container_of(job)) for pod in pods]

    def _has_reported_success(self) -> bool:
        """Our program says so as it exits. Its Job does only seconds later."""
        return not self.has_own_command and self.termination_message().get("status") == "SUCCEEDED"

    def _replace_follower(self, end: SubmitterEnd) -> None:
        """Has a new Job follow the log of a job that runs on without its submitter."""
        rayjob = self.rayjob
        if not self.job or self.has_own_command or not rayjob.has_valid_spec:
            return
        due = backoff.retry_time(rayjob.status.ray_job_info.start_time or end.at, end.at, _FOLLOW_AGAIN_SECONDS)
        rayjob.draft.requeue_at(due)
        if rayjob.sync.now >= due:
            rayjob.draft.drop(kinds.JOB, self.job.metadata, "it has failed, and the job runs on")
