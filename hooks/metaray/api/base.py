"""What every API model is built from."""

from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime
from types import NoneType
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    PlainSerializer,
    ValidationError,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, ErrorDetails, PydanticCustomError, core_schema

from metaray.api.causes import WAITING, Cause, Wait
from metaray.kube import schema
from metaray.kube.json import Json, without_nulls
from metaray.kube.schema import Path, dotted

_SCALARS = (str, int, float, datetime, NoneType)


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
        allow_inf_nan=False,
    )
    rules: ClassVar[dict[str, str]] = {}
    """CEL rules for the API server, each with its message."""

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """Passes over the many scalars. Each sync copies a status, and each parse the models that are defaults."""
        copy = self.__copy__()
        for name, value in vars(self).items():
            if not isinstance(value, _SCALARS):
                vars(copy)[name] = deepcopy(value, memo)
        return copy

    def as_json(self, *only: str) -> Json:
        return self.model_dump(mode="json", exclude_defaults=True, include=set(only) or None)

    @classmethod
    def from_stored(cls, fields: Json) -> Self:
        """The fields that are valid. A status can be written by anyone, so a bad field of one counts as lost."""
        fields = without_nulls(fields)
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            bad = {entry["loc"][0] for entry in error.errors()}
            return cls.model_validate({key: value for key, value in fields.items() if key not in bad})


@dataclass(frozen=True)
class Problem:
    """What is wrong with a field."""

    path: Path
    complaint: str

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.complaint}"

    def under(self, *path: str | int) -> "Problem":
        return Problem((*path, *self.path), self.complaint)


def problems_of(error: ValidationError) -> list[Problem]:
    problems = []
    for entry in error.errors(include_url=False, include_input=False):
        path_inside = entry.get("ctx", {}).get("path", ())
        problems.append(Problem((*entry["loc"], *path_inside), _complaint(entry)))
    return problems


def _complaint(entry: ErrorDetails) -> str:
    if entry["type"] == "missing":
        return "is required"
    if entry["type"] == "extra_forbidden":
        return "is not a known field"
    if entry["type"] == "value_error":
        return str(entry["ctx"]["error"])
    return entry["msg"].replace("Input should", "must")


_SCALAR_TYPES = {"Quantity": schema.QUANTITY, "IntOrString": schema.INT_OR_STRING}


@dataclass(frozen=True)
class Kube:
    """Marks a value of one of Kubernetes' own types. It is checked, and stays the JSON that the user wrote."""

    type_name: str

    @property
    def schema(self) -> Json:
        return _SCALAR_TYPES.get(self.type_name) or schema.schema_of(self.type_name)

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._check, handler(source))

    def _check(self, value: Any) -> Any:
        if value is None:
            return None
        for path, complaint in schema.breaches(value, self.schema, strict=False):
            raise PydanticCustomError("kubernetes_type", "{complaint}", {"complaint": complaint, "path": path})
        return value


class Crd:
    """Adds keywords to a field's schema in the CRD."""

    def __init__(self, **keywords: Any) -> None:
        self.keywords = {_as_keyword(argument): value for argument, value in keywords.items()}


def _as_keyword(argument: str) -> str:
    """`x_list_type` stands for `x-kubernetes-list-type`."""
    if not argument.startswith("x_"):
        return argument
    return "x-kubernetes-" + argument.removeprefix("x_").replace("_", "-")


class Stored:
    """Marks a default that the API server writes into the stored object."""


class InPods:
    """Marks a field that goes into pods, so that a change to it makes them outdated."""


class NoRestart:
    """Marks a field whose change reaches a running cluster, and so neither recreates pods nor starts a new cluster."""


class Added:
    """Marks a field that KubeRay lacks. Its typed clients erase it, so the annotation `metaray.io/spec` may hold it."""


class Abridged:
    """Marks a field whose schema describes Kubernetes' types only in outline, so that the CRD stays small."""


def marked(model: type[BaseModel], marker: type) -> list[str]:
    """The fields of a model that have a marker, as a manifest spells them."""
    return [field.alias or name for name, field in model.model_fields.items() if marker in field.metadata]


def _in_utc(moment: datetime) -> datetime:
    if not 1900 < moment.year < 9000:
        raise ValueError("must be a time of this age")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


INT32_MAX = 2**31 - 1

Time = Annotated[datetime, AfterValidator(_in_utc), PlainSerializer(timestamp)]
Int32 = Annotated[int, Field(ge=-INT32_MAX - 1, le=INT32_MAX), Crd(format="int32")]
Int64 = Annotated[int, Crd(format="int64")]
Strings = dict[str, str]
Quantity = Annotated[Any, Kube("Quantity")]
Share = Annotated[Any, Kube("IntOrString")]
"""A number of replicas, or a percentage of them."""
PodTemplate = Annotated[Json, Kube("V1PodTemplateSpec")]
EnvVars = Annotated[list[Json], Kube("List[V1EnvVar]")]
EnvFrom = Annotated[list[Json], Kube("List[V1EnvFromSource]")]
Resources = Annotated[Json | None, Kube("V1ResourceRequirements")]
Service = Annotated[Json | None, Kube("V1Service")]

