"""Everything that one decision may use."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from pydantic import ValidationError

from metaray.api.base import OWN_MANAGER, Model, Problem, problems_of
from metaray.decision.facts import Facts, Get, List
from metaray.kube import kinds, labels
from metaray.kube.json import Json, without_nulls
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta, Object
from metaray.protocol.pod import Pod
from metaray.protocol.request import Children, Controller, Parent
from metaray.protocol.response import NotNow
from metaray.settings import Settings

M = TypeVar("M", bound=Model)


def read_spec(model: type[M], spec: Json) -> tuple[M | None, list[Problem]]:
    """A spec with its defaults filled in, or what keeps it from being read."""
    try:
        return model.model_validate(without_nulls(spec)), []
    except ValidationError as error:
        return None, [problem.under("spec") for problem in problems_of(error)]


@dataclass
class Sync:
    parent: Parent
    """The live parent, where there is a cluster to read it from."""
    children: Children
    controller: Controller
    settings: Settings
    now: datetime
    random_bytes: Callable[[int], bytes]
    facts: Facts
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

    def spec(self, model: type[M]) -> tuple[M | None, list[Problem]]:
        if model not in self._specs:
            self._specs[model] = read_spec(model, self.parent.spec)
        spec, problems = self._specs[model]
        return spec, list(problems)

    @property
    def is_ours(self) -> bool:
        """Whether this installation is in charge of the parent."""
        manager = self.parent.spec.get("managedBy") or OWN_MANAGER
        return manager == OWN_MANAGER and self.settings.serves(self.meta.namespace)

    def claims(self, child: Meta) -> bool:
        """Whether Metacontroller shows a live object to us as a child, or will adopt it."""
        owner = child.controller
        may_own = owner.uid == self.meta.uid if owner else not self.meta.is_terminating
        return may_own and child.labels.get(labels.CONTROLLER_UID) == self.meta.uid

    def get(self, kind: Kind, name: str) -> Json | None:
        return self.facts.ask(Get(kind, self.meta.namespace, name))

    def get_object(self, kind: Kind, name: str) -> Object | None:
        found = self.get(kind, name)
        return Object.model_validate(found) if found else None

    def list_metadata(self, kind: Kind, selector: dict[str, str]) -> list[Meta]:
        found = self.facts.ask(List(kind, self.meta.namespace, selector_text(selector), metadata_only=True))
        return [Meta.model_validate(item["metadata"]) for item in found]

    def list_pods(self, selector: dict[str, str]) -> list[Pod]:
        found = self.facts.ask(List(kinds.POD, self.meta.namespace, selector_text(selector)))
        return [Pod.model_validate(item) for item in found]

    def confirm(self, kind: Kind, observed: Iterable[Meta], selector: dict[str, str]) -> None:
        self.compare(kind, observed, self.list_metadata(kind, selector))

    def compare(self, kind: Kind, observed: Iterable[Meta], live: Iterable[Meta]) -> None:
        """Goes on only if the request's children agree with the live ones on what exists and what terminates."""
        ours = {(meta.name, meta.is_terminating) for meta in live if self.claims(meta)}
        if not self.facts.offline and ours != {(meta.name, meta.is_terminating) for meta in observed}:
            raise NotNow(f"the request's {kind.plural} are stale")

    def confirm_all(self, kind: Kind) -> None:
        observed = [child.metadata for child in self.children.of(kind).values()]
        self.confirm(kind, observed, {labels.CONTROLLER_UID: self.meta.uid})


def selector_text(selector: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in selector.items())
