"""What a kind has to define, so that the pipeline can reconcile it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from metaray.api.base import Condition, Model, ParentStatus
from metaray.api.causes import WAITING, Wait
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.protocol.request import Parent
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync
from metaray.reconcile.sync_errors import Refusal
from metaray.reconcile.validation import Validated, Validator

Spec = TypeVar("Spec", bound=Model)
Status = TypeVar("Status", bound=ParentStatus)


@dataclass(frozen=True)
class Cleanup:
    """How far a deleted object has come."""

    wait: Wait | None = None
    """What its status is to say. With none, the status stays as it is."""
    is_done: bool = True

    @classmethod
    def after(cls, wait: Wait | None) -> "Cleanup":
        """It is done once nothing is awaited."""
        return cls(wait, is_done=wait is None)


class Definition(ABC, Generic[Spec, Status]):
    """An instance is one object of the kind during one call of a hook. The methods stand in the order of their use."""

    kind: ClassVar[Kind]
    has_finalizer: ClassVar[bool] = True
    status_model: type[Status]
    validator: Validator[Spec]

    @staticmethod
    @abstractmethod
    def is_derived(parent: Parent, kind: Kind, child: Meta) -> bool:
        """Whether we or KubeRay would give the parent a child of this kind and name."""

    @staticmethod
    def fixed_names(parent: str) -> Mapping[Kind, Iterable[str]]:
        """The kinds of children that can have only a few names, with those."""
        return {}

    def __init__(self, sync: Sync, draft: Draft, validated: Validated[Spec], stored: Status) -> None:
        self.sync, self.draft, self.validated = sync, draft, validated
        self.stored = stored
        """The status as the API server has it."""
        self.status = stored.model_copy(deep=True)
        """The status that the answer will have."""

    def needs_finalizer(self) -> bool:
        """Whether there would be anything to do if the object were deleted now."""
        return self.has_finalizer

    @abstractmethod
    def reconcile(self) -> Wait | None:
        """Asks for the children, and returns what the object waits for."""

    def finalize(self) -> Cleanup:
        """In place of `reconcile`, for an object that is being deleted."""
        return Cleanup()

    def report_refusal(self, refusal: Refusal | None) -> None:
        """For a change to a child that does not go through."""
        if refusal:
            self.status.set_condition("ChildFailure", True, refusal.reason, refusal.wait.message, self.sync.now)
        else:
            self.status.clear_condition("ChildFailure")

    def summarize(self, wait: Wait | None, refusal: Refusal | None) -> None:
        """Sets the conditions that sum the object up, where those depend on a refusal."""
        return

    def summarize_deletion(self, wait: Wait) -> None:
        """In place of `summarize`, for an object that is being deleted."""
        self.status.set_condition("Ready", False, "Deleting", wait.message, self.sync.now)

    def log_changes(self) -> None:
        """Logs each condition whose value or reason has changed."""
        for condition in self.status.conditions:
            old = self.stored.condition(condition.type)
            has_changed = not old or (old.status, old.reason) != (condition.status, condition.reason)
            if has_changed and (old or condition.message) and condition.type != WAITING:  # that one repeats another
                line = f"{condition.type} is {condition.status} ({condition.reason}): {condition.message}"
                self.draft.note(line.strip(": "))

    def final_failure(self) -> Condition | None:
        """The condition of an object that has failed for good."""
        return None

    def work_under_way(self) -> Condition | None:
        """The condition of an object that is not done, although it waits for nothing."""
        return None

    def cause(self, of_conditions: str) -> str:
        """`status.cause`, given the reason of the condition `Stalled` or `Waiting`."""
        return of_conditions

    def add_events(self) -> None:
        """Those of the kind's own. Changes to children and problems get theirs from the pipeline."""
        return

    def status_as_stored(self) -> Json:
        return self.status.as_json()
