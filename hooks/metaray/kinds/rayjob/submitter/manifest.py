"""What submits the job in each `submissionMode`: a Job, a sidecar of the head, or a Job that only posts it."""

from copy import deepcopy

from metaray.api.rayjob import Mode
from metaray.kinds.raycluster.features import auth_options, schedulers
from metaray.kinds.raycluster.features.schedulers.base import SUBMITTER_GROUP
from metaray.kinds.raycluster.helpers import helper_jobs
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.rayjob import edits, job_id
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submitter import env_from, submission, working_dir
from metaray.kube import containers, kinds, labels
from metaray.kube.containers import literal, variable
from metaray.kube.json import Json, compact, dig

CONTAINER = "ray-job-submitter"
JOB_ID = "RAY_JOB_SUBMISSION_ID"

_RESOURCES = containers.resources(("500m", "200Mi"), ("1", "1Gi"))  # Kueue reserves exactly this
_ADDRESS = "RAY_DASHBOARD_ADDRESS"
MODULES = (
    "dashboard",
    "expand",
    "hiding",
    "variables",
    "package",
    "requirements",
    "named_files",
    "log_tail",
    "submit",
)
_BACKOFF_LIMIT = 2
_RAY_IS_GONE = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [3]}}
"""Our program's code when Ray has long stopped answering. Another pod would only wait again."""


def job_name(rayjob: RayJob) -> str:
    return f"{rayjob.name}-submit" if rayjob.mode == Mode.HTTP else rayjob.name


def has_own_command(rayjob: RayJob) -> bool:
    """Whether the user's program submits the job, in place of ours. A Job that exists says so, whatever is edited."""
    made = rayjob.sync.children.get(kinds.JOB, job_name(rayjob))
    if made and labels.OWN_COMMAND in made.metadata.annotations and rayjob.is_of_this_attempt(made.metadata):
        return made.metadata.annotations[labels.OWN_COMMAND] == "true"
    return submission.has_own_command(rayjob.spec)


def pod_spec(rayjob: RayJob, cluster: Cluster) -> Json | None:
    """The submitter as a scheduler has to know it."""
    if rayjob.mode != Mode.K8S_JOB:
        return None
    return dig(rayjob.spec.submitter_pod_template, "spec") or {"containers": [{"resources": _RESOURCES}]}


def job(rayjob: RayJob, observed: ObservedCluster, awaited_nodes: int = 0) -> Json:
    cluster, auth, follows = observed.cluster, observed.auth(rayjob.sync), rayjob.mode == Mode.K8S_JOB
    custom = rayjob.spec.submitter_pod_template if follows else None
    if custom:
        template = {"metadata": {}, **deepcopy(custom)}
        template["spec"].setdefault("restartPolicy", "Never")
    else:
        container = helper_jobs.container_like_head(
            rayjob.sync, cluster, CONTAINER, _RESOURCES if follows else helper_jobs.SMALL
        )
        template = helper_jobs.template_beside_head(cluster, container)
    container, metadata = template["spec"]["containers"][0], template["metadata"]
    if not has_own_command(rayjob):
        order = {
            "follow": follows,
            "attach": follows and bool(rayjob.status.job_status),
            "expand": _defined(rayjob, container),
            "nodes": awaited_nodes,
            **({} if rayjob.status.job_status else _mount(rayjob, template["spec"], container)),
        }
        _run_agent(rayjob, cluster, container, observed.dashboard_address, order)
    _add_environment(rayjob, container, observed.dashboard_address)
    auth.grant(template["spec"], container)

    label_set = rayjob.child_labels | labels.CREATED_BY_OPERATOR
    metadata["labels"] = labels.inheritable(metadata.get("labels", {})) | label_set | {labels.HELPER_OF: cluster.name}
    metadata.setdefault("annotations", {})
    if follows and rayjob.source.makes_cluster:
        schedulers.of(cluster, rayjob.sync.controller).mark(cluster, SUBMITTER_GROUP, template)
    limit = rayjob.spec.submitter_config.backoff_limit if rayjob.spec.submitter_config else None
    spec = {"backoffLimit": _BACKOFF_LIMIT if limit is None else limit, "template": helper_jobs.tidy(template)}
    if not has_own_command(rayjob) and template["spec"]["restartPolicy"] == "Never":
        spec["podFailurePolicy"] = {"rules": [_RAY_IS_GONE]}
    early = {labels.AWAITED_NODES: str(awaited_nodes)} if awaited_nodes else {}
    return kinds.JOB.new(job_name(rayjob), label_set | early, _annotations(rayjob, cluster), spec=spec)


