"""Parsing a large request one child at a time.

The whole text at once would hold Python's lock until it is done, and take several times its size in memory.
"""

from contextlib import suppress
from typing import TypeVar

import msgspec
from pydantic import BaseModel, ValidationError

from metaray.api.base import Problem, problems_of
from metaray.kube import kinds
from metaray.protocol import field_filter
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod
from metaray.protocol.request import Children, CompositeRequest, Controller, Parent, Related

MAX_OBJECT_BYTES = 4 * 2**20
"""The API server accepts 3 MiB for an object."""
MAX_CHILDREN = 50_000

M = TypeVar("M", bound=BaseModel)


class Malformed(Exception):
    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = list(problems)


class _Parts(msgspec.Struct):
    parent: msgspec.Raw = msgspec.Raw()
    object: msgspec.Raw = msgspec.Raw()
    controller: msgspec.Raw = msgspec.Raw(b"{}")
    children: dict[str, dict[str, msgspec.Raw]] = {}
    related: dict[str, dict[str, msgspec.Raw]] | None = None


def parse(body: bytes | bytearray, *, is_decorator: bool) -> CompositeRequest:
    try:
        parts = msgspec.json.decode(body, type=_Parts)
    except (ValueError, RecursionError) as error:
        raise Malformed(Problem((), str(error))) from error
    if sum(map(len, parts.children.values())) > MAX_CHILDREN:
        raise Malformed(Problem(("children",), f"are over the limit of {MAX_CHILDREN:,}"))
    parent = _part(Parent, parts.object, "object") if is_decorator else _part(Parent, parts.parent, "parent")
    controller = _part(Controller, parts.controller, "controller")
    children = {}
    for key, group in parts.children.items():
        model: type[BaseModel] = Pod if key == kinds.POD.key else Object
        children[key] = {name: _part(model, raw, "children", key, name) for name, raw in group.items()}
    related = {
        key: {name: _part(Related, raw, "related", key, name) for name, raw in group.items()}
        for key, group in (parts.related or {}).items()
    }
    observed = Children.model_validate(children)
    return CompositeRequest(parent=parent, controller=controller, children=observed, related=related)


def _part(model: type[M], raw: msgspec.Raw, *path: str) -> M:
    if not raw:
        raise Malformed(Problem(path, "is required"))
    if len(raw) > MAX_OBJECT_BYTES:
        raise Malformed(Problem(path, f"is over the limit of {MAX_OBJECT_BYTES // 2**20} MiB"))
    if model is Pod:  # the others hold free JSON, whose depth only Pydantic's parser limits
        with suppress(ValueError, RecursionError):  # the slow way words the complaint as for a small request
            return model.model_validate(field_filter.decoder(model).decode(raw))
    try:
        return model.model_validate_json(bytes(raw))
    except ValidationError as error:
        raise Malformed(*(problem.under(*path) for problem in problems_of(error))) from error
