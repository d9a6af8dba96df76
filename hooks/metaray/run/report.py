"""What was sent and what was left out, in words."""

from metaray.run.archive import as_count, as_size
from metaray.run.code import Code
from metaray.run.selection import Reason

_NAMES_IN_A_LINE = 5


def summary(code: Code) -> list[str]:
    """One line, after one for each file that the user would not expect to be left out. None if there was no folder."""
    if not code.sent and not code.left_out:
        return []
    warnings = [f"{name} is left out: {reason}" for name, reason in code.left_out.items() if reason.is_unexpected]
    files = sum(not name.endswith("/") for name in code.sent)
    line = f"Sending {as_count(files)} ({as_size(len(code.working_dir) + len(code.named))})"
    if not code.left_out:
        return [line]
    names = sorted(
        code.left_out, key=lambda name: (code.left_out[name] is Reason.GENERATED, name.rstrip("/").count("/"))
    )
    line += f", without {', '.join(names[:_NAMES_IN_A_LINE])}"
    if len(names) > _NAMES_IN_A_LINE:
        line += f" and {len(names) - _NAMES_IN_A_LINE:,} more that --dry-run lists"
    return [*warnings, line]


def listing(code: Code) -> list[str]:
    return [*(f"+ {name}" for name in code.sent), *(f"- {name} ({reason})" for name, reason in code.left_out.items())]
