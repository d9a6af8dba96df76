"""The `kubectl exec` that runs a command in a head's Ray container.

That container's own variables have Ray's address and token, and every command inherits them.
"""

import re
from collections.abc import Sequence

from metaray.access.head import Head
from metaray.clients.kubectl import Kubectl

SHELL = ("sh", "-c", "command -v bash >/dev/null && exec bash; exec sh")

_SHELL_PROGRAM = re.compile(r"(\S*/)?(ba|z|da|a)?sh")
_LOGIN_FLAG = re.compile(r"--login|-[a-z]*l[a-z]*")


def line(kubectl: Kubectl, head: Head, command: Sequence[str], *, tty: bool = False) -> list[str]:
    """It passes standard input on, and ends with the command's exit code."""
    options = [f"--container={head.container['name']}", "--stdin", *(["--tty"] if tty else [])]
    return kubectl.command("exec", head.pod.name, *options, "--", *_login_shell(head), *command)


def _login_shell(head: Head) -> list[str]:
    """Where Ray was started by one, its profile may be all that puts `ray` and `python` on PATH."""
    words = [*head.container.get("command", []), *head.container.get("args", [])]
    if not words or not _SHELL_PROGRAM.fullmatch(words[0]):
        return []
    if not any(_LOGIN_FLAG.fullmatch(word) for word in words[1:3]):
        return []
    return [words[0], "-l", "-c", 'exec "$@"', words[0]]
