"""What a driver runs with: its code, its variables, and the rest of Ray's runtime environment."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from metaray import files
from metaray.kube import names, yaml
from metaray.kube.json import Json, present
from metaray.run import env_file
from metaray.run.errors import BadOption

_OPTION = "--runtime-env"


@dataclass(frozen=True)
class Environment:
    working_dir: str | None = None
    """A folder or a remote URI. By default it is the runtime environment's, or else the current folder."""
    sends_working_dir: bool = True
    runtime_env: str | Path = ""
    """YAML or JSON, or a file with that."""
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    """Their values travel in a Secret."""
    env_files: tuple[Path, ...] = ()
    """Those that `variables` were read from. They are left out of the code."""
    secrets: tuple[str, ...] = ()
    """Secrets whose keys become variables too. `variables` win over them."""

    def with_env_files(self, paths: Sequence[Path]) -> "Environment":
        """A later file wins over an earlier one, and our own variables over all."""
        from_files = {name: value for path in paths for name, value in env_file.read(path).items()}
        return replace(self, variables=from_files | self.variables, env_files=(*self.env_files, *paths))

    def env_from_over(self, own: list[Json]) -> list[Json]:
        for name in self.secrets:
            if not names.is_dns_subdomain(name):
                raise BadOption("--secret", f"{name!r} cannot be the name of a Secret")
        ours = [{"secretRef": {"name": name}} for name in dict.fromkeys(self.secrets)]
        return [*(source for source in own if source not in ours), *ours]

    def runtime_env_over(self, own: Json) -> Json:
        """A template's runtime environment with ours over it. A value that `variables` replace is left out."""
        given = self.given_runtime_env()
        variables = (own.get("env_vars") or {}) | (given.get("env_vars") or {})
        kept = {name: value for name, value in variables.items() if name not in self.variables}
        merged = own | given
        merged.pop("env_vars", None)
        return merged | present(env_vars=kept)

    def take_folder(self, runtime_env: Json, *, has_own_files: bool) -> Path | None:
        """Takes the folder to send out of a runtime environment, or puts a remote one there.

        `has_own_files` says that the template names the code, which only an explicit `working_dir` replaces.
        """
        if self.working_dir is not None:
            runtime_env["working_dir"] = self.working_dir
        elif has_own_files or not self.sends_working_dir:
            return None
        place = str(runtime_env.get("working_dir", "."))
        if "://" in place:
            return None
        if not Path(place).is_dir():
            raise BadOption("--working-dir", f"{place} is not a folder")
        runtime_env.pop("working_dir", None)
        return Path(place)

    def given_runtime_env(self) -> Json:
        if isinstance(self.runtime_env, str):
            return read_runtime_env(self.runtime_env, _OPTION)
        return read_runtime_env(files.read_bytes(self.runtime_env), _OPTION)


def read_runtime_env(source: str | bytes, option: str) -> Json:
    """From a text or a file's content. `option` is where that came from."""
    try:
        runtime_env = yaml.embedded_mapping(source) if isinstance(source, str) else yaml.mapping(source)
    except yaml.YamlError as error:
        raise BadOption(option, f"the runtime environment: {error}") from error
    if not isinstance(runtime_env.get("env_vars") or {}, dict):
        raise BadOption(option, "env_vars must be a mapping")
    return runtime_env
