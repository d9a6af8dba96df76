"""`entrypoint`, `runtimeEnvYAML`, `metadata` and the entrypoint's resources: what is sent to Ray."""

import json
from collections.abc import Iterator
from functools import lru_cache

from metaray.api.base import Problem
from metaray.api.rayjob import RayJobSpec
from metaray.kinds.rayjob.attempt import failure_policy
from metaray.kinds.rayjob.submission import before_driver
from metaray.kube.json import Json, compact, present
from metaray.kube.yaml import YamlError, embedded_mapping

MAX_BYTES = 100_000
"""The submission travels as one argument of a command, and Linux allows 128 KiB for that."""


def of_spec(spec: RayJobSpec) -> Json:
    optional = present(
        runtime_env=_runtime_env(spec.runtime_env_yaml)[0],
        metadata=spec.metadata,
        entrypoint_num_cpus=spec.entrypoint_num_cpus or None,
        entrypoint_num_gpus=spec.entrypoint_num_gpus or None,
        entrypoint_resources=_resources(spec.entrypoint_resources),
    )
    return {"entrypoint": spec.entrypoint.strip(), **optional}


def attempt_variables(spec: RayJobSpec, attempt: int) -> dict[str, str]:
    """None for a job that runs once, since any variable makes Ray start a runtime environment."""
    return {"METARAY_JOB_ATTEMPT": str(attempt)} if failure_policy.allows_a_retry(spec) or attempt > 1 else {}


def of_attempt(spec: RayJobSpec, attempt: int) -> Json:
    job = of_spec(spec)
    environment = job.get("runtime_env", {})
    own = environment.get("env_vars") or {}
    if (ours := attempt_variables(spec, attempt)) and isinstance(own, dict):
        job["runtime_env"] = environment | {"env_vars": ours | own}
    if spec.download:  # for the submitter, and not for Ray
        job["download"] = before_driver.order(spec)
    return job


def problems(spec: RayJobSpec) -> Iterator[Problem]:
    if _resources(spec.entrypoint_resources) is None:
        yield Problem(("entrypointResources",), 'must be a JSON object of numbers, such as {"accelerator": 1}')
    if complaint := _runtime_env(spec.runtime_env_yaml)[1]:
        yield Problem(("runtimeEnvYAML",), complaint)
    sizes = {field: len(compact(value)) for field, value in of_spec(spec).items()}
    if sum(sizes.values()) > MAX_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        field = {"runtime_env": "runtimeEnvYAML", "entrypoint_resources": "entrypointResources"}.get(largest, largest)
        yield Problem((field,), f"takes the submission past the limit of {MAX_BYTES:,} bytes")


@lru_cache(maxsize=64)
def _runtime_env(text: str) -> tuple[Json, str]:
    """The environment, or what is wrong with it."""
    try:
        return embedded_mapping(text), ""
    except YamlError as error:
        return {}, str(error)


def _resources(text: str) -> Json | None:
    try:
        resources = json.loads(text.strip() or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        return None
    is_valid = isinstance(resources, dict) and all(type(amount) in (int, float) for amount in resources.values())
    return resources if is_valid else None
