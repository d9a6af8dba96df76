"""The source of the agents, which travels in a helper's command.

etcd stores it three times for each Job: in the Job, in Metacontroller's copy and in the pod. So it is kept short, but
it stays plain text that anybody can read.
"""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

_INDENT = 4


@cache
def program(*modules: str) -> str:
    """The source of agents as one program. Each may import from those before it, and those imports are left out."""
    lines = ["from __future__ import annotations"]
    for name in modules:
        source = files("metaray").joinpath(f"agents/{name}.py").read_text()
        lines += (line for line in _code_of(source) if not line.startswith(("from metaray.", "from __future__")))
    return "\n".join(lines)


def _code_of(source: str) -> Iterator[str]:
    """Its lines without docstrings, with one space for each level of indentation."""
    left_out = {number for docstring in _docstrings(source) for number in docstring}
    for number, line in enumerate(source.splitlines(), 1):
        if line and number not in left_out:
            code = line.lstrip(" ")
            yield " " * ((len(line) - len(code)) // _INDENT) + code


def _docstrings(source: str) -> Iterator[range]:
    """The lines of each, unless it is all that its block has."""
    for block in ast.walk(ast.parse(source)):
        if isinstance(block, ast.Module | ast.ClassDef | ast.FunctionDef) and len(block.body) > 1:
            for statement in block.body:
                if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
                    yield range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
