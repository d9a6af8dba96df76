"""YAML read with the types that Kubernetes' Go tools give it, and within limits.

PyYAML only parses here. Its own types differ: it takes `1e-5` for text, `10:30` for a number, and dates for dates.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from metaray.kube import json_stream
from metaray.kube.json import Json
from metaray.kube.schema import Path

MAX_DEPTH = 100
MAX_VALUES = 100_000
MAX_CHARACTERS = 10_000_000
MAX_EMBEDDED_CHARACTERS = 300_000

_TOO_DEEP = f"nested deeper than {MAX_DEPTH} levels"
_PLAIN = "?"
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64}|0|[1-9][0-9]{0,19})")
_OCTAL = re.compile(r"[-+]?0[0-7]{1,22}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class YamlError(ValueError):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(f"line {line}: {problem}")
        self.problem, self.line = problem, line


class _Parser(yaml.BaseLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return _PLAIN if kind is yaml.ScalarNode and implicit[0] else ""

    def fetch_flow_collection_start(self, token_class: Any) -> None:
        """The scanner looks at every open bracket for each token, so thousands of them would take it seconds."""
        if self.flow_level > MAX_DEPTH:
            raise YamlError(_TOO_DEEP, self.line + 1)
        super().fetch_flow_collection_start(token_class)

    def check_printable(self, data: str) -> None:
        try:
            super().check_printable(data)
        except yaml.reader.ReaderError as error:
            raise YamlError(error.reason, data.count("\n", 0, error.position) + 1) from error


class _FileParser(_Parser):
    """For what joining and copying do to files: a byte order mark before each part, and CRLF converted twice."""

    def __init__(self, stream: str | bytes) -> None:
        super().__init__(stream)  # this decodes all of it
        lines = re.split(r"\r+\n?|\n", self.buffer)
        self.buffer = "\n".join(line.removeprefix("\ufeff") for line in lines)


class Document:
    """One document: its value, and the line of each of its fields."""

    def __init__(self, root: yaml.Node, text_under: str | None) -> None:
        self._text_under = text_under
        self._lines: dict[Path, int] = {(): _line(root)}
        self._values = self._characters = 0
        self.value = self._convert(root, (), 0)

    def line_of(self, path: Path) -> int:
        """The line of a field, or of the nearest one around it that was written."""
        while path not in self._lines:
            path = path[:-1]
        return self._lines[path]

    def _convert(self, node: yaml.Node, path: Path, depth: int) -> Any:
        self._count(node, depth)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, depth)
        if isinstance(node, yaml.SequenceNode):
            self._lines.update({(*path, index): _line(item) for index, item in enumerate(node.value)})
            return [self._convert(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]
        is_typed = node.tag == _PLAIN or node.tag.endswith((":int", ":float", ":bool", ":null"))
        stays_text = len(path) > 1 and path[-2] == self._text_under
        return _scalar(node.value) if is_typed and not stays_text else node.value

    def _mapping(self, node: yaml.MappingNode, path: Path, depth: int) -> Json:
        merged: Json = {}
        own: Json = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise YamlError("a key must be a scalar", _line(key))
            self._count(key, depth)
            if key.value == "<<" and key.tag == _PLAIN:
                sources = value.value if isinstance(value, yaml.SequenceNode) else [value]
                for source in reversed(sources):
                    if not isinstance(source, yaml.MappingNode):
                        raise YamlError("<< takes only mappings", _line(key))
                    merged |= self._convert(source, path, depth + 1)
            else:
                self._lines[*path, key.value] = _line(key)
                own[key.value] = self._convert(value, (*path, key.value), depth + 1)
        return merged | own

    def _count(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        self._characters += len(node.value)
        if depth > MAX_DEPTH:
            raise YamlError(_TOO_DEEP, _line(node))
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise YamlError(f"expands to over {MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters", _line(node))


def documents(source: str | bytes, *, text_under: str | None = None) -> Iterator[Document]:
    """The documents of a text, or of a YAML or JSON file. Values in a mapping named `text_under` stay as typed."""
    try:
        for root in _roots(source):
            yield Document(root, text_under)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise YamlError(error.problem or "not YAML", mark.line + 1 if mark else 1) from error
    except RecursionError as error:
        raise YamlError(_TOO_DEEP, 1) from error
    except (OverflowError, UnicodeError) as error:
        raise YamlError("an escape names no character", 1) from error


def _roots(source: str | bytes) -> Iterator[yaml.Node]:
    if isinstance(source, str):
        yield from yaml.compose_all(source, _Parser)
        return
    try:
        yield from yaml.compose_all(json_stream.as_yaml(source) or source, _FileParser)
    except yaml.reader.ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        raise YamlError(f"is not {error.encoding.upper()} text; save it as UTF-8", line) from error


def mapping(source: str | bytes) -> Json:
    """The first document that is not empty, such as a runtime environment. Its `env_vars` stay as typed."""
    for document in documents(source, text_under="env_vars"):
        if isinstance(document.value, dict):
            return document.value
        if document.value is not None:
            raise YamlError("must be a mapping", 1)
    return {}


def embedded_mapping(text: str) -> Json:
    """A mapping that a spec holds as a string."""
    if len(text) > MAX_EMBEDDED_CHARACTERS:
        raise YamlError(f"is over the limit of {MAX_EMBEDDED_CHARACTERS:,} characters", 1)
    return mapping(text)


def dump(objects: list[Json]) -> str:
    return yaml.dump_all(objects, Dumper=_Writer, sort_keys=False, width=120, allow_unicode=True)


class _Writer(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, _style_of(text))


_Writer.add_representer(str, _Writer.represent_text)


def _style_of(text: str) -> str | None:
    if "\n" in text:
        return "|"
    if not isinstance(_scalar(text), str):
        return "'"
    return None


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    digits = text if text.startswith("_") else text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if not _FLOAT.fullmatch(digits):
        return text
    number = float(digits)
    if not math.isfinite(number):
        return text
    if number.is_integer() and abs(number) < 1e21:  # as Go writes it in JSON
        return int(number)
    return number


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
