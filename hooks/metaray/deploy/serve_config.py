"""The Serve config with the application and the runtime environment that a request names."""

import re
from pathlib import Path

from metaray import files
from metaray.deploy.request import Request
from metaray.kube import yaml
from metaray.kube.json import Json, dig, without_nulls
from metaray.run.errors import BadCommand, BadOption

_IMPORT_PATH = re.compile(r"[\w-]+(\.[\w-]+)*[:.]\w+")
_ARGUMENT, _OPTION = "IMPORT_PATH", "--config"


def check(request: Request) -> None:
    path = request.import_path
    if path is not None and request.config is not None:
        raise BadCommand("give IMPORT_PATH or --config, and not both")
    if path is not None and path.endswith((".yaml", ".yml", ".json")):
        raise BadOption(_ARGUMENT, f"{path} looks like a file. For a Serve config, write --config {path}")
    if path is not None and (not _IMPORT_PATH.fullmatch(path) or path.partition(":")[0].endswith(".py")):
        raise BadOption(_ARGUMENT, "must be a module and an application in it, such as app:app for `app` in app.py")


def of_request(request: Request, text: str) -> Json:
    """`text` is the config that the service has so far."""
    if request.config is not None:
        config = _of_file(request.config)
    elif text.strip():
        config = _of_service(text)
    elif request.import_path:
        config = {"applications": [{"name": "default", "route_prefix": "/"}]}
    else:
        raise BadCommand(f"give the application, as in: metaray deploy {request.name} app:app --image IMAGE")
    apps = config["applications"]
    if request.import_path and len(apps) > 1:
        raise BadOption(_ARGUMENT, f"the service has {len(apps)} applications, so give all of them with --config")
    if request.import_path:
        apps[0]["import_path"] = request.import_path
    for app in apps:
        app["runtime_env"] = _runtime_env(app.get("runtime_env") or {}, request)
    return config


def as_text(config: Json, earlier: str) -> str:
    """An earlier text that says the same keeps its comments."""
    tidy = _tidy(config)
    return earlier if _tidy(_or_empty(earlier)) == tidy else yaml.dump([tidy])


def lost_runtime_env(config: Json, earlier: str) -> list[str]:
    """The fields that an application of this name had, and has no longer."""
    before = {app.get("name"): app.get("runtime_env") or {} for app in _or_empty(earlier)["applications"]}
    lost = {
        key for app in config["applications"] for key in before.get(app.get("name"), {}) - app["runtime_env"].keys()
    }
    return sorted(lost)


def module_of(app: Json) -> str:
    path = str(app.get("import_path", ""))
    return path.partition(":")[0] if ":" in path else path.rpartition(".")[0]


def _runtime_env(own: Json, request: Request) -> Json:
    """A field that is null in the request is removed."""
    merged = request.environment.runtime_env_over(own)
    variables = without_nulls(merged.pop("env_vars", {}))
    kept = {name: value for name, value in variables.items() if name not in request.unset_variables}
    others = {key: value for key, value in merged.items() if value is not None}
    return others | ({"env_vars": kept} if kept else {})


def _of_file(path: Path) -> Json:
    try:
        config = yaml.mapping(files.read_bytes(path))
    except yaml.YamlError as error:
        raise files.FileError(path, error.problem, error.line) from error
    if config.get("kind") == "RayService":
        raise BadOption(_OPTION, f"{files.shown(path)} is a RayService. Give it with -f")
    if flaw := _flaw(config):
        raise BadOption(_OPTION, f"{files.shown(path)} {flaw}")
    return config


def _of_service(text: str) -> Json:
    try:
        config = yaml.embedded_mapping(text)
    except yaml.YamlError as error:
        raise BadOption(_OPTION, f"is needed, since spec.serveConfigV2 cannot be read: {error}") from error
    if flaw := _flaw(config):
        raise BadOption(_OPTION, f"is needed, since spec.serveConfigV2 {flaw}")
    return config


def _flaw(config: Json) -> str:
    apps = config.get("applications")
    if not apps or not isinstance(apps, list):
        return "must list its applications under `applications`"
    for index, app in enumerate(apps):
        if not isinstance(dig(app, "import_path"), str):
            return f"has no import_path in applications[{index}]"
        if not isinstance(app.get("name", ""), str):
            return f"must have text for applications[{index}].name"
        parts = (app.get("runtime_env"), dig(app, "runtime_env", "env_vars"))
        if not all(isinstance(part or {}, dict) for part in parts):
            return f"must have mappings for applications[{index}].runtime_env and its env_vars"
    return ""


def _or_empty(text: str) -> Json:
    try:
        return _of_service(text)
    except BadOption:
        return {"applications": []}


def _tidy(config: Json) -> Json:
    apps = [
        {key: value for key, value in app.items() if value or key != "runtime_env"} for app in config["applications"]
    ]
    return config | {"applications": apps}
