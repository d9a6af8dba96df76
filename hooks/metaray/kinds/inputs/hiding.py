"""Keeps the values of `envFrom` out of a status. `agents/hiding.py` does the same for what a helper prints."""

import json
import re
from urllib.parse import quote

from metaray.kube.json import Json

_NOTHING = "${METARAY_NOTHING}"
_SHORTEST_WORD, _SHORTEST_PART = 4, 8


def without_values(variables: Json, text: str) -> str:
    """The text with a variable's name in place of each value."""
    found = {form: name for name, value in variables.items() for form in _forms(str(value or "")) if form in text}
    if not found:
        return text
    pattern = "|".join(_pattern(form) for form in sorted(found, key=len, reverse=True))
    return re.sub(pattern, lambda match: f"[hidden:{found[match[0]]}]", text)


def _forms(sent: str) -> set[str]:
    """A value and each of its lines, as they are and as programs quote them."""
    values = {sent, sent.replace(_NOTHING, "")}
    parts = {part.strip() for value in values for part in (value, *value.splitlines())}
    parts = {part for part in parts if len(part) >= _SHORTEST_WORD}
    return {
        form
        for part in parts
        for form in (part, json.dumps(part)[1:-1], repr(part)[1:-1], quote(part, safe="", errors="replace"))
    }


def _pattern(form: str) -> str:
    """A short value, such as `test`, counts only as a word of its own."""
    if len(form) >= _SHORTEST_PART:
        return re.escape(form)
    return rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
