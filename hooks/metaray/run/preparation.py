"""From what the user asks for to the objects that are to be created."""

import shlex
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from metaray.api.raycluster import RayClusterSpec
from metaray.api.rayjob import Mode, RayJobSpec
from metaray.kinds.raycluster.features import auth_options
from metaray.kube import yaml
from metaray.kube.json import Json, present
from metaray.reconcile import spec_annotation
from metaray.reconcile.sync import read_spec
from metaray.run import earlier_run, job_secrets, manifest
from metaray.run.code import Code, pack
from metaray.run.errors import BadOption

_DAY_SECONDS = 24 * 3600
_CLEANUP = ("shutdownAfterJobFinishes", "deleteAfterJobFinishes", "deletionStrategy", "deleteAfterSeconds")


@dataclass(frozen=True)
class Request:
    base: Json
    """A RayJob from `manifest`. The other fields replace its own."""
    command: tuple[str, ...] = ()
    name: str | None = None
    namespace: str | None = None
    working_dir: str | None = None
    sends_working_dir: bool = True
    runtime_env: str = ""
    """YAML or JSON."""
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    retries: int | None = None
    timeout_seconds: int | None = None
    is_followed: bool = True


@dataclass(frozen=True)
class Prepared:
    job: Json
    secrets: list[Json] = field(repr=False)
    code: Code = field(repr=False)
    variables: dict[str, str] = field(repr=False)
    notes: list[str]
    """Where the job is not what the request seemed to say."""

    def for_printing(self) -> list[Json]:
        return [self.job, *map(job_secrets.without_values, self.secrets)]


def prepare(request: Request) -> Prepared:
    job, notes = deepcopy(request.base), []
    spec = job["spec"]
    job_secrets.check(request.variables)
    earlier_run.drop_variables(job, request.variables)
    if earlier_run.drop_code(job):
        notes.append("The template names the code of an earlier run, which goes with that job. It is not used")
    if spec.get("submissionMode") == Mode.HTTP and request.is_followed:
        notes.append("The job runs in K8sJobMode, since in HTTPMode its output would go with its cluster")
        spec["submissionMode"] = Mode.K8S_JOB.value

    environment = _runtime_env(spec, request)
    folder = _take_working_dir(spec, environment, request)
    has_files_there = "working_dir" in environment or bool(spec.keys() & {"workingDirFrom", "submitterPodTemplate"})
    code = pack(folder, environment, has_files_there=has_files_there)
    notes += [
        f"{key} names {path}, which is not here. It has to be on the cluster" for path, key in code.absent.items()
    ]

    stem = job["metadata"]["name"] or (folder or Path.cwd()).resolve().name
    job["metadata"] |= present(name=request.name or manifest.new_name(str(stem)), namespace=request.namespace)
    spec.pop("runtimeEnvYAML", None)
    spec |= present(
        entrypoint=shlex.join(request.command).replace("$(", "$''("),  # the submitter expands $(NAME) even in quotes
        runtimeEnvYAML=environment and yaml.dump([environment]),
        backoffLimit=request.retries,
        activeDeadlineSeconds=request.timeout_seconds,
    )
    _set_cleanup(spec)
    _ask_for_a_token(spec)
    secrets = [*job_secrets.attach_code(job, code), *job_secrets.attach_variables(job, request.variables)]
    _protect(job)
    return Prepared(job, secrets, code, request.variables, notes)


def _runtime_env(spec: Json, request: Request) -> Json:
    """The template's, then the request's. A value that the request's variables replace is left out."""
    own = _mapping(str(spec.get("runtimeEnvYAML", "")), "-f")
    given = _mapping(request.runtime_env, "--runtime-env")
    variables = (own.pop("env_vars", None) or {}) | (given.pop("env_vars", None) or {})
    kept = {name: value for name, value in variables.items() if name not in request.variables}
    return own | given | present(env_vars=kept)


def _mapping(text: str, option: str) -> Json:
    try:
        environment = yaml.embedded_mapping(text)
    except yaml.YamlError as error:
        raise BadOption(option, f"the runtime environment: {error}") from error
    if not isinstance(environment.get("env_vars") or {}, dict):
        raise BadOption(option, "env_vars must be a mapping")
    return environment


def _take_working_dir(spec: Json, environment: Json, request: Request) -> Path | None:
    """The folder to send, which is taken out of the environment. A remote one is put there."""
    if request.working_dir is not None:
        spec.pop("workingDirFrom", None)
        environment["working_dir"] = request.working_dir
    elif not request.sends_working_dir or spec.get("workingDirFrom"):
        return None
    place = str(environment.get("working_dir", "."))
    if "://" in place:
        return None
    if not Path(place).is_dir():
        raise BadOption("--working-dir", f"{place} is not a folder")
    environment.pop("working_dir", None)
    return Path(place)


def _set_cleanup(spec: Json) -> None:
    if spec.keys() & _CLEANUP:
        return
    spec["deleteAfterSeconds"] = _DAY_SECONDS
    if "clusterSelector" not in spec:
        spec["shutdownAfterJobFinishes"] = True


def _ask_for_a_token(spec: Json) -> None:
    cluster = spec.get("rayClusterSpec")
    is_readable = isinstance(cluster, dict) and read_spec(RayClusterSpec, cluster, {}).model
    if is_readable and not spec.get("clusterSelector"):
        spec["rayClusterSpec"] = auth_options.with_token_where_possible(spec["rayClusterSpec"])


def _protect(job: Json) -> None:
    """Kueue's webhook erases the fields that KubeRay lacks, so they stand in the annotation too."""
    annotations = job["metadata"].pop("annotations", {})
    job["metadata"] |= present(annotations=annotations | spec_annotation.for_child(RayJobSpec, job["spec"]))
