"""RayJob: one run of a driver."""

from metaray.api.base import Condition
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import RayJobSpec, RayJobStatus, State
from metaray.kinds.rayjob import child_names, gang, reconcile, stop_request
from metaray.kinds.rayjob import status as reports
from metaray.kinds.rayjob.attempt import attempt_spec, edits
from metaray.kinds.rayjob.cleanup import finalize, settling
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.sources.registry import source_for
from metaray.kinds.rayjob.submitters.registry import submitter_for
from metaray.kinds.rayjob.validation import VALIDATOR
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.reconcile.definition import Cleanup, Definition
from metaray.reconcile.sync_errors import Refusal
from metaray.reconcile.validation import sentence

_AT_REST = (State.COMPLETE, State.SUSPENDED)


class RayJobDefinition(Definition[RayJobSpec, RayJobStatus]):
    kind = kinds.RAY_JOB
    status_model = RayJobStatus
    validator = VALIDATOR
    is_derived = staticmethod(child_names.is_derived)
    fixed_names = staticmethod(child_names.fixed)

    def needs_finalizer(self) -> bool:
        return not self.status.settled_hash

    def reconcile(self) -> Wait | None:
        status, complaint = self.status, sentence(self.validated.problems)
        status.settled_hash = ""
        if complaint and status.job_deployment_status == State.NEW and self.sync.children.is_empty:
            status.job_deployment_status = status.reason = State.VALIDATION_FAILED.value
            status.message = complaint
        if status.job_deployment_status == State.VALIDATION_FAILED:
            message = "The spec was invalid when the job was created. Delete the job, and create it again"
            return None if complaint else Wait(Cause.INVALID_SPEC, message)
        wait = self._advance()
        is_winding_down = wait and self.status.attempt_is_over
        if complaint and not is_winding_down:
            return Wait(Cause.INVALID_SPEC, f"The spec is invalid, so its edit has no effect. {complaint}")
        return wait

    def finalize(self) -> Cleanup:
        return finalize.clean_up(self.sync, self.draft, self.status, self._rayjob())

    def summarize(self, wait: Wait | None, refusal: Refusal | None) -> None:
        reports.report(self.sync, self.status)

    def summarize_deletion(self, wait: Wait) -> None:
        reports.report(self.sync, self.status)

    def final_failure(self) -> Condition | None:
        return self.status.condition(State.FAILED)

    def work_under_way(self) -> Condition | None:
        return None if self.status.job_deployment_status in _AT_REST else self.status.condition("Running")

    def cause(self, of_conditions: str) -> str:
        if self.status.is_finished and self.status.attempts:
            return self.status.attempts[-1].cause
        return of_conditions

    def log_changes(self) -> None:
        reports.log_changes(self.draft, self.stored, self.status)

    def add_events(self) -> None:
        reports.add_events(self.draft, self.stored, self.status)

    def status_as_stored(self) -> Json:
        return {"succeeded": 0, "failed": 0, **self.status.as_json()}

    def _rayjob(self) -> RayJob | None:
        spec = attempt_spec.in_force(self.validated, self.status)
        is_suspended = self.status.job_deployment_status == State.SUSPENDED
        if not spec and is_suspended and stop_request.is_made(self.sync.meta):
            spec = RayJobSpec()  # nothing runs, so the stop needs nothing of a spec that cannot be read
        if not spec:
            return None
        return RayJob(self.sync, self.draft, self.validated, spec, self.stored, self.status, source_for, submitter_for)

    def _advance(self) -> Wait | None:
        rayjob = self._rayjob()
        if not rayjob:
            return None
        reconcile.advance(rayjob)
        gang.drop_if_unused(rayjob)
        self.validated.ignored.extend(edits.too_late(rayjob))
        self._settle(rayjob)
        return rayjob.waiting

    def _settle(self, rayjob: RayJob) -> None:
        if rayjob.waiting or self.validated.problems or self.draft.changes or not settling.has_nothing_left(rayjob):
            return
        self.status.settled_hash = settling.hash_of(self.sync.meta)
        if self.status.settled_hash != self.stored.settled_hash:
            settling.confirm_children(rayjob)
