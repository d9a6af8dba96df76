"""The Ray container's command: what the user wrote, and then `ray start`."""

import re
import shlex
from itertools import pairwise, takewhile

from metaray.kube.json import Json

KEEP = "ray.io/overwrite-container-cmd"

_SHELL = re.compile(r"(\S*/)?(ba|z|da|a)?sh")
_SCRIPT_FLAG = re.compile(r"-[a-z]*c[a-z]*")


def configure(pod: Json, default_shell: list[str], start_line: str) -> None:
    ray = pod["spec"]["containers"][0]
    words = [*ray.get("command", []), *ray.get("args", [])]
    if "ray start" in " ".join(words) or pod["metadata"]["annotations"].get(KEEP, "").lower() == "true":
        return
    shell, words = _split_shell(words)
    script = _script(words)
    start = f"ulimit -n ${{RAY_START_ULIMIT_OPEN_FILES:-65536}}; {start_line}"
    ray["command"] = shell or default_shell
    ray["args"] = [f"{script}{_separator(script)}{start}" if script else start]


def _split_shell(words: list[str]) -> tuple[list[str], list[str]]:
    """A leading shell such as `bash -lc --`, if it is to run a script, and the words of that script."""
    if not words or not _SHELL.fullmatch(words[0]):
        return [], words
    flags = list(takewhile(lambda word: word.startswith("-"), words[1:]))
    shell, rest = [words[0], *flags], words[1 + len(flags) :]
    if any(_SCRIPT_FLAG.fullmatch(flag) for flag in flags):
        return shell, rest
    if not rest:  # a shell alone would wait for input
        return [], []
    return [], words


def _script(words: list[str]) -> str:
    """Only the word after a `-c` is quoted. Manifests rely on a shell reading the others."""
    parts = [shlex.quote(word) if before == "-c" else word for before, word in pairwise(["", *words])]
    return " ".join(parts).strip()


def _separator(script: str) -> str:
    """`&&` cannot follow a separator, a comment or a here-document."""
    last_line = script.rpartition("\n")[2]
    if script.endswith((";", "&")) or "#" in last_line or "<<" in script:
        return "\n"
    return " && "
