"""What submits the job in each `submissionMode`: a Job, a sidecar of the head, or a Job that only posts it."""

from copy import deepcopy

from metaray.api.rayjob import Mode
from metaray.cluster import auth_options, helper_jobs, schedulers
from metaray.cluster.dashboard import Running
from metaray.cluster.schedulers.base import SUBMITTER_GROUP
from metaray.cluster.view import Cluster
from metaray.job import submission
from metaray.job.run import Run
from metaray.kube import containers, kinds, labels
from metaray.kube.containers import literal, variable
from metaray.kube.json import Json, compact, dig

CONTAINER = "ray-job-submitter"
JOB_ID = "RAY_JOB_SUBMISSION_ID"

_RESOURCES = containers.resources(("500m", "200Mi"), ("1", "1Gi"))  # Kueue reserves exactly this
_BACKOFF_LIMIT = 2


def job_name(run: Run) -> str:
    return f"{run.name}-submit" if run.mode == Mode.HTTP else run.name


def has_own_command(run: Run) -> bool:
    """Whether the user's program submits the job, in place of ours."""
    template = run.spec.submitter_pod_template
    return run.mode == Mode.K8S_JOB and bool(template and template["spec"]["containers"][0].get("command"))


def pod_spec(run: Run, cluster: Cluster) -> Json | None:
    """The submitter as a scheduler has to know it."""
    if run.mode != Mode.K8S_JOB:
        return None
    return dig(run.spec.submitter_pod_template, "spec") or {"containers": [{"resources": _RESOURCES}]}


def job(run: Run, running: Running, awaited_nodes: int = 0) -> Json:
    cluster, access, follows = running.cluster, running.access(run.sync), run.mode == Mode.K8S_JOB
    custom = run.spec.submitter_pod_template if follows else None
    if custom:
        template = {"metadata": {}, **deepcopy(custom)}
        template["spec"].setdefault("restartPolicy", "Never")
    else:
        container = helper_jobs.container_like_head(cluster, CONTAINER, _RESOURCES if follows else helper_jobs.SMALL)
        template = helper_jobs.template_beside_head(cluster, container, access)
    container, metadata = template["spec"]["containers"][0], template["metadata"]
    if not has_own_command(run):
        order = {
            "follow": follows,
            "attach": follows and bool(run.status.job_status),
            "expand": _defined(run, container),
            "nodes": awaited_nodes,
        }
        _run_agent(run, container, running.dashboard_address, order)
    _add_environment(run, container, running.dashboard_address)
    access.grant(template["spec"], container)

    marks = run.child_labels | labels.CREATED_BY_OPERATOR
    metadata["labels"] = labels.inheritable(metadata.get("labels", {})) | marks | {labels.HELPER_OF: cluster.name}
    metadata.setdefault("annotations", {})
    if follows and not run.spec.cluster_selector:
        schedulers.of(cluster).mark(cluster, SUBMITTER_GROUP, template)
    limit = run.spec.submitter_config.backoff_limit if run.spec.submitter_config else None
    spec = {"backoffLimit": _BACKOFF_LIMIT if limit is None else limit, "template": helper_jobs.tidy(template)}
    early = {labels.AWAITED_NODES: str(awaited_nodes)} if awaited_nodes else {}
    return kinds.JOB.new(job_name(run), marks | early, spec=spec)


def add_sidecar(run: Run, cluster: Cluster, head_pod_spec: Json) -> None:
    container = helper_jobs.container_like_head(cluster, CONTAINER, _RESOURCES)
    address = f"127.0.0.1:{cluster.dashboard_port}"
    _run_agent(run, container, address, {"follow": True})
    _add_environment(run, container, address)
    auth_options.planned_access(cluster).grant(head_pod_spec, container)
    if run.sync.settings.gate("SidecarSubmitterRestart"):
        container["restartPolicy"] = "OnFailure"
    head_pod_spec["containers"].append(container)
    head_pod_spec["restartPolicy"] = "Never"


def _run_agent(run: Run, container: Json, address: str, order: Json) -> None:
    program = helper_jobs.program("dashboard", "expand", "log_tail", "submit")
    job = submission.of_attempt(run.spec, run.status.attempt)
    order = {**order, "address": address, "id": run.status.job_id, "job": job}
    container["command"] = containers.python(run.sync.settings.shell, program)
    container["args"] = [literal(compact(order))]


def _add_environment(run: Run, container: Json, address: str) -> None:
    values = {"PYTHONUNBUFFERED": "1", "RAY_DASHBOARD_ADDRESS": address, JOB_ID: literal(run.status.job_id)}
    values |= submission.attempt_variables(run.spec, run.status.attempt)
    containers.append(container, "env", *(variable(*item) for item in values.items()))


def _defined(run: Run, container: Json) -> list[str]:
    """The variables that the user's template defines."""
    names = [entry["name"] for entry in container.get("env", [])]
    for source in container.get("envFrom", []):
        for key, kind in (("configMapRef", kinds.CONFIG_MAP), ("secretRef", kinds.SECRET)):
            if name := dig(source, key, "name"):
                names += [source.get("prefix", "") + entry for entry in dig(run.sync.get(kind, name), "data") or {}]
    text = compact(submission.body(run.spec))
    return sorted({name for name in names if name in text})
