"""The annotation `metaray.io/spec`, which holds the fields that we added where KubeRay's typed clients keep them.

It is YAML in the shape of the spec, and worker groups are matched by `groupName`. It may hold no other field: that one
would be hidden from Ray's autoscaler, from Kueue and from admission policies.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, get_args

from pydantic import BaseModel

from metaray.api.base import Added, Problem
from metaray.kube import labels
from metaray.kube.json import Json, compact, without_nulls
from metaray.kube.schema import Path, dotted
from metaray.kube.yaml import YamlError, embedded_mapping
from metaray.protocol.objects import mappings

_KEY = "groupName"
_PATH = ("metadata", "annotations", labels.SPEC)

Shape = dict[str, "Shape | None"]
"""The added fields of a model, as None, and the fields that lead to more of them."""


@dataclass
class Merged:
    spec: Json
    problems: list[Problem] = field(default_factory=list)
    ignored: list[Problem] = field(default_factory=list)
    """Entries for a place that the spec does not have, such as a removed group."""
    taken: dict[Path, Path] = field(default_factory=dict)
    """The spec's fields that have come from the annotation, each with its place there."""

    def placed(self, problem: Problem) -> Problem:
        """A problem of the merged spec, at the place where the user wrote the value."""
        for in_spec, in_annotation in self.taken.items():
            if problem.path[: len(in_spec)] == in_spec:
                return _problem((*in_annotation, *problem.path[len(in_spec) :]), problem.complaint)
        return problem.under("spec")


def merged(model: type[BaseModel], spec: Json, annotations: dict[str, str]) -> Merged:
    """A copy of the spec with what the annotation adds. A field of the spec wins."""
    result = Merged(without_nulls(spec))
    try:
        extra = without_nulls(embedded_mapping(annotations[labels.SPEC])) if labels.SPEC in annotations else {}
    except YamlError as error:
        return Merged(result.spec, [Problem(_PATH, str(error))])
    _fill(result.spec, extra, _shape(model), (), (), result)
    return result


def for_child(model: type[BaseModel], spec: Json) -> dict[str, str]:
    """The annotation that keeps a child's added fields. A webhook may erase them as the child is created."""
    added = _extract(spec, _shape(model))
    return {labels.SPEC: compact(added)} if added else {}


@cache
def _shape(model: type[BaseModel]) -> Shape:
    shape: Shape = {}
    for name, info in model.model_fields.items():
        if Added in info.metadata:
            shape[info.alias or name] = None
        elif below := next(filter(None, map(_shape, _models_in(info.annotation))), None):
            shape[info.alias or name] = below
    return shape


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _fill(spec: Json, extra: Json, shape: Shape, path: Path, in_spec: Path, result: Merged) -> None:
    for key, value in extra.items():
        here, below = (*path, key), shape.get(key)
        if key not in shape:
            result.problems.append(_problem(here, "is not a field that metaray adds, so it belongs in the spec"))
        elif below is None:
            if key not in spec:
                spec[key], result.taken[*in_spec, key] = value, here
        elif key == "workerGroupSpecs":
            _fill_groups(mappings(spec.get(key)), value, below, here, (*in_spec, key), result)
        elif not isinstance(value, dict):
            result.problems.append(_problem(here, "must be a mapping"))
        elif isinstance(spec.get(key), dict) or (key == "upgradeStrategy" and key not in spec):
            _fill(spec.setdefault(key, {}), value, below, here, (*in_spec, key), result)
        else:
            result.ignored.append(_problem(here, "has no effect, since the spec has no such field"))


def _fill_groups(groups: list[Json], entries: Any, shape: Shape, path: Path, in_spec: Path, result: Merged) -> None:
    if not isinstance(entries, list) or not all(isinstance(entry, dict) and _KEY in entry for entry in entries):
        result.problems.append(_problem(path, f"must be a list of groups, each with its {_KEY}"))
        return
    for index, entry in enumerate(entries):
        group = next((group for group in groups if group.get(_KEY) == str(entry[_KEY])), None)
        if group is None:
            result.ignored.append(_problem((*path, index), f"has no effect, since no group is named {entry[_KEY]}"))
        else:
            fields = {key: value for key, value in entry.items() if key != _KEY}
            _fill(group, fields, shape, (*path, index), (*in_spec, groups.index(group)), result)


def _extract(spec: Json, shape: Shape) -> Json:
    found: Json = {}
    for key, below in shape.items():
        value = spec.get(key)
        if below and isinstance(value, list):
            value = [{_KEY: group[_KEY], **own} for group in mappings(value) if (own := _extract(group, below))]
        elif below and isinstance(value, dict):
            value = _extract(value, below)
        if value not in (None, [], {}):
            found[key] = value
    return found


def _problem(path: Path, complaint: str) -> Problem:
    return Problem(_PATH, f"{dotted(path)} {complaint}")
