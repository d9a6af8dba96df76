"""Everything that one decision may use."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from metaray.api.base import OWN_MANAGER, Model, Problem, problems_of
from metaray.kube import kinds, labels, limit_range
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta, Object
from metaray.protocol.pod import Pod
from metaray.protocol.request import Children, Controller, Parent, Related
from metaray.protocol.response import NotNow
from metaray.reconcile import spec_annotation
from metaray.reconcile.facts import Facts, Get, List
from metaray.reconcile.lookup import Lookup
from metaray.settings import Settings

M = TypeVar("M", bound=Model)


IsDerived = Callable[[Parent, Kind, Meta], bool]
"""Whether we or KubeRay would give a parent a child of this kind and name."""


@dataclass(frozen=True)
class ReadSpec(Generic[M]):
    model: M | None
    """The spec with its defaults filled in, if it can be read."""
    json: Json
    """The spec as the user wrote it, with what the annotation `metaray.io/spec` adds."""
    problems: list[Problem]
    ignored: list[Problem]


def read_spec(model: type[M], spec: Json, annotations: dict[str, str]) -> ReadSpec[M]:
    found = spec_annotation.merged(model, spec, annotations)
    try:
        return ReadSpec(model.model_validate(found.spec), found.spec, found.problems, found.ignored)
    except ValidationError as error:
        return ReadSpec(None, found.spec, [*found.problems, *map(found.placed, problems_of(error))], [])


@dataclass
class Sync(Lookup):
    parent: Parent
    """The live parent, where there is a cluster to read it from."""
    children: Children
    controller: Controller
    settings: Settings
    now: datetime
    random_bytes: Callable[[int], bytes]
    facts: Facts
    load: float = 0
    """How busy the hooks are. Above 1, polling would take time from other objects."""
    related: Mapping[str, Mapping[str, Related]] = field(default_factory=dict)
    """What the customize hook has named, as Metacontroller has cached it."""
    fixed_names: Mapping[Kind, Iterable[str]] = field(default_factory=dict, init=False)
    """The kinds of children that can have only a few names, with those."""
    foreign: Children = field(default_factory=Children, init=False)
    """What Metacontroller takes for children, although neither we nor KubeRay made it."""
    _is_derived: IsDerived = field(default=lambda parent, kind, child: True, init=False)
    _specs: dict[type, Any] = field(default_factory=dict, init=False)

    @property
    def meta(self) -> Meta:
        return self.parent.metadata

    @property
    def stamp(self) -> datetime:
        """The time, as precisely as a status can store it."""
        return self.now.replace(microsecond=0)

    def seconds_since(self, moment: datetime) -> float:
        return (self.now - moment).total_seconds()

    def spec(self, model: type[M]) -> ReadSpec[M]:
        if model not in self._specs:
            self._specs[model] = read_spec(model, self.parent.spec, self.meta.annotations)
        found: ReadSpec[M] = self._specs[model]
        return found

    def about(self, other: Object) -> "Sync":
        """This call with another object as its parent, to judge that one as its own hook would."""
        return replace(self, parent=Parent(metadata=other.metadata, spec=other.spec, status=other.status))

    def set_foreign_aside(self, is_derived: IsDerived) -> None:
        """Metacontroller adopts whatever carries the parent's label, such as a copy. No decision sees those."""
        self._is_derived = is_derived
        self.children, self.foreign = self.children.split(lambda kind, child: is_derived(self.parent, kind, child))

    @property
    def is_ours(self) -> bool:
        """Whether this installation is in charge of the parent."""
        manager = self.parent.spec.get("managedBy") or OWN_MANAGER
        return manager == OWN_MANAGER and self.settings.serves(self.meta.namespace)

    def claims(self, child: Meta) -> bool:
        """Whether Metacontroller shows a live object to us as a child, or will adopt it."""
        owner = child.controller
        may_own = owner.uid == self.meta.uid if owner else not self.meta.is_terminating
        is_cached = labels.ARCHIVED not in child.labels
        return may_own and is_cached and child.labels.get(labels.CONTROLLER_UID) == self.meta.uid

    def could_have_made(self, kind: Kind, child: Meta) -> bool:
        return self._is_derived(self.parent, kind, child)

    def within_limits(self, resources: Json) -> Json:
        """The resources of a container that we add, changed as far as the namespace's LimitRanges demand."""
        ranges = self.facts.ask(List(kinds.LIMIT_RANGE, self.meta.namespace, is_optional=True, may_be_old=True))
        return limit_range.fitted(resources, ranges)

    def is_under_a_quota(self) -> bool:
        """A hint for the order in which children are asked for. A decision must also bear its being wrong."""
        quotas = List(kinds.RESOURCE_QUOTA, self.meta.namespace, metadata_only=True, is_optional=True, may_be_old=True)
        return bool(self.facts.ask(quotas))

    def lasting_owner(self) -> Json:
        """A second owner, so that the collector spares a child. Owners are merged by name, so it must have its own."""
        name = next(name for name in (self.meta.namespace, "kube-system", "default") if name != self.meta.name)
        uid = dig(self.facts.ask(Get(kinds.NAMESPACE, "", name)), "metadata", "uid") or ""
        return {"apiVersion": "v1", "kind": "Namespace", "name": name, "uid": uid}

    def list_metadata(self, kind: Kind, selector: dict[str, str]) -> list[Meta]:
        found = self.facts.ask(List(kind, self.meta.namespace, selector_text(selector), metadata_only=True))
        return [Meta.model_validate(item["metadata"]) for item in found]

    def list_pods(self, selector: dict[str, str]) -> list[Pod]:
        found = self.facts.ask(List(kinds.POD, self.meta.namespace, selector_text(selector)))
        return [Pod.model_validate(item) for item in found]

    def confirm(self, kind: Kind, observed: Iterable[Meta], selector: dict[str, str]) -> None:
        selected = (meta for meta in observed if selector.items() <= meta.labels.items())
        self.compare(kind, selected, self.list_metadata(kind, selector))

    def compare(self, kind: Kind, observed: Iterable[Meta], live: Iterable[Meta]) -> None:
        """Goes on only if the request's children agree with the live ones on what exists and what terminates."""
        claimed = (meta for meta in live if self.claims(meta) and self.could_have_made(kind, meta))
        ours = {(meta.name, meta.is_terminating) for meta in claimed}
        if ours != {(meta.name, meta.is_terminating) for meta in observed if labels.ARCHIVED not in meta.labels}:
            raise NotNow(f"the request's {kind.plural} are stale")

    def confirm_all(self, kind: Kind) -> None:
        observed = [child.metadata for child in self.children.of(kind).values()]
        if kind in self.fixed_names:  # a list could have the API server go through those of every finished job
            self.confirm_named(kind, observed, self.fixed_names[kind])
        else:
            self.confirm(kind, observed, {labels.CONTROLLER_UID: self.meta.uid})

    def confirm_named(self, kind: Kind, observed: Iterable[Meta], names: Iterable[str]) -> None:
        found = (self.facts.ask(Get(kind, self.meta.namespace, name, metadata_only=True)) for name in names)
        self.compare(kind, observed, (Meta.model_validate(obj["metadata"]) for obj in found if obj))


def selector_text(selector: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in selector.items())
