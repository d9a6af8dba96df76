"""The client's keyword arguments, which are the commands' options, and the requests that they mean."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Required, TypedDict

from metaray.api.base import INT32_MAX
from metaray.deploy import request as deploy
from metaray.kube import duration
from metaray.run import new_pool, places, volumes
from metaray.run.cluster_spec import Size
from metaray.run.environment import Environment
from metaray.run.errors import BadCommand, BadOption
from metaray.run.job_options import JobOptions
from metaray.run.preparation import Request

FilePath = str | os.PathLike[str]
Duration = float | str | timedelta
"""Seconds, or a text such as `1h30m`."""
Command = Sequence[FilePath]

_SIZES = ("workers", "cpu", "memory", "gpu")


class _ClusterOptions(TypedDict, total=False):
    image: str | None
    """The image of a new cluster."""
    workers: int | None
    cpu: float | str | None
    memory: str | None
    gpu: int | None
    """These three are of each worker, or of a lone head."""
    env: Mapping[str, str]
    """Variables, whose values travel in a Secret."""
    env_files: Sequence[FilePath]
    secrets: Sequence[str]
    """Secrets whose keys become variables."""
    runtime_env: Mapping[str, Any] | FilePath | None
    """Ray's runtime environment: a mapping, a file, or YAML."""


class _SharedOptions(_ClusterOptions, total=False):
    template: FilePath | None
    """A file with a RayJob or a RayService, as for `-f`. The other options go over it."""
    working_dir: FilePath | None
    """The code to send, by default the current folder. It may be a remote URI."""
    no_working_dir: bool


class PoolOptions(_ClusterOptions, total=False):
    """`image` is required."""

    spares: int | None
    """How many ready clusters wait for a job. The default is 1."""
    max_clusters: int | None
    idle_timeout: Duration | None
    """How long the spares stay with no job. By default they always do."""
    labels: Mapping[str, str]
    volumes: Sequence[str]


class RunOptions(_SharedOptions, total=False):
    """Exactly one of `pool`, `cluster`, `template` and `image` says where the job runs."""

    pool: str | None
    cluster: str | None
    name: str | None
    """By default it is the folder's, with a random suffix."""
    labels: Mapping[str, str]
    volumes: Sequence[str]
    """Each as `CLAIM:PATH` or `CLAIM:PATH:ro`."""
    retries: int | None
    retry_on: Sequence[str]
    """Causes of failure that are tried again without counting against `retries`."""
    timeout: Duration | None
    """The time that an attempt has."""
    no_output_timeout: Duration | None
    priority: int | None
    download: Sequence[FilePath]
    """Files and folders that the driver writes, which `wait` brings to the same paths under the current folder."""
    download_wait: Duration | None
    detach: bool
    """Says that nobody will follow the output, so a template may stay in `HTTPMode`. `run` never waits."""
    stop_on_exit: bool
    """Asks for the job to be stopped when the client is closed, or when Python ends."""


class Run(RunOptions, total=False):
    """One job of a batch, with options of its own."""

    command: Required[Command]


class DeployOptions(_SharedOptions, total=False):
    """Whatever is not named stays as the service has it."""

    config: FilePath | None
    """A Serve config, in place of the import path."""
    max_workers: int | None
    keep_code: bool
    unset_env: Sequence[str]
    in_place: bool
    new_cluster: bool
    deadline: Duration | None
    """How long a version may take to get the traffic."""
    retry: bool
    """Tries a version that has failed again, although nothing has changed."""


def run_request(command: Command, options: RunOptions, namespace: str | None) -> Request:
    _check_names(options, RunOptions)
    if isinstance(command, str):
        raise BadCommand('give the command as a list, as in ["python", "train.py"] or ["bash", "-c", "a && b"]')
    job_options = JobOptions(
        retries=options.get("retries"),
        retry_on=_texts("--retry-on", options.get("retry_on")),
        timeout_seconds=seconds("--timeout", options.get("timeout")),
        no_output_timeout_seconds=seconds("--no-output-timeout", options.get("no_output_timeout")),
        priority=options.get("priority"),
        download=_texts("--download", options.get("download")),
        download_wait_seconds=seconds("--download-wait", options.get("download_wait")),
        labels=_mapping("--label", options.get("labels")),
        volumes=_volumes(options.get("volumes")),
    )
    return Request(
        _place(options),
        _texts("COMMAND", command),
        _environment(options),
        name=options.get("name"),
        namespace=namespace,
        options=job_options,
        is_followed=not options.get("detach"),
    )


def of_a_batch(run: Command | Run, shared: RunOptions) -> tuple[Command, RunOptions]:
    """A job's own options replace the batch's, but its variables and labels are added."""
    if not isinstance(run, Mapping):
        return run, shared
    own: dict[str, Any] = dict(run)
    command = own.pop("command", ())
    merged: Any = {**shared, **own}
    merged["env"] = {**(shared.get("env") or {}), **(own.get("env") or {})}
    merged["labels"] = {**(shared.get("labels") or {}), **(own.get("labels") or {})}
    return command, merged


def deploy_request(name: str, import_path: str | None, options: DeployOptions, namespace: str | None) -> deploy.Request:
    _check_names(options, DeployOptions)
    cluster = deploy.Cluster(
        image=options.get("image"),
        workers=_count("--workers", options.get("workers")),
        max_workers=_count("--max-workers", options.get("max_workers")),
        cpu=None if options.get("cpu") is None else str(options["cpu"]),
        memory=None if options.get("memory") is None else str(options["memory"]),
        gpu=_count("--gpu", options.get("gpu")),
    )
    return deploy.Request(
        name,
        import_path,
        config=_path(options.get("config")),
        template=_path(options.get("template")),
        cluster=cluster,
        update=_update(options),
        environment=_environment(options),
        keeps_code=options.get("keep_code", False),
        unset_variables=_texts("--unset-env", options.get("unset_env")),
        deadline_seconds=seconds("--deadline", options.get("deadline")),
        retries_failed_version=options.get("retry", False),
        namespace=namespace,
    )


