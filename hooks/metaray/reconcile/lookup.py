"""Reading the objects beside one Ray object. A sync does that, and so does a command."""

from abc import ABC, abstractmethod

from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta, Object
from metaray.reconcile.facts import Facts, Get
from metaray.settings import Settings


class Lookup(ABC):
    settings: Settings
    facts: Facts

    @property
    @abstractmethod
    def meta(self) -> Meta:
        """That of the object in whose namespace it reads."""

    def get(self, kind: Kind, name: str) -> Json | None:
        return self.facts.ask(Get(kind, self.meta.namespace, name))

    def is_missing(self, kind: Kind, name: str, *, metadata_only: bool = False) -> bool:
        return self.facts.is_missing(Get(kind, self.meta.namespace, name, metadata_only))

    def get_object(self, kind: Kind, name: str) -> Object | None:
        found = self.get(kind, name)
        return Object.model_validate(found) if found else None
