"""Text from a cluster, made fit to be read."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?|\0")
"""What steers a terminal: colours, moves of the cursor, titles and links."""


def plain(text: str) -> str:
    return _ESCAPE.sub("", text)


def one_line(message: str) -> str:
    """A traceback's first and last lines."""
    first, *others = plain(message).strip().split("\n")
    return f"{first.rstrip()} … {others[-1].strip()}" if others else first


def shortened(line: str, width: int) -> str:
    """Cut between two words, with a sign. Only a first word that is too long is cut inside."""
    if len(line) <= width:
        return line
    words = line[: width - 1].rpartition(" ")[0].rstrip()
    return f"{words} …" if words else f"{line[: width - 1]}…"