def pool_request(name: str, options: PoolOptions, namespace: str | None) -> new_pool.Request:
    _check_names(options, PoolOptions)
    return new_pool.Request(
        name,
        places.NewCluster(options.get("image") or "", _size(options)),
        _without_code(options),
        spares=_count("--spares", options.get("spares")),
        max_clusters=_count("--max-clusters", options.get("max_clusters")),
        idle_timeout_seconds=seconds("--idle-timeout", options.get("idle_timeout")),
        labels=_mapping("--label", options.get("labels")),
        volumes=_volumes(options.get("volumes")),
        namespace=namespace,
    )


def seconds(option: str, given: Duration | None) -> int | None:
    if given is None:
        return None
    span = duration.parse_or_seconds(given) if isinstance(given, str) else given
    total = span.total_seconds() if isinstance(span, timedelta) else span
    if not total or not 0 < total <= INT32_MAX:
        raise BadOption(option, "must be seconds, or a duration such as 90m or 1h30m")
    return math.ceil(total)


def _check_names(options: Mapping[str, object], known: Any) -> None:
    for name in options.keys() - known.__annotations__.keys():
        guesses = get_close_matches(name, known.__annotations__, n=1)
        raise TypeError(
            f"unexpected keyword argument {name!r}" + (f". Did you mean {guesses[0]!r}?" if guesses else "")
        )


def _place(options: RunOptions) -> places.Place:
    given = [name for name in ("pool", "cluster", "template", "image") if options.get(name) is not None]
    if len(given) != 1:
        raise BadCommand("say where to run, with exactly one of --pool, --cluster, -f and --image")
    if (image := options.get("image")) is not None:
        return places.NewCluster(image, _size(options))
    if sizes := [name for name in _SIZES if options.get(name) is not None]:
        raise BadCommand(f"--{sizes[0]} goes only with --image")
    if (pool := options.get("pool")) is not None:
        return places.Pool(pool)
    if (cluster := options.get("cluster")) is not None:
        return places.SharedCluster(cluster)
    return places.Template(Path(options["template"] or ""))


def _volumes(given: Sequence[str] | None) -> tuple[volumes.Volume, ...]:
    return tuple(map(volumes.parse, _texts("--volume", given)))


def _size(options: _ClusterOptions) -> Size:
    cpu, memory = options.get("cpu"), options.get("memory")
    return Size(
        workers=_count("--workers", options.get("workers")) or Size.workers,
        cpu=Size.cpu if cpu is None else str(cpu),
        memory=Size.memory if memory is None else str(memory),
        gpu=_count("--gpu", options.get("gpu")) or Size.gpu,
    )


def _environment(options: _SharedOptions) -> Environment:
    folder = options.get("working_dir")
    if folder is not None and options.get("no_working_dir"):
        raise BadCommand("--working-dir cannot be combined with --no-working-dir")
    return replace(
        _without_code(options),
        working_dir=None if folder is None else os.fspath(folder),
        sends_working_dir=not options.get("no_working_dir"),
    )


def _without_code(options: _ClusterOptions) -> Environment:
    environment = Environment(
        runtime_env=_text_or_file(options.get("runtime_env") or ""),
        variables=_mapping("--env", options.get("env")),
        secrets=_texts("--secret", options.get("secrets")),
    )
    return environment.with_env_files([Path(name) for name in _texts("--env-file", options.get("env_files"))])


def _text_or_file(value: Mapping[str, Any] | FilePath) -> str | Path:
    if isinstance(value, Mapping):
        try:
            return json.dumps(dict(value), default=os.fspath, ensure_ascii=False)
        except TypeError as error:
            raise BadOption("--runtime-env", f"may hold only what JSON can, and paths: {error}") from error
    if isinstance(value, str) and (not value or value.lstrip().startswith("{") or ": " in value):
        return value
    return Path(value)


def _update(options: DeployOptions) -> deploy.Update | None:
    if options.get("in_place") and options.get("new_cluster"):
        raise BadCommand("--in-place cannot be combined with --new-cluster")
    if options.get("in_place"):
        return "InPlace"
    return "NewCluster" if options.get("new_cluster") else None


def _path(given: FilePath | None) -> Path | None:
    return None if given is None else Path(given)


def _count(option: str, given: int | None) -> int | None:
    if given is not None and (not isinstance(given, int) or given < 0):
        raise BadOption(option, "must be a whole number, and not negative")
    return given


def _texts(option: str, given: Sequence[FilePath] | None) -> tuple[str, ...]:
    """One text would otherwise be read as a list of letters."""
    items = [given] if isinstance(given, str | os.PathLike) else list(given or ())
    for item in items:
        if not isinstance(item, str | os.PathLike):
            raise BadOption(option, f"{item!r} must be a string")
    return tuple(os.fspath(item) for item in items)


def _mapping(option: str, given: Mapping[str, str] | None) -> dict[str, str]:
    """No error quotes a value, since that may be a password."""
    if not isinstance(given or {}, Mapping):
        raise BadOption(option, "must be a mapping of strings")
    for key, value in (given or {}).items():
        if not isinstance(key, str) or not isinstance(value, str):
            raise BadOption(option, f"{key!r} and its value must be strings")
    return dict(given or {})
