"""`serveConfigV2`: reading it, and judging from Ray's answer whether it is the one that is live."""

from functools import lru_cache
from typing import Any

from metaray.api.base import Problem
from metaray.kube.json import Json, compact, digest
from metaray.kube.yaml import YamlError, embedded_mapping
from metaray.protocol.objects import mappings

MAX_BYTES = 100_000
"""The config travels as one argument of a command, and Linux allows 128 KiB for that."""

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
    return {**config, "config_id": digest({**config, "target_capacity": None})}


def proxy_location(text: str) -> str:
    config = read(text)
    return "" if isinstance(config, Problem) else str(config.get("proxy_location") or "EveryNode")


def emptiness(text: str) -> Problem | None:
    """Ray takes an empty list, and deletes every application. A service with none never answers."""
    config = read(text)
    if isinstance(config, Problem) or config["applications"]:
        return None
    return Problem(_FIELD, "lists no application, so the service has nothing to answer with")


def applications(answer: Json) -> dict[str, Json]:
    """The applications in Serve's answer that came from a config, not from Python."""
    found = answer.get("applications")
    every = found.items() if isinstance(found, dict) else ()
    return {name or "default": app for name, app in every if isinstance(app, dict) and app.get("deployed_app_config")}


def has_capacity(config: Json, answer: Json) -> bool:
    return bool(_capacity(config) == _capacity(answer))


def is_live(config: Json, answer: Json) -> bool:
    if not has_capacity(config, answer):
        return False
    if answer.get("applied_config_id"):
        return bool(answer["applied_config_id"] == config["config_id"])
    # An older Ray has no id, and another operator sends none. What is left is the echo of each application's config.
    shared = {"logging_config": config["logging_config"]} if config.get("logging_config") else {}
    wanted = {name: shared | {"name": name} | app for name, app in _by_name(config).items()}
    echoed = {name: {"name": name} | app["deployed_app_config"] for name, app in applications(answer).items()}
    return bool(_plain(wanted) == _plain(echoed))


def was_sent_after(config: Json, answer: Json, moment: float) -> bool:
    """Whether Ray has exactly these applications, all from one time on. This settles an echo that Ray has rewritten."""
    live = applications(answer)
    times = [app.get("last_deployed_time_s") for app in live.values()]
    is_recent = all(isinstance(time, int | float) and time >= moment for time in times)
    return not answer.get("applied_config_id") and live.keys() == _by_name(config).keys() and is_recent


def _capacity(fields: Json) -> Any:
    capacity = fields.get("target_capacity")
    return 100 if capacity is None else capacity


def _by_name(config: Json) -> dict[str, Json]:
    return {str(app.get("name") or "default"): app for app in mappings(config["applications"])}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        fields = {key: _plain(item) for key, item in value.items()}
        return {key: item for key, item in fields.items() if item not in (None, {}, [])}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value
