"""From what `metaray pool create` asks for to the pool and its Secret. No cluster is asked."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from metaray import files
from metaray.agents.pool_environment import listed
from metaray.agents.requirements import needs_file
from metaray.kube import kinds, yaml
from metaray.kube.json import Json, compact, present
from metaray.run import cluster_spec, input_secrets, job_options, naming, pool_packages, volumes
from metaray.run.code import Code, named_paths
from metaray.run.environment import Environment
from metaray.run.errors import BadOption
from metaray.run.places import NewCluster
from metaray.run.preparation import Prepared, validate
from metaray.run.volumes import Volume

_OPTION = "--runtime-env"
_CREDENTIALS = re.compile(r"https?://(?:[^/\s@:$]+|[^/\s@:]*:(?!\$\{)[^/\s@]+)@")
"""pip reads `${NAME}` from a variable."""


@dataclass(frozen=True)
class Request:
    name: str
    cluster: NewCluster
    environment: Environment = field(default_factory=Environment)
    spares: int | None = None
    max_clusters: int | None = None
    idle_timeout_seconds: int | None = None
    labels: dict[str, str] = field(default_factory=dict)
    volumes: tuple[Volume, ...] = ()
    namespace: str | None = None


def prepare(request: Request) -> Prepared:
    _check(request)
    runtime_env = request.environment.runtime_env_over({})
    notes = _leave_code_to_jobs(runtime_env)
    _list_packages(runtime_env)
    cluster = request.cluster.spec()
    volumes.mount(cluster, request.volumes)
    volumes.make_writable(cluster, request.volumes)
    spec = present(
        spare=request.spares,
        maxClusters=request.max_clusters,
        idleTimeoutSeconds=request.idle_timeout_seconds,
        runtimeEnvYAML=yaml.dump([runtime_env]) if runtime_env else None,
        rayClusterSpec=cluster,
    )
    pool = kinds.RAY_CLUSTER_POOL.new(request.name, spec=spec)
    pool["metadata"] |= present(namespace=request.namespace, labels=request.labels)
    secrets = _attach_variables(pool, request.environment)
    validate(pool)
    return Prepared(pool, secrets, Code(), request.environment.variables, notes)


def _check(request: Request) -> None:
    naming.check(request.name, "NAME")
    input_secrets.check(request.environment.variables)
    job_options.check_labels(request.labels)
    if request.max_clusters == 0:
        raise BadOption("--max-clusters", "must be at least 1, or no job would get a cluster")
    if request.max_clusters and (request.spares or 0) > request.max_clusters:
        raise BadOption("--spares", "cannot be more than --max-clusters, which counts the spares too")


def _leave_code_to_jobs(runtime_env: Json) -> list[str]:
    """So one file serves as the runtime environment of the pool and of its jobs. Returns notes."""
    local = [written for key, written in named_paths(runtime_env) if key == "py_modules"]
    if local:
        remote = [module for module in runtime_env.pop("py_modules") if module not in local]
        runtime_env |= present(py_modules=remote)
    folder = runtime_env.get("working_dir")
    if isinstance(folder, str) and "://" not in folder:
        local.append(runtime_env.pop("working_dir"))
    if not local:
        return []
    return [f"A pool has no files, so it leaves out {', '.join(local)}. Give each job the same {_OPTION} for those"]


def _list_packages(runtime_env: Json) -> None:
    """Puts each file's content in place of its name."""
    for tool, written in list(named_paths(runtime_env)):
        try:
            pool_packages.put_content(runtime_env, tool, written, files.read_bytes(Path(written)))
        except ValueError as error:
            raise BadOption(_OPTION, str(error)) from error
        if needs_file(listed({tool: runtime_env[tool]})[0]):
            complaint = f"{written} names other files or is too long, and a pool has no files"
            raise BadOption(_OPTION, f"{complaint}. List the packages, or name a file in the image as -r /its/path")
        if _CREDENTIALS.search(compact(runtime_env[tool])):
            complaint = f"{written} has a URL with a password, which anyone who may read the pool would see"
            raise BadOption(_OPTION, f"{complaint}. Pass it with --env, as PIP_INDEX_URL or UV_INDEX_URL")


def _attach_variables(pool: Json, environment: Environment) -> list[Json]:
    """They are those of the Ray containers, so the installer of the packages has them too. Returns the new Secrets."""
    secrets = [input_secrets.of_variables(pool, environment.variables)] if environment.variables else []
    sources = environment.env_from_over([])
    sources += [{"secretRef": {"name": secret["metadata"]["name"]}} for secret in secrets]
    for pod_spec in cluster_spec.pod_specs(pool["spec"]["rayClusterSpec"]):
        pod_spec["containers"][0] |= present(envFrom=[dict(source) for source in sources])
    return secrets
