"""`HTTPMode`: KubeRay's operator posts the job itself. Here a small Job does that, and goes once Ray has the job."""

from metaray.api.rayjob import RayJobSpec
from metaray.kinds.raycluster.helpers import helper_jobs
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.rayjob.submission import local_files
from metaray.kinds.rayjob.submitters import container
from metaray.kinds.rayjob.submitters.base import SubmitterEnd
from metaray.kinds.rayjob.submitters.child_job import ChildJobSubmitter
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.reconcile.draft import AT_ONCE
from metaray.reconcile.facts import RayReply


class HttpSubmitter(ChildJobSubmitter):
    @staticmethod
    def doubt_about(spec: RayJobSpec, local_path: str) -> str:
        if local_files.is_in_working_dir_from(spec, local_path):
            return ""
        return "and nothing is uploaded in HTTPMode"

    @property
    def job_name(self) -> str:
        return f"{self.rayjob.name}-submit"

    def pod_template(self, cluster: Cluster) -> Json:
        poster = helper_jobs.container_like_head(self.rayjob.sync, cluster, container.NAME, helper_jobs.SMALL)
        return helper_jobs.template_beside_head(cluster, poster)

    def end(self) -> SubmitterEnd | None:
        """It says nothing of a job that Ray has."""
        return None if self.rayjob.status.job_status else super().end()

    def drop_if_done(self) -> None:
        """Until the stored status says that Ray had the job, this Job is the only proof that it was sent."""
        rayjob = self.rayjob
        if not self.job or not rayjob.status.job_status:
            return
        if rayjob.stored.job_status or rayjob.has_ended_in_ray:
            rayjob.draft.drop(kinds.JOB, self.job.metadata, "Ray has the job")
        else:
            rayjob.draft.requeue_after(AT_ONCE)

    def keep_going(self, reply: RayReply) -> None:
        if reply.code == 404:
            self.provide_job()
