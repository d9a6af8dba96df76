"""RayCronJob: RayJobs on a schedule."""

from metaray.api.causes import Cause, Wait
from metaray.api.raycronjob import RayCronJobSpec, RayCronJobStatus
from metaray.api.rayjob import State
from metaray.kinds.raycronjob import edits, jobs, ticks
from metaray.kinds.raycronjob import status as reports
from metaray.kinds.raycronjob.jobs import Child
from metaray.kinds.raycronjob.ticks import Readiness
from metaray.kinds.raycronjob.validation import VALIDATOR
from metaray.kube import kinds
from metaray.protocol.response import NotOurs
from metaray.reconcile.definition import Definition
from metaray.reconcile.sync_errors import Refusal
from metaray.reconcile.validation import sentence

_CAUSES = {"Suspended": Cause.SUSPENDED, "WaitingForJob": Cause.EARLIER_JOB_ACTIVE}


class RayCronJobDefinition(Definition[RayCronJobSpec, RayCronJobStatus]):
    kind = kinds.RAY_CRON_JOB
    status_model = RayCronJobStatus
    validator = VALIDATOR
    is_derived = staticmethod(jobs.is_derived)

    _children: list[Child]
    _readiness: Readiness

    def reconcile(self) -> Wait | None:
        sync, draft, status = self.sync, self.draft, self.status
        if not sync.settings.gate("RayCronJob"):
            raise NotOurs("the feature gate RayCronJob is off")
        self._children = [Child.of(job) for _, job in sorted(sync.children.of(kinds.RAY_JOB).items())]
        reports.report_jobs(sync, self._children, status)
        spec = self.validated.valid_spec
        if not spec:
            message = f"No job starts. {sentence(self.validated.problems)}"
            self._readiness = Readiness(False, "ValidationFailed", message)
            return Wait(Cause.INVALID_SPEC, message)
        edits.note(sync, spec, status)
        recorded = self.stored.last_schedule_time
        self._readiness = ticks.start_due(sync, draft, spec, self._children, status, recorded)
        jobs.drop_old(sync, draft, spec, self._children, recorded)
        if stuck := reports.wait_of_a_stuck_job(self._children):
            return stuck
        cause = _CAUSES.get(self._readiness.reason)
        return Wait(cause, self._readiness.message) if cause else None

    def report_refusal(self, refusal: Refusal | None) -> None:
        if refusal:
            self._readiness = Readiness(False, refusal.reason, refusal.wait.message)

    def summarize(self, wait: Wait | None, refusal: Refusal | None) -> None:
        self.status.set_condition("Ready", *self._readiness, self.sync.now)

    def cause(self, of_conditions: str) -> str:
        last = self.status.last_outcome
        if not of_conditions and last and last.state != State.COMPLETE:
            return last.cause
        return of_conditions

    def add_events(self) -> None:
        reports.add_events(self.draft, self.stored, self.status, self._children)
