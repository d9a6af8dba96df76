"""The Ray container's command: what the user wrote, and then `ray start`."""

import re
import shlex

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
    # Other words are joined as they are, since manifests rely on a shell reading them.
    quoted = (shlex.quote(word) if before == "-c" else word for before, word in zip(["", *words], words, strict=False))
    script, start = " ".join(quoted).strip(), f"ulimit -n ${{RAY_START_ULIMIT_OPEN_FILES:-65536}}; {start_line}"
    ray["command"] = shell or default_shell
    ray["args"] = [f"{script}{_separator(script)}{start}" if script else start]


def _split_shell(words: list[str]) -> tuple[list[str], list[str]]:
    """A leading shell such as `bash -lc --`, if it is to run a script, and the words of that script."""
    if not words or not _SHELL.fullmatch(words[0]):
        return [], words
    count = next((index for index, word in enumerate(words) if index and not word.startswith("-")), len(words))
    if any(map(_SCRIPT_FLAG.fullmatch, words[1:count])):
        return words[:count], words[count:]
    return [], words if count < len(words) else []  # a shell alone would wait for input


def _separator(script: str) -> str:
    """`&&` cannot follow a separator, a comment or a here-document."""
    return "\n" if script.endswith((";", "&")) or "#" in script.rpartition("\n")[2] or "<<" in script else " && "
