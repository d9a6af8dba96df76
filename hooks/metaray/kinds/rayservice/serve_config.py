"""`serveConfigV2`: reading it, and judging from Ray's answer whether it is the one that is live."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from metaray.api.base import Problem
from metaray.kube.json import Json, compact, dig, digest
from metaray.kube.yaml import YamlError, embedded_mapping
from metaray.protocol.objects import mappings

MAX_BYTES = 100_000
"""The config travels as one argument of a command, and Linux allows 128 KiB for that."""

INPUTS = "METARAY_INPUTS"
"""A variable of each application that gets files or variables. Its value changes with those."""

_FIELD = ("spec", "serveConfigV2")


@lru_cache(maxsize=256)
def read(text: str) -> Json | Problem:
    """The config under an id of our own, or what is wrong with it."""
    try:
        config = embedded_mapping(text)
    except YamlError as error:
        return Problem(_FIELD, str(error))
    if not isinstance(config.get("applications"), list):
        return Problem(_FIELD, "must have a list named applications")
    if len(compact(config)) > MAX_BYTES:
        return Problem(_FIELD, f"is over the limit of {MAX_BYTES:,} bytes as JSON")
    return _identified(config)


def with_inputs(config: Json, inputs_hash: str) -> Json:
    """The config with a mark in each application, for which the sender puts in the files and the variables."""
    marked = [_marked(app, inputs_hash) for app in config["applications"]]
    return with_options(config, {"applications": marked})


def with_options(config: Json, options: Json) -> Json:
    others = {key: value for key, value in config.items() if key != "config_id"}
    return _identified(others | options)


def proxy_location(text: str) -> str:
    config = read(text)
    return "" if isinstance(config, Problem) else str(config.get("proxy_location") or "EveryNode")


def flaws(text: str, *, has_files: bool) -> Iterator[Problem]:
    """Why a config cannot serve, as far as that shows without Ray."""
    config = read(text)
    if isinstance(config, Problem):
        yield config
        return
    if not config["applications"]:  # Ray would take that, and delete every application
        yield Problem(_FIELD, "lists no application, so the service has nothing to answer with")
    for name, app in by_name(config).items():
        for key, path in _local_paths(app.get("runtime_env")):
            if not has_files or not _is_among_the_files(key, path):
                yield _local_path(f"{key} {path} of application {name}")
        for deployment in mappings(app.get("deployments")):
            for key, path in _local_paths(dig(deployment, "ray_actor_options", "runtime_env")):
                yield _local_path(f"{key} {path} of deployment {deployment.get('name')}")


def applications(answer: Json) -> dict[str, Json]:
    """The applications in Serve's answer that came from a config, not from Python."""
    found = answer.get("applications")
    every = found.items() if isinstance(found, dict) else ()
    return {name or "default": app for name, app in every if isinstance(app, dict) and app.get("deployed_app_config")}


def by_name(config: Json) -> dict[str, Json]:
    return {str(app.get("name") or "default"): app for app in mappings(config["applications"])}


def has_capacity(config: Json, answer: Json) -> bool:
    return bool(_capacity(config) == _capacity(answer))


def is_live(config: Json, answer: Json) -> bool:
    if not has_capacity(config, answer):
        return False
    if answer.get("applied_config_id"):
        return bool(answer["applied_config_id"] == config["config_id"])
    # An older Ray has no id, and another operator sends none. What is left is the echo of each application's config.
    shared = {"logging_config": config["logging_config"]} if config.get("logging_config") else {}
    wanted = {name: _comparable(name, shared | app) for name, app in by_name(config).items()}
    echoed = {name: _comparable(name, app["deployed_app_config"]) for name, app in applications(answer).items()}
    return wanted == echoed


def was_sent_after(config: Json, answer: Json, moment: float) -> bool:
    """Whether Ray has exactly these applications, all from one time on. This settles an echo that Ray has rewritten."""
    live = applications(answer)
    times = [app.get("last_deployed_time_s") for app in live.values()]
    is_recent = all(isinstance(time, int | float) and time >= moment for time in times)
    return not answer.get("applied_config_id") and live.keys() == by_name(config).keys() and is_recent


def _capacity(fields: Json) -> Any:
    capacity = fields.get("target_capacity")
    return 100 if capacity is None else capacity


def _identified(config: Json) -> Json:
    return {**config, "config_id": digest({**config, "target_capacity": None})}


def _marked(app: Any, inputs_hash: str) -> Any:
    """One that is malformed stays as it is, for Ray to refuse."""
    environment = dig(app, "runtime_env") or {}
    variables = dig(environment, "env_vars") or {}
    if not all(isinstance(part, dict) for part in (app, environment, variables)):
        return app
    mark = {INPUTS: digest([inputs_hash, environment])}
    return {**app, "runtime_env": {**environment, "env_vars": variables | mark}}


def _comparable(name: str, app: Json) -> Any:
    """The sender rewrites a marked runtime environment, so the mark stands for all of it."""
    if mark := dig(app, "runtime_env", "env_vars", INPUTS):
        app = {**app, "runtime_env": mark}
    return _plain({"name": name} | app)


def _local_paths(environment: Any) -> Iterator[tuple[str, str]]:
    modules = dig(environment, "py_modules")
    named = [("working_dir", dig(environment, "working_dir"))]
    named += [("py_modules", module) for module in (modules if isinstance(modules, list) else [])]
    for key, path in named:
        if isinstance(path, str) and "://" not in path:
            yield key, path


def _is_among_the_files(key: str, path: str) -> bool:
    """The sender looks a module up in the files, and says so if it is not there."""
    return key == "py_modules" or path in (".", "./")


def _local_path(what: str) -> Problem:
    instead = "Ship the folder with `metaray deploy`, put its files in workingDirFrom, or use a remote URI"
    return Problem(_FIELD, f"{what} is a local path, which Serve does not take. {instead}")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        fields = {key: _plain(item) for key, item in value.items()}
        return {key: item for key, item in fields.items() if item not in (None, {}, [])}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value
