"""A file of JSON values, rewritten so that the YAML parser reads it rightly and can say on which line a field is."""

import json
import re
from typing import Any

_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
"""Files that were joined have a byte order mark at the start of each part."""
_STRING_OR_SPACE = re.compile(r'"(?:[^"\\]|\\.)*"|[\t\ufeff]')
_NOT_ASCII = re.compile(r"[^\x20-\x7e]")


class _Splitter(json.JSONDecoder):
    def decode(self, s: str, _w: Any = None) -> list[str]:
        """The text of each object or list in a row, with the white space before it."""
        parts: list[str] = []
        end = 0
        while True:
            start = _start_of_value(s, end)
            if start == len(s):
                return parts
            if s[start] not in "{[" and not parts:
                return []
            _, next_end = self.raw_decode(s, start)
            parts.append(s[end:next_end])
            end = next_end


def as_yaml(data: bytes) -> str | None:
    """The same values on the same lines, or None if this is not JSON. Several values become one list."""
    try:
        parts: list[str] = json.loads(data, cls=_Splitter)
    except (ValueError, RecursionError):
        return None
    if not parts:
        return None
    joined = parts[0] if len(parts) == 1 else f"[{','.join(parts)}]"
    return _STRING_OR_SPACE.sub(_mended, joined)


def _start_of_value(text: str, position: int) -> int:
    space = _BETWEEN_VALUES.match(text, position)
    return space.end() if space else position


def _mended(match: re.Match[str]) -> str:
    """PyYAML refuses tabs, leaves surrogate pairs apart, and takes some characters for line breaks."""
    if not match[0].startswith('"'):
        return " "
    quoted = json.dumps(json.loads(match[0]), ensure_ascii=False)
    return _NOT_ASCII.sub(lambda character: f"\\U{ord(character[0]):08x}", quoted)
