"""Expands the variables that the submitter's container defines. Their values stay text."""

from __future__ import annotations

import re
import shlex
from typing import Any

REFERENCE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\}|\(([-.\w]+)\))")
COMPUTED = re.compile(r"\$\{(?:([A-Za-z_]\w*)[^\w}]|#([A-Za-z_]\w*))")
SHELL_TOKEN = re.compile(rf"{REFERENCE.pattern}|\\.|['\"]", re.DOTALL)


def in_command(command: str, values: dict[str, str]) -> str:
    """Expands as a shell would: not between single quotes, and into several words only outside double quotes."""
    quote, result, position = "", "", 0
    while match := SHELL_TOKEN.search(command, position):
        token, end = match[0], match.end()
        value = values.get(match[1] or match[2] or match[3] or "")
        if quote == "'" and token[0] == "\\":
            token, end = "\\", match.start() + 1
        elif token in "'\"" and quote in ("", token):
            quote = "" if quote else token
        elif value is not None and quote == '"':
            token = re.sub(r'([\\"$`])', r"\\\1", value)
        elif value is not None and not quote:
            token = " ".join(map(shlex.quote, value.split()))
        elif value is not None and match[3]:  # Kubernetes' own form, which knows no quotes
            token = value.replace("'", "'\\''")
        result, position = result + command[position : match.start()] + token, end
    # The cluster's shell is left to work out the likes of ${NAME:-default}, and is told the values for that.
    computed = {match[1] or match[2] for match in COMPUTED.finditer(command)} & values.keys()
    return "".join(f"{name}={shlex.quote(values[name])}; " for name in sorted(computed)) + result + command[position:]


def in_data(data: Any, values: dict[str, str]) -> Any:
    if isinstance(data, str):
        return REFERENCE.sub(lambda match: values.get(match[1] or match[2] or match[3], match[0]), data)
    if isinstance(data, list):
        return [in_data(item, values) for item in data]
    if isinstance(data, dict):
        return {key: in_data(item, values) for key, item in data.items()}
    return data