def _annotations(rayjob: RayJob, cluster: Cluster) -> dict[str, str]:
    is_own = has_own_command(rayjob)
    annotations = edits.stamp(rayjob.spec, cluster=False, job=True) | {labels.OWN_COMMAND: str(is_own).lower()}
    if not is_own and job_id.may_be_taken(rayjob, cluster):
        annotations[labels.ATTEMPT_KEY] = job_id.key(rayjob)
    return annotations


def add_sidecar(rayjob: RayJob, cluster: Cluster, head_pod_spec: Json) -> None:
    container = helper_jobs.container_like_head(rayjob.sync, cluster, CONTAINER, _RESOURCES)
    address = f"127.0.0.1:{cluster.dashboard_port}"
    files = _mount(rayjob, head_pod_spec, container)
    _run_agent(rayjob, cluster, container, address, {"follow": True, "expand": _defined(rayjob, container), **files})
    _add_environment(rayjob, container, address)
    auth_options.planned_auth(cluster, sync=rayjob.sync).grant(head_pod_spec, container)
    if rayjob.sync.settings.gate("SidecarSubmitterRestart"):
        container["restartPolicy"] = "OnFailure"
    head_pod_spec["containers"].append(container)
    head_pod_spec["restartPolicy"] = "Never"


def _mount(rayjob: RayJob, pod_spec: Json, container: Json) -> Json:
    return working_dir.mount(rayjob.spec, pod_spec, container) | env_from.mount(rayjob.spec, pod_spec, container)


def _run_agent(rayjob: RayJob, cluster: Cluster, container: Json, address: str, order: Json) -> None:
    job = submission.of_attempt(rayjob.spec, rayjob.status.attempt)
    if job_id.may_be_taken(rayjob, cluster):
        job["metadata"] = job.get("metadata", {}) | {labels.ATTEMPT_KEY: job_id.key(rayjob)}
    order = {**order, "address": address, "id": rayjob.status.job_id, "job": job}
    if rayjob.spec.env_from:
        order["hide"] = True
    container["command"] = containers.python(rayjob.sync.settings.shell, program(*MODULES))
    container["args"] = [literal(compact(order))]


def _add_environment(rayjob: RayJob, container: Json, address: str) -> None:
    values = {"PYTHONUNBUFFERED": "1", _ADDRESS: address, JOB_ID: literal(rayjob.status.job_id)}
    values |= submission.attempt_variables(rayjob.spec, rayjob.status.attempt)
    containers.append(container, "env", *(variable(*item) for item in values.items()))


def _defined(rayjob: RayJob, container: Json) -> list[str]:
    """The variables that the job names, of those that we or the user's template define."""
    names = [JOB_ID, _ADDRESS, *(entry["name"] for entry in container.get("env", []))]
    for source in container.get("envFrom", []):
        for key, kind in (("configMapRef", kinds.CONFIG_MAP), ("secretRef", kinds.SECRET)):
            if name := dig(source, key, "name"):
                names += [source.get("prefix", "") + entry for entry in dig(rayjob.sync.get(kind, name), "data") or {}]
    text = compact(submission.body(rayjob.spec))
    return sorted({name for name in names if name in text})
