"""Settings from a file, then the environment, then flags. Each overrides those before it."""

from collections.abc import Mapping
from pathlib import Path

import click
from pydantic import ValidationError
from pydantic.alias_generators import to_camel

from metaray.api.base import problems_of
from metaray.files import read_documents
from metaray.kube.json import Json, without_nulls
from metaray.kube.schema import dotted
from metaray.settings import Env, Settings

# KubeRay's own process settings. A file that has them still loads.
_WITHOUT_MEANING = (
    *("apiVersion", "kind", "metricsAddr", "probeAddr", "enableLeaderElection", "leaderElectionNamespace"),
    *("reconcileConcurrency", "qps", "burst", "logFile", "logFileEncoder", "logStdoutEncoder", "enableMetrics"),
)


def variables() -> dict[str, str]:
    """The environment variable of each setting that has one."""
    found = {}
    for name, field in Settings.model_fields.items():
        for marker in field.metadata:
            if isinstance(marker, Env):
                found[field.alias or name] = marker.name
    return found


def load(path: Path | None, environment: Mapping[str, str], flags: Json | None = None) -> Settings:
    values = _from_file(path) if path else {}
    sources = {}
    for key, name in variables().items():
        if text := environment.get(name, "").strip():
            values[key], sources[key] = text, name
    for name, value in without_nulls(flags or {}).items():
        key = to_camel(name)
        values[key], sources[key] = value, f"--{name.replace('_', '-')}"
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = problems_of(error)[0]
        field = dotted(problem.path)
        where = sources.get(str(problem.path[0])) or f"{path}: {field}"
        raise click.ClickException(f"{where}: {problem.complaint}") from error


def _from_file(path: Path) -> Json:
    documents = [document.value for document in read_documents(path) if document.value is not None]
    if len(documents) > 1 or not all(isinstance(document, dict) for document in documents):
        raise click.ClickException(f"{path}: must hold one mapping of settings")
    values: Json = without_nulls(documents[0]) if documents else {}
    if values.pop("enableBatchScheduler", False):
        values["batchScheduler"] = values.get("batchScheduler") or "volcano"
    return {key: value for key, value in values.items() if key not in _WITHOUT_MEANING}
