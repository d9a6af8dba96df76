"""From what the user asks for to the objects that are to be created. No cluster is asked."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from metaray.api.rayjob import Mode, RayJobSpec
from metaray.kube import yaml
from metaray.kube.json import Json, present
from metaray.plan import validation
from metaray.reconcile import spec_annotation
from metaray.run import cluster_spec, earlier_run, input_secrets, job_options, naming, template, volumes
from metaray.run.code import Code
from metaray.run.environment import Environment, read_runtime_env
from metaray.run.errors import BadCommand, InvalidObject
from metaray.run.job_options import JobOptions
from metaray.run.packing import Pack, pack_anew
from metaray.run.places import NewCluster, Place
from metaray.settings import Settings

_DAY_SECONDS = 24 * 3600
_CLEANUP = ("shutdownAfterJobFinishes", "deleteAfterJobFinishes", "deletionStrategy", "deleteAfterSeconds")


@dataclass(frozen=True)
class Request:
    place: Place
    """The other fields replace those of its RayJob."""
    command: tuple[str, ...] = ()
    environment: Environment = field(default_factory=Environment)
    name: str | None = None
    namespace: str | None = None
    options: JobOptions = field(default_factory=JobOptions)
    is_followed: bool = True


@dataclass(frozen=True)
class Prepared:
    manifest: Json
    """A RayJob or a RayClusterPool."""
    secrets: list[Json] = field(repr=False)
    code: Code = field(repr=False)
    variables: dict[str, str] = field(repr=False)
    notes: list[str]
    """Where it is not what the request seemed to say."""

    def for_printing(self) -> list[Json]:
        return [self.manifest, *map(input_secrets.without_values, self.secrets)]


def prepare(request: Request, pack: Pack = pack_anew) -> Prepared:
    job, variables = request.place.job(), request.environment.variables
    _check(request, job)
    notes = _adapt_template(job, request)
    runtime_env, folder = _runtime_env_and_folder(job["spec"], request.environment)
    has_files_there = _has_files_there(job["spec"], runtime_env)
    code = pack(folder, runtime_env, has_files_there, request.environment.env_files)
    notes += code.notes
    _set_metadata(job["metadata"], request, folder)
    _set_spec(job["spec"], request, runtime_env)
    job_options.apply(request.options, job)
    _mount_volumes(job, request)
    secrets = [*input_secrets.attach_code(job, code), *input_secrets.attach_variables(job, variables)]
    protect(job)
    validate(job)
    return Prepared(job, secrets, code, variables, notes)


def _check(request: Request, job: Json) -> None:
    if not request.command and not job["spec"].get("entrypoint"):
        raise BadCommand("give the command after --, as in: metaray run --pool small -- python train.py")
    if any(word != word.encode(errors="replace").decode() for word in request.command):
        raise BadCommand("the command must be UTF-8 text")
    if request.name is not None:
        naming.check(request.name)
    input_secrets.check(request.environment.variables)


def _adapt_template(job: Json, request: Request) -> list[str]:
    """Changes what would not work in this run, and returns a note on each change."""
    notes = []
    earlier_run.drop_variables(job, request.environment.variables)
    if earlier_run.has_code(job):
        notes.append("The template names the code of an earlier run, which goes with that job. It is not used")
    earlier_run.drop_code(job)
    if job["spec"].get("submissionMode") == Mode.HTTP and request.is_followed:
        job["spec"]["submissionMode"] = Mode.K8S_JOB.value
        notes.append("The job runs in K8sJobMode, since in HTTPMode its output would go with its cluster")
    return notes


def _runtime_env_and_folder(spec: Json, environment: Environment) -> tuple[Json, Path | None]:
    """Takes the template's runtime environment out of its spec, and its files too if others replace them."""
    own = read_runtime_env(str(spec.pop("runtimeEnvYAML", "")), template.OPTION)
    runtime_env = environment.runtime_env_over(own)
    if environment.working_dir is not None:
        spec.pop("workingDirFrom", None)
    folder = environment.take_folder(runtime_env, has_own_files=bool(spec.get("workingDirFrom")))
    return runtime_env, folder


def _has_files_there(spec: Json, runtime_env: Json) -> bool:
    return "working_dir" in runtime_env or "workingDirFrom" in spec or "submitterPodTemplate" in spec


def _set_metadata(metadata: Json, request: Request, folder: Path | None) -> None:
    stem = metadata["name"] or (folder or Path.cwd()).resolve().name
    metadata["name"] = request.name or naming.new_name(str(stem))
    if request.namespace:
        metadata["namespace"] = request.namespace


def _set_spec(spec: Json, request: Request, runtime_env: Json) -> None:
    spec |= present(
        entrypoint=shlex.join(request.command).replace("$(", "$''("),  # the submitter expands $(NAME) even in quotes
        runtimeEnvYAML=yaml.dump([runtime_env]) if runtime_env else None,
        envFrom=request.environment.env_from_over(spec.get("envFrom", [])),
    )
    if not any(name in spec for name in _CLEANUP):
        spec["deleteAfterSeconds"] = _DAY_SECONDS
        if "clusterSelector" not in spec:
            spec["shutdownAfterJobFinishes"] = True
    if isinstance(spec.get("rayClusterSpec"), dict) and not spec.get("clusterSelector"):
        spec["rayClusterSpec"] = cluster_spec.with_token(spec["rayClusterSpec"])


def _mount_volumes(job: Json, request: Request) -> None:
    """For a cluster that runs already, `look_up` checks them instead."""
    wanted = request.options.volumes
    if not wanted or job["spec"].get("clusterSelector"):
        return
    validate(job)
    cluster = job["spec"]["rayClusterSpec"]
    volumes.mount(cluster, wanted)
    if isinstance(request.place, NewCluster):
        volumes.make_writable(cluster, wanted)


def protect(job: Json) -> None:
    """Kueue's webhook erases the fields that KubeRay lacks, so they stand in the annotation too."""
    annotations = job["metadata"].pop("annotations", {})
    job["metadata"] |= present(annotations=annotations | spec_annotation.for_child(RayJobSpec, job["spec"]))


def validate(job: Json) -> None:
    """An invalid job would be stored, and then never start."""
    if problems := validation.problems(job, "default", Settings()):
        raise InvalidObject(job["kind"], problems)
