"""Does for the files that a runtime environment names what `ray job submit` does: reads them, or packs them for Ray.

A path is looked up in what `metaray run` has sent for it, then in `workingDirFrom`, and then in this pod. One that is
in none of them is left to Ray.
"""

from __future__ import annotations

import json
import posixpath
from pathlib import Path
from typing import Any

from metaray.agents.package import EMPTY_ZIP, NAMED_PART, Zipped, as_package, folder_for, joined, package_of
from metaray.agents.requirements import Elsewhere, content_of, decoded, including, lines_of, needs_file, version_lines

WORKING_DIR = "${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}"


class NamedFiles:
    def __init__(self, env: dict[str, Any], directory: str) -> None:
        self.env = dict(env)
        """The runtime environment to send."""
        self.packages: dict[str, bytes] = {}
        """What Ray must have first, by name."""
        self.named = Zipped(joined(directory, NAMED_PART) if directory else b"")
        self.mounted = Zipped(b"")
        if directory:
            self.place_working_dir(directory)
        place = self.env.get("working_dir")
        self.working_dir = Elsewhere(place) if env.get("working_dir") and isinstance(place, str) else self.mounted
        if isinstance(env.get("py_modules"), list):
            self.env["py_modules"] = [self.module(entry) for entry in env["py_modules"]]
        for tool in ("pip", "uv"):
            if env.get(tool):
                self.env[tool] = self.installer(tool, env[tool])
        if env.get("conda"):
            self.env["conda"] = self.conda(env["conda"])

    def place_working_dir(self, directory: str) -> None:
        name, content = package_of(directory)
        self.mounted = Zipped(content)
        if self.mounted.under(".") or not self.named.under("."):
            self.packages[name], self.env["working_dir"] = content, "gcs://" + name

    def make_working_dir_private(self, salt: bytes) -> None:
        """Jobs share the folder of a package's name, and those without a package share the container's."""
        shared = (self.env.get("working_dir") or "")[len("gcs://") :]
        name, _ = as_package(salt)
        self.packages[name], self.env["working_dir"] = self.packages.pop(shared, EMPTY_ZIP), "gcs://" + name

    def find(self, path: str) -> tuple[Zipped, str] | None:
        """The archive that has it, and its path there."""
        for entry in self.named.under(folder_for(path)):
            return self.named, "/".join(entry.filename.split("/")[:2])
        inside = posixpath.normpath(path)
        return (self.mounted, inside) if inside != "." and self.mounted.under(inside) else None

    def read(self, path: str) -> bytes | None:
        found = self.find(path)
        return found[0].read(found[1]) if found else content_of(Path(path))

    def module(self, entry: Any) -> Any:
        found = self.find(entry) if isinstance(entry, str) else None
        if not found:
            return entry
        name, content = found[0].as_module(found[1])
        self.packages[name] = content
        return "gcs://" + name

    def installer(self, tool: str, value: Any) -> Any:
        """`pip` or `uv`: a file, a list, or a mapping with one of those under `packages`."""
        fields = value if isinstance(value, dict) else {"packages": value}
        lines = fields.get("packages")
        if isinstance(lines, str):
            lines = self.requirements(lines)
        if not isinstance(lines, list):
            return value
        options = fields.get("uv_pip_install_options" if tool == "uv" else "pip_install_options")
        lines = lines + self.versions(lines + (options if isinstance(options, list) else []))
        return {**value, "packages": lines} if isinstance(value, dict) else lines

    def requirements(self, path: str) -> list[str]:
        """The file's lines. Where those would not do, or we lack the file, the cluster is to read it."""
        is_inside = bool(self.env.get("working_dir")) and not posixpath.isabs(path)
        reference = including(f"{WORKING_DIR}/{path}" if is_inside else path)
        content = self.read(path)
        if content is None:
            return [reference]
        lines = lines_of(content)
        if needs_file(lines) and is_inside and self.working_dir.read(posixpath.normpath(path)) == content:
            return [reference]
        return lines

    def conda(self, value: Any) -> Any:
        """A file, a mapping, or the name of an environment on the cluster."""
        content = self.read(value) if isinstance(value, str) and value.endswith((".yaml", ".yml")) else None
        if content is not None:
            value = conda_file(value, content)
        if not isinstance(value, dict) or not isinstance(value.get("dependencies"), list):
            return value
        return {**value, "dependencies": [self.conda_dependency(entry) for entry in value["dependencies"]]}

    def conda_dependency(self, entry: Any) -> Any:
        if isinstance(entry, dict) and isinstance(entry.get("pip"), list):
            return {**entry, "pip": entry["pip"] + self.versions(entry["pip"])}
        return entry

    def versions(self, lines: list[Any]) -> list[str]:
        return version_lines([line for line in lines if isinstance(line, str)], self.working_dir)


def conda_file(path: str, content: bytes) -> Any:
    try:
        import yaml  # Ray needs it too, so its images have it

        return json.loads(json.dumps(yaml.safe_load(decoded(content)), default=str))
    except Exception as error:
        raise ValueError(f"conda: {path} cannot be read: {error}") from error
