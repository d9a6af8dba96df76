"""The one check of a spec, which the hooks and `metaray plan` both call. Each kind supplies its rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from metaray.api.base import Model, Problem
from metaray.kube import names
from metaray.kube.wording import first_few
from metaray.reconcile.sync import Sync

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Validated(Generic[M]):
    spec: M | None
    """The spec if it fits its model, whatever else is wrong with it."""
    problems: list[Problem]
    ignored: list[Problem]
    """What is accepted, but has no effect."""

    @property
    def valid_spec(self) -> M | None:
        return None if self.problems else self.spec


@dataclass(frozen=True)
class Validator(Generic[M]):
    model: type[M]
    longest_name: int
    rules: Callable[[Sync, M], Iterable[Problem]]
    """While one of these is broken, no child is changed."""
    partial_rules: Callable[[Sync, M], Iterable[Problem]] = lambda sync, spec: ()
    """One of these stops only its own part of the work, as a bad Serve config does."""
    ignored: Callable[[Sync, M], Iterable[Problem]] = lambda sync, spec: ()
    cautions: Callable[[Sync, M], Iterable[Problem]] = lambda sync, spec: ()
    """What is valid, but likely to be a mistake, or to fail for something that we cannot see."""

    def validate(self, sync: Sync) -> Validated[M]:
        read = sync.spec(self.model)
        spec, problems = read.model, list(read.problems)
        if not names.is_dns_1035(sync.meta.name, self.longest_name):
            rule = "lower-case letters, digits and inner dashes, with a letter first"
            problems.append(Problem(("metadata", "name"), f"must have at most {self.longest_name} characters: {rule}"))
        if not spec:
            return Validated(None, problems, [])
        return Validated(spec, [*problems, *self.rules(sync, spec)], [*read.ignored, *self.ignored(sync, spec)])

    def every_problem(self, sync: Sync) -> list[Problem]:
        found = self.validate(sync)
        if found.problems or not found.spec:
            return found.problems
        return list(self.partial_rules(sync, found.spec))


def sentence(problems: list[Problem]) -> str:
    return first_few(problems, separator="; ")
