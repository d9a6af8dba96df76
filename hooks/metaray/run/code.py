"""All that is sent from this machine: the working directory, and the files that the runtime environment names.

The environment keeps its paths as the user wrote them, and the submitter reads or uploads what was sent for each. So
an index's password in a `requirements.txt` stays out of the RayJob.
"""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from metaray.agents.named_files import conda_file
from metaray.agents.package import folder_for
from metaray.kube.json import Json
from metaray.run import archive
from metaray.run.errors import BadOption, RunError
from metaray.run.selection import Reason, Selection, select

_OPTION = "--runtime-env"


@dataclass
class Code:
    working_dir: bytes = b""
    named: bytes = b""
    """These two are zip archives, or empty."""
    sent: dict[str, Path] = field(default_factory=dict)
    left_out: dict[str, Reason] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    """The paths that are not on this machine and may be on the cluster, each with the field that names it."""

    @property
    def notes(self) -> list[str]:
        return [
            f"{key} names {path}, which is not here. It has to be on the cluster" for path, key in self.absent.items()
        ]


def pack(
    folder: Path | None,
    *environments: Json,
    has_files_there: bool = False,
    env_files: Sequence[Path] = (),
    archives: archive.Archiver = archive.archives,
) -> Code:
    """Paths start from the current folder, as for `ray job submit`.

    `has_files_there` says that a relative one may instead mean a file that the job has on the cluster.
    """
    excludes = [pattern for environment in environments for pattern in _strings(environment, "excludes")]
    working_dir = select(folder, excludes) if folder else Selection()
    for env_file in env_files:
        working_dir.leave_out(env_file, Reason.ENV_FILE)
    code = Code(sent=dict(working_dir.sent), left_out=dict(working_dir.left_out))
    named: dict[str, Path] = {}
    for key, written in chain.from_iterable(map(named_paths, environments)):
        path, inside = Path(written), posixpath.normpath(written)
        among_sent = _under(inside, working_dir.sent)
        if not os.path.exists(path):  # noqa: PTH110 (it may be no possible path)
            if among_sent:
                continue
            if not has_files_there and not posixpath.isabs(written):
                raise BadOption(_OPTION, f"{key} names {written}, which does not exist")
            code.absent[written] = key
            continue
        selection = _of_path(key, path, excludes, folder)
        for env_file in env_files:
            selection.leave_out(env_file, Reason.ENV_FILE)
        if selection.sent != among_sent:
            own_name = Path(os.path.abspath(path)).name  # noqa: PTH100 (a link keeps its name)
            named |= {f"{folder_for(written)}/{own_name}{name}": file for name, file in selection.sent.items()}
            code.sent |= {inside + name: file for name, file in selection.sent.items()}
            code.left_out |= {inside + name: reason for name, reason in selection.left_out.items()}
            code.left_out.pop(f"{inside}/" if path.is_dir() else inside, None)
    code.working_dir, code.named = archives([working_dir.sent, named], code.sent)
    return code


def named_paths(environment: Json) -> Iterator[tuple[str, str]]:
    """Each with the field that names it."""
    for tool in ("pip", "uv"):
        value = environment.get(tool)
        packages = value.get("packages") if isinstance(value, dict) else value
        if isinstance(packages, str):
            yield tool, packages
    conda = environment.get("conda")
    if isinstance(conda, str) and conda.endswith((".yaml", ".yml")):  # otherwise it names an environment
        yield "conda", conda
    for module in _strings(environment, "py_modules"):
        if "://" not in module:
            yield "py_modules", module


def _of_path(key: str, path: Path, excludes: list[str], working_dir: Path | None) -> Selection:
    """Each name is what follows the path. A file that is named goes even if it is ignored, as a wheel in `dist` is."""
    if key == "py_modules" and path.is_dir():
        found = select(path, excludes, within=working_dir)
        if not found.sent:
            raise BadOption(_OPTION, f"py_modules names {path}, which has no file to send")
        return Selection(
            {f"/{name}": file for name, file in found.sent.items()},
            {f"/{name}": reason for name, reason in found.left_out.items()},
        )
    if key == "py_modules" and path.suffix not in (".py", ".whl"):
        raise BadOption(_OPTION, f"py_modules names {path}, which is not a folder, a .py file or a wheel")
    if not path.is_file():
        raise BadOption(_OPTION, f"{key} names {path}, which is not a file")
    if key == "conda":
        _check_conda(path)
    return Selection({"": path.resolve()})


def _check_conda(path: Path) -> None:
    try:
        conda_file(str(path), path.read_bytes())
    except (ValueError, OSError) as error:
        raise RunError(str(error)) from error


def _under(path: str, files: dict[str, Path]) -> dict[str, Path]:
    return {name.removeprefix(path): file for name, file in files.items() if f"{name}/".startswith(f"{path}/")}


def _strings(environment: Json, key: str) -> list[str]:
    value = environment.get(key) or []
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise BadOption(_OPTION, f"{key} must be a list of strings")
    return value
