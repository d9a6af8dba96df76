"""The requests of Metacontroller's composite and decorator controllers."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ConfigDict, Field

from metaray.api.base import Model
from metaray.kube import kinds
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta, Object
from metaray.protocol.pod import Pod


class Children(Model):
    """The observed children by `Kind.apiVersion`, then by name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, dict[str, Object]] = Field(init=False)

    pods: dict[str, Pod] = Field(default_factory=dict, alias=kinds.POD.key)

    def of(self, kind: Kind) -> dict[str, Object]:
        return self.by_key(kind.key)

    def by_key(self, key: str) -> dict[str, Object]:
        return self.__pydantic_extra__.get(key, {})

    def get(self, kind: Kind, name: str) -> Object | None:
        return self.of(kind).get(name)

    def has(self, kind: Kind, name: str) -> bool:
        return name in (self.pods if kind is kinds.POD else self.of(kind))

    def split(self, is_ours: Callable[[Kind, Meta], bool]) -> tuple["Children", "Children"]:
        """The children that pass a test, and the others. Those of a kind that we do not know pass."""
        ours: dict[str, dict[str, Pod | Object]] = {}
        others: dict[str, dict[str, Pod | Object]] = {}
        groups: dict[str, Mapping[str, Pod | Object]] = {kinds.POD.key: self.pods, **self.__pydantic_extra__}
        for key, group in groups.items():
            kind = kinds.BY_KEY.get(key)
            for name, child in group.items():
                side = ours if not kind or is_ours(kind, child.metadata) else others
                side.setdefault(key, {})[name] = child
        return Children.model_validate(ours), Children.model_validate(others)

    @property
    def is_empty(self) -> bool:
        return not self.pods and not any(self.__pydantic_extra__.values())

    @property
    def keys(self) -> list[str]:
        return list(self.__pydantic_extra__)


class Resource(Model):
    api_version: str
    resource: str


class ControllerSpec(Model):
    child_resources: list[Resource] | None = None
    hooks: dict[str, Any] | None = None


class Controller(Model):
    spec: ControllerSpec = Field(default_factory=ControllerSpec)

    @property
    def finalizes(self) -> bool:
        """Whether it gives its parents a finalizer. That of a request written by hand is taken to."""
        return self.spec.hooks is None or "finalize" in self.spec.hooks

    def manages(self, kind: Kind) -> bool:
        """Whether a child of this kind would be applied. A request written by hand lists no kinds, and gets all."""
        return self.spec.child_resources is None or self.lists(kind)

    def lists(self, kind: Kind) -> bool:
        """Whether the cluster is known to have this kind."""
        return Resource(api_version=kind.api_version, resource=kind.plural) in (self.spec.child_resources or [])


class Parent(Object):
    kind: str = ""


class Related(Model):
    metadata: Meta


class CompositeRequest(Model):
    parent: Parent
    children: Children = Field(default_factory=Children)
    controller: Controller = Field(default_factory=Controller)
    related: dict[str, dict[str, Related]] = Field(default_factory=dict)
    """The objects that the customize hook has named, keyed as the children are."""


class DecoratorRequest(Model):
    object: Parent
