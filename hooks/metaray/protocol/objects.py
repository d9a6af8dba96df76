"""Narrow views of the objects in a request. They hold only what decisions read, so that large requests parse fast."""

from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from metaray.api import default_status
from metaray.api.base import Int32, Model, Strings, Time
from metaray.kube import labels
from metaray.kube.json import Json, dig, digest, json_object

_OVERDUE_AFTER = timedelta(seconds=5)
_TIME: TypeAdapter[datetime] = TypeAdapter(Time)

JsonOrNull = Annotated[Json, BeforeValidator(lambda value: {} if value is None else value)]


class OwnerReference(Model):
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = False


class Meta(Model):
    name: str = Field(min_length=1)
    namespace: str = "default"
    uid: str = ""
    generation: int = 0
    labels: Strings = Field(default_factory=dict)
    annotations: Strings = Field(default_factory=dict)
    finalizers: list[str] = Field(default_factory=list)
    owner_references: list[OwnerReference] = Field(default_factory=list)
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: Int32 = 0

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)

    @property
    def is_terminating(self) -> bool:
        return self.deletion_timestamp is not None

    @property
    def deleted_at(self) -> datetime | None:
        """When its deletion was asked for."""
        grace = timedelta(seconds=self.deletion_grace_period_seconds)
        return self.deletion_timestamp - grace if self.deletion_timestamp else None

    @property
    def overdue_at(self) -> datetime | None:
        """When to stop waiting for a terminating object. A pod's deletion time already includes its grace period."""
        return self.deletion_timestamp + _OVERDUE_AFTER if self.deletion_timestamp else None

    def is_overdue(self, now: datetime) -> bool:
        return self.overdue_at is not None and self.overdue_at <= now

    def number(self, label: str) -> int | None:
        """The whole number in a label."""
        return whole_number(self.labels.get(label, ""))

    @property
    def last_applied(self) -> Json | None:
        """What a hook last asked this child to be."""
        applied = json_object(self.annotations.get(labels.LAST_APPLIED, ""))
        metadata = applied.get("metadata")
        if not isinstance(metadata, dict) or metadata.get("name") != self.name or "kind" not in applied:
            return None
        # A child that was restored from a backup has another parent now, and perhaps another namespace.
        if "namespace" in metadata:
            metadata["namespace"] = self.namespace
        if isinstance(metadata.get("labels"), dict) and labels.CONTROLLER_UID in self.labels:
            metadata["labels"][labels.CONTROLLER_UID] = self.labels[labels.CONTROLLER_UID]
        return applied

    @property
    def applied_container(self) -> str:
        """The name of the container that a hook put first in this pod or Job."""
        spec = dig(self.last_applied, "spec")
        return first_name(dig(spec, "containers") or dig(spec, "template", "spec", "containers"))

    @property
    def has_own_name_hash(self) -> bool:
        """Whether a hook made this object under a name that the user chose. A renamed copy has the wrong hash."""
        return self.annotations.get(labels.NAME_HASH) == digest(self.name)


class Object(Model):
    """Any object but a pod. A Secret's data is never parsed."""

    metadata: Meta
    spec: JsonOrNull = Field(default_factory=dict)
    status: Annotated[Json, BeforeValidator(default_status.written)] = Field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.metadata.name

    def true_condition(self, *types: str) -> Json | None:
        return next((c for c in mappings(self.status.get("conditions")) if _is_true(c, types)), None)


def _is_true(condition: Json, types: tuple[str, ...]) -> bool:
    return condition.get("type") in types and condition.get("status") == "True"


def time_in(text: object) -> datetime | None:
    try:
        return _TIME.validate_python(text)
    except ValidationError:
        return None


def whole_number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


def mappings(value: Any) -> list[Json]:
    """The mappings in what should be a list of them."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def first_name(containers: Any) -> str:
    """The name of the first container in what should be a list of them."""
    found = mappings(containers)
    return str(found[0].get("name", "")) if found else ""
