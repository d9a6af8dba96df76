"""`Initializing` and `Waiting`: from a cluster that is asked for to a job that is being submitted."""

from metaray.api.raycluster import PROVISIONED
from metaray.api.rayjob import Mode, State
from metaray.cluster import dashboard
from metaray.decision import refusals
from metaray.job import head_start, submitter, submitter_end
from metaray.job.run import Run
from metaray.kube import kinds
from metaray.kube.containers import env_entry
from metaray.kube.json import dig
from metaray.protocol.objects import mappings

_SELECTED_CLUSTER_SECONDS = 1
_EARLY_JOB_SECONDS = 2


def catch_up(run: Run) -> None:
    """Enters `Running` if the job is on its way to Ray already."""
    if run.mode == Mode.INTERACTIVE and run.spec.job_id:
        run.status.job_id = run.spec.job_id
    if _has_begun(run):
        _enter(run, State.RUNNING)


def advance(run: Run) -> None:
    if run.state == State.WAITING:
        pass
    elif not _cluster_is_ready(run):
        _give_head_start(run)
    elif run.mode == Mode.K8S_JOB:
        want_submitter(run)
    else:
        _enter(run, State.RUNNING if run.status.job_id else State.WAITING)
    if run.state == State.WAITING:
        run.waiting = "Submit the job to Ray, and put its submission id in spec.jobId"


def want_submitter(run: Run) -> None:
    """Asks for the submitter Job, unless an object of its name is in the way."""
    name = submitter.job_name(run)
    if submitter_end.observed_job(run) or not run.cluster:
        return
    run.waiting = f"Waiting for Job {name} to submit the job"
    if run.sync.children.has(kinds.JOB, name):  # an earlier attempt's, which is being dropped
        return
    if run.state == State.RUNNING and (live := run.sync.get_object(kinds.JOB, name)):
        if not run.sync.claims(live.metadata):
            run.waiting = refusals.unclaimed(run.sync, "Job", live.metadata)
        return
    run.status.dashboard_url = run.cluster.dashboard_address
    run.draft.want(submitter.job(run, run.cluster), f"it submits job {run.status.job_id}")


def _give_head_start(run: Run) -> None:
    nodes = head_start.nodes_to_await(run)
    if nodes and run.cluster and not run.sync.children.has(kinds.JOB, submitter.job_name(run)):
        run.draft.want(submitter.job(run, run.cluster, nodes), f"it submits job {run.status.job_id} once Ray is up")


def _enter(run: Run, state: State) -> None:
    run.status.dashboard_url = run.cluster.dashboard_address if run.cluster else run.status.dashboard_url
    run.waiting = ""
    run.enter(state)


def _has_begun(run: Run) -> bool:
    """Whether the job is on its way to Ray. Where we do not submit it, that can be before the cluster is ready."""
    if run.mode == Mode.K8S_JOB and (job := submitter_end.observed_job(run)):
        container = next(iter(mappings(dig(job.spec, "template", "spec", "containers"))), {})
        submits = (env_entry({"env": mappings(container.get("env"))}, submitter.JOB_ID) or {}).get("value")
        run.status.job_id = str(submits or run.status.job_id).replace("$$", "$")
        is_ready = not run.cluster or run.cluster.is_ready
        return is_ready or not head_start.is_taken(run) or bool(submitter_end.of(run)) or _ray_has_the_job(run)
    if run.state == State.WAITING:
        return bool(run.spec.job_id)
    if run.mode in (Mode.K8S_JOB, Mode.HTTP) or not run.status.job_id or not run.cluster:
        return False
    if run.mode == Mode.SIDECAR and (submitter_end.of(run) or _head_is_lost(run)):
        return True
    return _ray_has_the_job(run)


def _ray_has_the_job(run: Run) -> bool:
    """Asks only while the cluster is not ready, since afterwards the job counts as running anyway."""
    if not run.cluster or not run.cluster.head_is_ready or run.cluster.is_ready:
        return False
    run.draft.wake_in(_EARLY_JOB_SECONDS)
    return dashboard.ask(run.sync, run.cluster.name, "api", "jobs", run.status.job_id).code == 200


def _head_is_lost(run: Run) -> bool:
    status = run.cluster.status if run.cluster else None
    return bool(status and status.holds(PROVISIONED) and not status.head.pod_name)


def _cluster_is_ready(run: Run) -> bool:
    name, cluster = run.status.ray_cluster_name, run.cluster
    if run.spec.cluster_selector and not (cluster and cluster.is_ready):  # no event tells us of its changes
        waited = run.sync.seconds_since(run.status.start_time or run.sync.now)
        run.draft.wake_in(min(max(waited / 30, _SELECTED_CLUSTER_SECONDS), 10))
    if not cluster:
        absence = "does not exist" if run.spec.cluster_selector else "is being created"
        run.waiting = run.waiting or f"RayCluster {name} {absence}"
    elif not cluster.is_ready:
        run.waiting = f"RayCluster {name} is not ready. {cluster.status.reason}".strip()
    elif not cluster.dashboard_address:
        run.waiting = f"The head Service of RayCluster {name} has no port named dashboard. Declare it on the head"
    else:
        return True
    return False