OWN_MANAGER = "ray.io/kuberay-operator"
MANAGERS = (OWN_MANAGER, "kueue.x-k8s.io/multikueue")
ManagedBy = Annotated[
    str,
    Crd(
        x_validations=[
            {
                "rule": f"self in {list(MANAGERS)}",
                "message": f"the managedBy field value must be either '{OWN_MANAGER}' or '{MANAGERS[1]}'",
            },
            {"rule": "self == oldSelf", "message": "the managedBy field is immutable"},
        ]
    ),
]

_CONDITION_STATUSES: dict[bool | None, Literal["True", "False", "Unknown"]] = {
    True: "True",
    False: "False",
    None: "Unknown",
}


class Condition(Model):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """The cause, as one word for programs."""
    message: str
    """The cause, as a sentence for people."""
    last_transition_time: Time
    """When `status` last changed."""
    observed_generation: Int64 = 0
    """The generation of the spec that it was judged on."""


class PendingChild(Model):
    action: str
    """`Create`, `Update` or `Delete`."""
    kind: str
    """The child's kind."""
    name: str
    """The child's name."""
    since: Time
    """When the change was first asked for."""


class PendingEvent(Model):
    action: str
    """`Create`, `Update` or `Delete`."""
    kind: str
    """The children's kind and API version."""
    reason: str
    """The Event's reason."""
    message: str
    """Why the change was asked for."""
    prefix: str = ""
    """What the children's names begin with."""
    suffixes: str
    """The rest of each name, separated by commas."""

    @property
    def names(self) -> list[str]:
        return [self.prefix + suffix for suffix in self.suffixes.split(",")]


class EventLedger(Model):
    count: Int64 = 0
    """How many Events there have been. Their names follow from it."""
    standing: list[str] = []
    """The lasting problems that have had their Event."""
    pending: list[PendingEvent] = []
    """Changes that were asked for. Each batch gets its Event once it is seen to have happened."""


class Timer(Model):
    start_time: Time
    """When it began."""
    last_probe_time: Time
    """When the operator last noted that it was watching."""
    away_seconds: Int32 = 0
    """For how much of the time in between the operator was away. That does not count."""


class ParentStatus(Model):
    """The status fields that all our kinds share."""

    conditions: Annotated[list[Condition], Crd(x_list_type="map", x_list_map_keys=["type"])] = []
    """The state of the object by topic, each with its cause."""
    observed_generation: Int64 = 0
    """The generation of the spec that this status describes."""
    pending_child: PendingChild | None = None
    """A change to a child that was asked for and has not been seen yet."""
    events: EventLedger = EventLedger()
    """What keeps an Event from being sent twice."""
    timers: Annotated[dict[str, Timer], Crd(x_map_type="atomic")] = {}
    """The time limits that are running, by name."""
    cause: str = ""
    """What the object waits for, or why it has failed, as one word. `kubectl get` shows it."""

    def condition(self, type: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == type), None)

    def is_condition_true(self, type: str) -> bool:
        return any(condition.type == type and condition.status == "True" for condition in self.conditions)

    def set_condition(self, type: str, is_true: bool | None, reason: str, message: str, now: datetime) -> None:
        """Sets a condition in its old place, with its old transition time if it has not flipped. None is Unknown."""
        status, old = _CONDITION_STATUSES[is_true], self.condition(type)
        since = old.last_transition_time if old and old.status == status else now.replace(microsecond=0)
        new = Condition(type=type, status=status, reason=reason, message=message[:4000], last_transition_time=since)
        if old:
            self.conditions = [new if condition is old else condition for condition in self.conditions]
        else:
            self.conditions = [*self.conditions, new]

    def clear_condition(self, type: str) -> None:
        self.conditions = [condition for condition in self.conditions if condition.type != type]

    @property
    def wait(self) -> Wait | None:
        waiting = self.condition(WAITING)
        return Wait(Cause(waiting.reason), waiting.message) if waiting else None

    def set_wait(self, wait: Wait | None, now: datetime) -> None:
        """The condition's `lastTransitionTime` is when the present cause began."""
        if not wait:
            self.clear_condition(WAITING)
            return
        before = self.wait
        self.set_condition(WAITING, True, wait.cause.value, wait.message, now)
        waiting = self.condition(WAITING)
        if waiting and before and not wait.cause.continues(before.cause):
            waiting.last_transition_time = now.replace(microsecond=0)
