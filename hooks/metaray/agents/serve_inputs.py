"""Puts a service's files and variables into the runtime environment of each of its applications."""

from __future__ import annotations

import base64
import io
import shutil
import zipfile
from pathlib import Path
from typing import Any

from metaray.agents.hiding import HIDDEN_NAMES, hidden
from metaray.agents.named_files import NamedFiles
from metaray.agents.package import joined
from metaray.agents.variables import check_environment, read_variables, with_variables

COPY_PART = "metaray-copy."
"""Files whose names begin so are the parts of the archives in which the operator keeps a version's files."""
MARK, HIDDEN_VARIABLES = "METARAY_INPUTS", "METARAY_HIDDEN_VARIABLES"


class BadInput(Exception):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class ServeInputs:
    def __init__(self, order: dict[str, Any]) -> None:
        self.packages: dict[str, bytes] = {}
        """What Ray must have first, by name."""
        try:
            self.variables = read_variables(order.get("variables", []))
        except ValueError as error:
            raise BadInput("envFrom", str(error)) from error
        try:
            self.directory = unpacked(order["files"], order["scratch"]) if order.get("files") else ""
            self.config = dict(order["config"])
            if self.directory or self.variables:
                self.config["applications"] = [self.application(app) for app in self.config["applications"]]
        except (ValueError, OSError, zipfile.BadZipFile) as error:
            raise BadInput("workingDirFrom", self.hide(str(error))) from error

    def application(self, app: Any) -> Any:
        """The operator has marked each one that is well formed."""
        try:
            app["runtime_env"]["env_vars"][MARK]
        except (KeyError, TypeError):
            return app
        env = self.with_files(app["runtime_env"]) if self.directory else app["runtime_env"]
        if self.variables:
            env = with_variables({"runtime_env": env}, self.variables)["runtime_env"]
            env["env_vars"][HIDDEN_VARIABLES] = " ".join(self.variables)
        check_environment(env)
        return {**app, "runtime_env": env}

    def with_files(self, env: dict[str, Any]) -> dict[str, Any]:
        """An application that names a remote working directory keeps it."""
        own = {"working_dir": env["working_dir"]} if "://" in str(env.get("working_dir")) else {}
        others = {key: value for key, value in env.items() if key != "working_dir"}
        files = NamedFiles({**others, **own}, self.directory)
        self.packages.update(files.packages)
        for module in files.env.get("py_modules") or []:
            if "://" not in str(module):
                raise ValueError(f"py_modules names {module}, which is not among these files")
        return {**files.env, **own}

    def hide(self, text: str) -> str:
        sent = with_variables({}, self.variables).get("runtime_env")
        return hidden({"runtime_env": sent, "metadata": {HIDDEN_NAMES: " ".join(self.variables)}}, text)


def unpacked(directory: str, scratch: str) -> str:
    """A directory with the mounted files, in which each copy is replaced with what it holds."""
    copies = sorted({part.stem for part in Path(directory).glob(COPY_PART + "*")})
    if not copies:
        return directory
    target = Path(scratch, "files")
    shutil.copytree(directory, target, ignore=shutil.ignore_patterns("..*", COPY_PART + "*"))
    target.chmod(0o755)
    for copy in copies:
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(joined(directory, copy + ".")))) as archive:
            for entry in archive.infolist():
                Path(archive.extract(entry, target)).chmod(entry.external_attr >> 16 | 0o600)
    return str(target)
