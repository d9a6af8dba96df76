"""Which code a version gets: a folder from this machine, a remote one, none, or what the service has."""

from dataclasses import dataclass, field
from pathlib import Path

from metaray.api.rayjob import FileSource
from metaray.deploy import serve_config
from metaray.deploy.request import Request
from metaray.kinds.inputs import working_dir
from metaray.kube.json import Json
from metaray.run import earlier_run
from metaray.run.code import Code, named_paths, pack
from metaray.run.errors import BadCommand, BadOption

_OPTION = "--working-dir"


@dataclass
class Choice:
    kept: list[Json]
    """The entries of `workingDirFrom` that stay."""
    code: Code = field(default_factory=Code)
    """What is sent beside them."""
    folder: Path | None = None
    notes: list[str] = field(default_factory=list)


def check(request: Request) -> None:
    environment = request.environment
    if request.keeps_code and (environment.working_dir is not None or not environment.sends_working_dir):
        raise BadCommand("--keep-code cannot be combined with --working-dir or --no-working-dir")


def choose(request: Request, apps: list[Json], sources: list[Json], *, names_config: bool, is_new: bool) -> Choice:
    """Takes a local `working_dir` out of each application, or puts a remote one there.

    `sources` is `workingDirFrom` so far. `names_config` says that the applications come from a file.
    """
    environments = [app["runtime_env"] for app in apps]
    named = _named_folder(request, environments)
    has_the_users = not all(map(earlier_run.is_code, sources))
    if request.keeps_code and is_new:
        raise BadOption("--keep-code", "a new service has no code to keep")
    if request.keeps_code:
        return _keep(request, environments, sources, names_config=names_config)
    if not request.environment.sends_working_dir:
        return _without_code(environments, sources)
    if named is not None:
        return _of_place(named, environments, request.environment.env_files)
    if not request.import_path and not names_config:
        choice = _keep(request, environments, sources, names_config=False)
        choice.notes.append(f"The code stays as it is. To send this folder, add {_OPTION}=.")
        return choice
    if has_the_users or all(map(_is_remote, environments)):
        choice = _keep(request, environments, sources, names_config=names_config)
        field_name = "workingDirFrom" if has_the_users else "working_dir"
        choice.notes.append(f"The code is what {field_name} names. To send this folder instead, add {_OPTION}=.")
        return choice
    modules = [serve_config.module_of(app) for app in apps if not _is_remote(app["runtime_env"])]
    if any(map(_is_here, modules)):
        return _of_place(".", environments, request.environment.env_files)
    if is_new or _code_among(sources):
        raise BadOption(_OPTION, _why_not_here(modules[0], is_new=is_new))
    choice = _keep(request, environments, sources, names_config=names_config)
    choice.notes.append(f"No code is sent: the service has none, and this folder has no module {modules[0]}")
    return choice


def _named_folder(request: Request, environments: list[Json]) -> str | None:
    """A config that says `.` names none. That may stay in it, since the operator takes it for the service's files."""
    local = {str(each["working_dir"]) for each in environments if "working_dir" in each and not _is_remote(each)}
    for environment in environments:
        if not _is_remote(environment) and environment.get("working_dir") not in (".", "./"):
            environment.pop("working_dir", None)
    if request.environment.working_dir is not None:
        return request.environment.working_dir
    if given := request.environment.given_runtime_env().get("working_dir"):
        return str(given)
    folders = {Path(place) for place in local}
    if len(folders) > 1:
        raise BadOption(_OPTION, f"the applications name {' and '.join(sorted(local))}, but a service has one folder")
    if folders == {Path()} or not folders:
        return None
    return str(folders.pop())


def _of_place(place: str, environments: list[Json], env_files: tuple[Path, ...]) -> Choice:
    """A folder replaces remote code only where it would otherwise go to no application."""
    if "://" in place:
        for environment in environments:
            environment["working_dir"] = place
        return _packed(None, environments, [], has_files_there=True)
    if not place or not Path(place).is_dir():
        raise BadOption(_OPTION, f"{place} is not a folder")
    if all(map(_is_remote, environments)):
        for environment in environments:
            del environment["working_dir"]
    has_files_there = any(map(_is_remote, environments))
    choice = _packed(Path(place), environments, [], has_files_there=has_files_there, env_files=env_files)
    if not choice.code.working_dir:
        raise BadOption(_OPTION, f"{Path(place).absolute()} has no file to send")
    return choice


def _without_code(environments: list[Json], sources: list[Json]) -> Choice:
    own = [source for source in sources if not earlier_run.is_code(source)]
    choice = _packed(None, environments, own, has_files_there=bool(own) or any(map(_is_remote, environments)))
    if _code_among([source for source in sources if source not in own]):
        choice.notes.append("The code that was sent earlier is not part of this version")
    return choice


def _keep(request: Request, environments: list[Json], sources: list[Json], *, names_config: bool) -> Choice:
    """The files that the runtime environment names are read again only if the request names some."""
    given = environments if names_config and not request.keeps_code else [request.environment.given_runtime_env()]
    if not any(list(named_paths(environment)) for environment in given):
        return Choice(sources)
    kept = [source for source in sources if not earlier_run.is_code(source) or _code_among([source])]
    is_elsewhere = not all(map(earlier_run.is_code, sources)) or any(map(_is_remote, environments))
    return _packed(None, environments, kept, has_files_there=is_elsewhere)


def _packed(
    folder: Path | None,
    environments: list[Json],
    kept: list[Json],
    *,
    has_files_there: bool,
    env_files: tuple[Path, ...] = (),
) -> Choice:
    code = pack(folder, *environments, has_files_there=has_files_there, env_files=env_files)
    return Choice(kept, code, folder, code.notes)


def _why_not_here(module: str, *, is_new: bool) -> str:
    ways = ["name the folder that has the code", "pass --no-working-dir if the image has it"]
    if not is_new:
        ways.insert(1, "pass --keep-code to leave the code as it is")
    return f"{Path.cwd()} has no module {module}, so {', or '.join(ways)}"


def _is_here(module: str) -> bool:
    path = Path(*module.split("."))
    return bool(module) and (path.is_dir() or Path(f"{path}.py").is_file())


def _is_remote(environment: Json) -> bool:
    return "://" in str(environment.get("working_dir"))


def _code_among(sources: list[Json]) -> bool:
    return working_dir.has_code([FileSource.model_validate(source) for source in sources])
