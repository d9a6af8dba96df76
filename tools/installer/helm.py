"""The user's own helm, of release 3 or 4."""

import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from typing import Any

from metaray.kube import yaml
from metaray.kube.json import Json
from tools.installer.errors import InstallError

_OLDEST = (3, 17)
"""It brought --take-ownership."""


def numbers_of(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])


@dataclass(frozen=True)
class Release:
    name: str
    namespace: str

    def __str__(self) -> str:
        return f"the release {self.name} in {self.namespace}"


@dataclass(frozen=True)
class Helm:
    flags: list[str]
    major: int

    @classmethod
    def on_path(cls, kubeconfig: str | None, context: str) -> "Helm":
        if not shutil.which("helm"):
            raise InstallError("helm is not on PATH. Install Helm 3.17 or later")
        version = _run("version", "--template={{.Version}}")
        if numbers_of(version) < _OLDEST:
            raise InstallError(f"helm is {version}, and this needs 3.17 or later")
        flags = [f"--kube-context={context}", *([f"--kubeconfig={kubeconfig}"] if kubeconfig else [])]
        return cls(flags, numbers_of(version)[0])

    def line(self, verb: str, release: Release) -> str:
        """A command for the user to type."""
        return shlex.join(["helm", verb, release.name, "-n", release.namespace, *self.flags])

    def metadata(self, release: Release) -> Json | None:
        """That of its last revision, if it exists."""
        states = ("--deployed", "--failed", "--pending", "--uninstalling")
        if not self._json(release, "list", f"--filter=^{re.escape(release.name)}$", *states):
            return None
        found: Json = self._json(release, "get", "metadata", release.name)
        return found

    def values(self, release: Release, revision: int = 0) -> Json:
        """Those that the user has given, by default for the last revision."""
        return self._json(release, "get", "values", release.name, f"--revision={revision}") or {}

    def revisions(self, release: Release) -> list[int]:
        return [entry["revision"] for entry in self._json(release, "history", release.name)]

    def template(self, release: Release, chart: str, values: list[str]) -> list[Json]:
        """It asks no cluster. The Ray CRDs are left out, since they are slow to parse."""
        text = self._on(release, "template", release.name, chart, *values, "--set=installCrds=false")
        return [document.value for document in yaml.documents(text) if document.value]

    def upgrade(self, release: Release, chart: str, values: list[str], *, take_ownership: bool) -> None:
        """It does not wait for the pods, so that an interruption leaves no release pending."""
        flags = ["--install", "--reset-values"]
        if take_ownership:
            flags.append("--take-ownership")
        if self.major >= 4:  # Helm 3 always overwrites a field that another has changed
            flags += ["--server-side=true", "--force-conflicts"]
        self._on(release, "upgrade", release.name, chart, *values, *flags)

    def uninstall(self, release: Release) -> None:
        self._on(release, "uninstall", release.name, "--wait")

    def _json(self, release: Release, *arguments: str) -> Any:
        return json.loads(self._on(release, *arguments, "--output=json"))

    def _on(self, release: Release, *arguments: str) -> str:
        return _run(*arguments, f"--namespace={release.namespace}", *self.flags)


def _run(*arguments: str) -> str:
    # Variables such as HELM_KUBEAPISERVER would lead it to another cluster than kubectl's.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HELM_KUBE")}
    done = subprocess.run(
        ["helm", *arguments], env=environment, capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    if done.returncode:
        raise InstallError(f"helm {arguments[0]} failed: {done.stderr.strip().removeprefix('Error: ')}")
    return done.stdout
