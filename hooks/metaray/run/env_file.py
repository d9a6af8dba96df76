"""A file of variables, as Docker Compose and python-dotenv read it. A `$` in a value stays as it is."""

import io
import os
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from metaray import files
from metaray.run.errors import BadOption

_OPTION = "--env-file"


def read(path: Path) -> dict[str, str]:
    """No error quotes a line, since that may hold a password."""
    try:
        text = files.read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadOption(_OPTION, f"{files.shown(path)} must be UTF-8 text") from error
    variables = {}
    for binding in parse_stream(io.StringIO(text, newline=None)):
        is_unset = binding.key is not None and binding.value is None and binding.key not in os.environ
        if binding.error or is_unset:
            complaint = "must be NAME=VALUE, or the name of a variable that is set here"
            raise BadOption(_OPTION, f"{files.shown(path)}:{_line_of(binding)}: {complaint}")
        if binding.key is not None:
            variables[binding.key] = os.environ[binding.key] if binding.value is None else binding.value
    return variables


def _line_of(binding: Binding) -> int:
    """A binding begins with the empty lines before it."""
    text = binding.original.string
    return binding.original.line + text.removesuffix(text.lstrip()).count("\n")
