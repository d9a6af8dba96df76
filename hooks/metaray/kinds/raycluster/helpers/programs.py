"""The source of the agents, which travels in a helper's command."""

from functools import cache
from importlib.resources import files


@cache
def program(*modules: str) -> str:
    """The source of agents as one program. Each may import from those before it, and those imports are left out."""
    lines = ["from __future__ import annotations"]
    for name in modules:
        for line in files("metaray").joinpath(f"agents/{name}.py").read_text().splitlines():
            if line and not line.startswith(("from metaray.", "from __future__")):
                lines.append(line)
    return "\n".join(lines)
