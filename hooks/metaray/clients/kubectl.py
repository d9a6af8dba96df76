"""The user's own kubectl, which makes every change that a command needs."""

import json
import shlex
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from metaray.errors import MetarayError
from metaray.kube.json import Json
from metaray.kube.kinds import Kind


class KubectlError(MetarayError):
    pass


@dataclass(frozen=True)
class Kubectl:
    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    warn: Callable[[str], None] = field(default=warnings.warn, compare=False, repr=False)
    """It gets what a call that succeeds has written to stderr, such as a policy's warning."""

    @property
    def flags(self) -> list[str]:
        """metaray's commands take the same."""
        given = {"kubeconfig": self.kubeconfig, "context": self.context, "namespace": self.namespace}
        return [f"--{name}={value}" for name, value in given.items() if value]

    def line(self, program: str, *arguments: str) -> str:
        """A command for the user to type."""
        return shlex.join([program, *arguments, *self.flags])

    def create(self, objects: list[Json], output: str) -> str:
        listed = objects[0] if len(objects) == 1 else {"apiVersion": "v1", "kind": "List", "items": objects}
        # The API server checks the fields. kubectl's own check would first download every schema.
        return self.run("create", "--filename=-", "--validate=false", f"--output={output}", stdin=json.dumps(listed))

    def json_patch(self, kind: Kind, name: str, operations: list[Json]) -> Json:
        """A patch may be too long for an argument, and kubectl does not read one from standard input."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "patch.json")
            file.write_text(json.dumps(operations))
            target = _target(kind, name)
            patched: Json = json.loads(
                self.run("patch", target, "--type=json", f"--patch-file={file}", "--output=json")
            )
        return patched

    def get(self, kind: Kind, name: str) -> Json | None:
        found: Json | None = json.loads(
            self.run("get", _target(kind, name), "--ignore-not-found", "--output=json") or "null"
        )
        return found

    def lacks(self, kind: Kind, name: str) -> bool:
        """Whether the object is known not to exist."""
        try:
            return not self.run("get", _target(kind, name), "--ignore-not-found", "--output=name")
        except KubectlError:
            return False

    def has(self, kind: Kind, name: str) -> bool:
        """Whether the object is known to exist."""
        try:
            return bool(self.get(kind, name))
        except KubectlError:
            return False

    def annotate(self, kind: Kind, name: str, annotations: dict[str, str]) -> None:
        patch = json.dumps({"metadata": {"annotations": annotations}})
        self.run("patch", _target(kind, name), "--type=merge", f"--patch={patch}", "--output=name")

    def remove(self, kind: Kind, name: str) -> None:
        self.run("delete", _target(kind, name), "--wait=false")

    def command(self, *arguments: str) -> list[str]:
        program = shutil.which("kubectl")
        if not program:
            raise KubectlError("kubectl is not on PATH. metaray itself changes nothing, so it needs it")
        return [program, *self.flags, *arguments]

    def run(self, *arguments: str, stdin: str = "") -> str:
        done = subprocess.run(
            self.command(*arguments),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if done.returncode:
            raise KubectlError(f"kubectl {arguments[0]} failed: {done.stderr.strip()}")
        if done.stderr:
            self.warn(done.stderr)
        return done.stdout


def _target(kind: Kind, name: str) -> str:
    return f"{kind.plural}.{kind.group}/{name}" if kind.group else f"{kind.plural}/{name}"
