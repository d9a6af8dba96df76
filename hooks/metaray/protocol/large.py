"""Parsing a large request one child at a time.

The whole text at once would hold Python's lock until it is done, and take several times its size in memory.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from pydantic import ValidationError

from metaray.api.base import Problem, problems_of
from metaray.kube import kinds
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod
from metaray.protocol.request import Children, CompositeRequest, Controller, Parent

MAX_OBJECT_BYTES = 4 * 2**20
"""The API server accepts 3 MiB for an object."""
MAX_CHILDREN = 50_000


class Malformed(Exception):
    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = list(problems)


class _Parts(msgspec.Struct):
    parent: msgspec.Raw = msgspec.Raw()
    object: msgspec.Raw = msgspec.Raw()
    controller: msgspec.Raw = msgspec.Raw(b"{}")
    children: dict[str, dict[str, msgspec.Raw]] = {}


def parse(body: bytes | bytearray, *, is_decorator: bool) -> CompositeRequest:
    try:
        parts = msgspec.json.decode(body, type=_Parts)
    except (ValueError, RecursionError) as error:
        raise Malformed(Problem((), str(error))) from error
    if sum(map(len, parts.children.values())) > MAX_CHILDREN:
        raise Malformed(Problem(("children",), f"are over the limit of {MAX_CHILDREN:,}"))
    with _part(*((parts.object, "object") if is_decorator else (parts.parent, "parent"))) as text:
        parent = Parent.model_validate_json(text)
    with _part(parts.controller, "controller") as text:
        controller = Controller.model_validate_json(text)
    children: dict[str, dict[str, Pod | Object]] = {}
    for key, group in parts.children.items():
        model, parsed = Pod if key == kinds.POD.key else Object, children.setdefault(key, {})
        for name, raw in group.items():
            with _part(raw, "children", key, name) as text:
                parsed[name] = model.model_validate_json(text)
    return CompositeRequest(parent=parent, controller=controller, children=Children.model_validate(children))


@contextmanager
def _part(raw: msgspec.Raw, *path: str) -> Iterator[bytes]:
    if not 0 < len(raw) <= MAX_OBJECT_BYTES:
        raise Malformed(
            Problem(path, f"is over the limit of {MAX_OBJECT_BYTES // 2**20} MiB" if raw else "is required")
        )
    try:
        yield bytes(raw)
    except ValidationError as error:
        raise Malformed(*(problem.under(*path) for problem in problems_of(error))) from error
