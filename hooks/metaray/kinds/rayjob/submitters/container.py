"""The container that runs `agents/submit.py`, wherever it stands."""

from metaray.kinds.inputs import env_from, working_dir
from metaray.kinds.raycluster import room
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.rayjob.attempt import job_id
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submission import body
from metaray.kube import containers, kinds, labels
from metaray.kube.containers import literal, variable
from metaray.kube.json import Json, compact, dig

NAME = room.SUBMITTER_NAME
JOB_ID = "RAY_JOB_SUBMISSION_ID"
_FOR_FILES = ("package", "requirements", "named_files")
_FOR_EVERY_JOB = ("dashboard", "expand", "hiding", "variables", "log_tail", "submit")
MODULES = (*_FOR_FILES, *_FOR_EVERY_JOB)
_ADDRESS = "RAY_DASHBOARD_ADDRESS"


def mount_inputs(rayjob: RayJob, pod_spec: Json, container: Json) -> Json:
    """Mounts the job's files and variables, and returns what the program has to be told of them."""
    files = working_dir.mount(rayjob.spec.working_dir_from, pod_spec, container)
    return files | env_from.mount(rayjob.spec.env_from, pod_spec, container)


def set_command(rayjob: RayJob, cluster: Cluster, container: Json, address: str, order: Json) -> None:
    job = body.of_attempt(rayjob.spec, rayjob.status.attempt)
    if job_id.may_be_taken(rayjob, cluster):
        job["metadata"] = job.get("metadata", {}) | {labels.ATTEMPT_KEY: job_id.key(rayjob)}
    expand = _named_variables(rayjob, container)
    order = {**order, "expand": expand, "address": address, "id": rayjob.status.job_id, "job": job}
    if rayjob.spec.env_from:
        order["hide"] = True
    names_files = order.get("files") or job.get("runtime_env") or job.get("download")
    modules: tuple[str, ...] = MODULES if names_files else _FOR_EVERY_JOB
    if rayjob.spec.pool and rayjob.cluster and rayjob.cluster.pools_runtime_env:
        order["pool"] = rayjob.cluster.pools_runtime_env
        modules = ("pool_environment", *modules)
    container["command"] = containers.python(rayjob.sync.settings.shell, program(*modules))
    container["args"] = [literal(compact(order))]


def add_environment(rayjob: RayJob, container: Json, address: str) -> None:
    values = {"PYTHONUNBUFFERED": "1", _ADDRESS: address, JOB_ID: literal(rayjob.status.job_id)}
    values |= body.attempt_variables(rayjob.spec, rayjob.status.attempt)
    containers.append(container, "env", *(variable(*item) for item in values.items()))


def _named_variables(rayjob: RayJob, container: Json) -> list[str]:
    """The variables that the job names, of those that we or the user's template define."""
    names = [JOB_ID, _ADDRESS, *(entry["name"] for entry in container.get("env", []))]
    for source in container.get("envFrom", []):
        for key, kind in (("configMapRef", kinds.CONFIG_MAP), ("secretRef", kinds.SECRET)):
            if name := dig(source, key, "name"):
                entries = dig(rayjob.sync.get(kind, name), "data") or {}
                names += [source.get("prefix", "") + entry for entry in entries]
    text = compact(body.of_spec(rayjob.spec))
    return sorted({name for name in names if name in text})
