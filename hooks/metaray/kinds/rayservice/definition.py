"""RayService: Ray Serve applications behind a Service."""

from metaray.api.base import Condition
from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import UP_TO_DATE, RayServiceSpec, RayServiceStatus
from metaray.kinds.rayservice import child_names, events
from metaray.kinds.rayservice import status as reports
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.reconcile import advance
from metaray.kinds.rayservice.validation import VALIDATOR
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.reconcile import last_update_time, lifecycle
from metaray.reconcile.definition import Cleanup, Definition
from metaray.reconcile.validation import sentence

_DELETION_SECONDS = 360
"""Longer than a cluster takes to clean Redis."""


class RayServiceDefinition(Definition[RayServiceSpec, RayServiceStatus]):
    kind = kinds.RAY_SERVICE
    status_model = RayServiceStatus
    validator = VALIDATOR
    is_derived = staticmethod(child_names.is_derived)

    def reconcile(self) -> Wait | None:
        if spec := self.validated.valid_spec:
            rayservice = RayService(self.sync, self.draft, spec, self.stored, self.status)
            advance(rayservice)
            return rayservice.waiting
        if reports.has_timed_out(self.status):
            return None
        message = f"The spec is invalid, so no child is changed. {sentence(self.validated.problems)}"
        self.status.service_status = ""
        self.status.spec_version = self.status.serving_version = 0
        for name in ("Ready", UP_TO_DATE):
            self.status.set_condition(name, False, "ValidationFailed", message, self.sync.now)
        return Wait(Cause.INVALID_SPEC, message)

    def finalize(self) -> Cleanup:
        if lifecycle.is_being_collected(self.sync):
            return Cleanup()
        wait = lifecycle.drop_children(self.sync, self.draft, "the service is being deleted")
        if not wait:
            return Cleanup()
        timer = self.draft.run_timer("Deletion", _DELETION_SECONDS)
        return Cleanup() if timer.has_run_out else Cleanup.after(wait)

    def summarize_deletion(self, wait: Wait) -> None:
        super().summarize_deletion(wait)
        self.status.set_condition(UP_TO_DATE, False, "Deleting", wait.message, self.sync.now)
        self.status.serving_version = 0
        self.status.service_status = ""

    def final_failure(self) -> Condition | None:
        return self.status.condition("Ready") if reports.has_timed_out(self.status) else None

    def add_events(self) -> None:
        if not self.sync.meta.is_terminating:
            events.add(self.sync, self.draft, self.stored, self.status)

    def status_as_stored(self) -> Json:
        return last_update_time.stamped(self.sync, self.status)
