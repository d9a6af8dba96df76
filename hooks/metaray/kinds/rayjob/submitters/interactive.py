"""`InteractiveMode`: the user submits the job, and puts its id in `spec.jobId`."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.rayjob import RayJobSpec, State
from metaray.kinds.rayjob.attempt import failure_policy
from metaray.kinds.rayjob.submitters.base import Submitter
from metaray.reconcile import kueue


class InteractiveSubmitter(Submitter):
    is_the_user = True

    @staticmethod
    def problems(spec: RayJobSpec) -> Iterator[Problem]:
        if spec.backoff_limit > 0:
            yield Problem(("backoffLimit",), "must be 0 in InteractiveMode")
        for index, rule in enumerate(failure_policy.rules_of(spec)):
            if rule.action == failure_policy.IGNORE:
                complaint = "cannot be Ignore in InteractiveMode, where only you can submit the job again"
                yield Problem(("failurePolicy", "rules", index, "action"), complaint)

    @staticmethod
    def suspension_problems(spec: RayJobSpec) -> Iterator[Problem]:
        if spec.shares_a_cluster:
            complaint = "cannot be combined with clusterSelector in InteractiveMode"
            yield Problem(("suspend",), f"{complaint}. If Kueue has set it, see {kueue.DOCS}")

    @staticmethod
    def runs_our_program(spec: RayJobSpec) -> bool:
        return False

    @staticmethod
    def doubt_about(spec: RayJobSpec, local_path: str) -> str:
        return ""

    def job_id(self) -> str:
        return self.rayjob.spec.job_id or self.rayjob.status.job_id

    def has_begun(self) -> bool:
        return self.rayjob.state == State.WAITING and bool(self.rayjob.spec.job_id)

    def may_send_early(self) -> bool:
        return self.rayjob.state == State.INITIALIZING and bool(self.rayjob.status.job_id)
