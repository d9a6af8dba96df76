"""What was sent and what was left out, in words."""

from pathlib import Path

from metaray.run.archive import as_count, as_size
from metaray.run.code import Code
from metaray.run.selection import Reason

_NAMES_IN_A_LINE = 5


def summary(code: Code, folder: Path | None = None) -> list[str]:
    """One line, after one for each file that the user would not expect to be left out. None if there was no folder."""
    if not code.sent and not code.left_out:
        return []
    warnings = [f"{name} is left out: {reason}" for name, reason in code.left_out.items() if reason.is_unexpected]
    files = [name for name in code.sent if not name.endswith("/")]
    line = f"Sending {as_count(len(files))} ({as_size(len(code.working_dir) + len(code.named))})"
    if folder:
        line += f" from {folder.absolute()}"
    if not code.left_out:
        return [line]
    names = _most_surprising_first(code.left_out)
    line += f", without {', '.join(names[:_NAMES_IN_A_LINE])}"
    if len(names) > _NAMES_IN_A_LINE:
        line += f" and {len(names) - _NAMES_IN_A_LINE:,} more that --dry-run lists"
    return [*warnings, line]


def listing(code: Code) -> list[str]:
    sent = [f"+ {name}" for name in code.sent]
    left_out = [f"- {name} ({reason})" for name, reason in code.left_out.items()]
    return sent + left_out


def _most_surprising_first(left_out: dict[str, Reason]) -> list[str]:
    """What lies near the top of the folder, with virtual environments and caches last."""
    by_depth = sorted(left_out, key=lambda name: name.rstrip("/").count("/"))
    generated = [name for name in by_depth if left_out[name] is Reason.GENERATED]
    others = [name for name in by_depth if left_out[name] is not Reason.GENERATED]
    return others + generated
