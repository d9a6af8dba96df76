"""The context that a connection uses, and commands that reach the same cluster from any shell."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Context:
    name: str = ""
    """A pod that uses its ServiceAccount has none."""
    files: tuple[str, ...] = ()
    """The kubeconfig files, unless that is the default one. Another file may have a context of the same name."""

    @classmethod
    def of(cls, name: str | None, kubeconfig: str | None) -> "Context":
        if not name:
            return cls()
        paths = [kubeconfig] if kubeconfig else os.environ.get("KUBECONFIG", "").split(os.pathsep)
        return cls(name, tuple(str(Path(path).absolute()) for path in paths if path))

    def command(self, program: str, verb: str, *arguments: str, namespace: str = "") -> str:
        """A line for the user to paste. kubectl and metaray take the same flags."""
        flags = ["-n", namespace] if namespace else []
        if self.name:
            flags.append(f"--context={self.name}")
        if len(self.files) == 1:
            flags.append(f"--kubeconfig={self.files[0]}")
        end = arguments.index("--") if "--" in arguments else len(arguments)
        line = shlex.join([program, verb, *arguments[:end], *flags, *arguments[end:]])
        if len(self.files) > 1:  # the flag takes only one
            return f"KUBECONFIG={shlex.quote(os.pathsep.join(self.files))} {line}"
        return line
