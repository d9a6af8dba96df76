"""`Initializing` and `Waiting`: from a cluster that is asked for to a job that is being submitted."""

from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import PROVISIONED
from metaray.api.rayjob import Mode, State
from metaray.kinds.raycluster import dashboard
from metaray.kinds.rayjob import attempt_spec, attempts, job_id
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submitter import early_start, manifest, submitter_status
from metaray.kube import kinds
from metaray.kube.containers import env_entry
from metaray.kube.json import dig
from metaray.protocol.objects import mappings
from metaray.reconcile import sync_errors

_SELECTED_CLUSTER_SECONDS = 1
_EARLY_JOB_SECONDS = 2


def follow_edit(rayjob: RayJob) -> None:
    """Until an attempt has a cluster, the user may still say where it runs, as to correct a name."""
    status, written = rayjob.status, rayjob.validated.valid_spec
    if not written or not attempt_spec.has_other_fixed_fields(written, rayjob.spec):
        return
    if attempts.current(status).cluster_ready_time or rayjob.sync.children.of(kinds.JOB) or rayjob.live_cluster:
        return
    start_time = status.start_time
    rayjob.begin(status.attempt)
    status.start_time = start_time


def catch_up(rayjob: RayJob) -> None:
    """Enters `Running` if the job is on its way to Ray already."""
    if rayjob.mode == Mode.INTERACTIVE and rayjob.spec.job_id:
        rayjob.status.job_id = rayjob.spec.job_id
    if _has_begun(rayjob):
        _enter(rayjob, State.RUNNING)


def advance(rayjob: RayJob) -> None:
    if rayjob.state == State.WAITING:
        pass
    elif not _cluster_is_ready(rayjob):
        _start_submitter_early(rayjob)
    elif job_id.is_taken(rayjob):
        job_id.fail_as_taken(rayjob)
    elif rayjob.mode == Mode.K8S_JOB:
        want_submitter(rayjob)
    else:
        _enter(rayjob, State.RUNNING if rayjob.status.job_id else State.WAITING)
    if rayjob.state == State.WAITING:
        rayjob.waiting = Wait(
            Cause.AWAITING_SUBMISSION, "Submit the job to Ray, and put its submission id in spec.jobId"
        )


def want_submitter(rayjob: RayJob) -> None:
    """Asks for the submitter Job, unless an object of its name is in the way."""
    name = manifest.job_name(rayjob)
    if submitter_status.observed_job(rayjob) or not rayjob.cluster or not rayjob.has_valid_spec:
        return
    rayjob.waiting = Wait(Cause.SUBMITTING, f"Waiting for Job {name} to submit the job")
    if rayjob.sync.children.has(kinds.JOB, name):  # an earlier attempt's, which is being dropped
        return
    if rayjob.state == State.RUNNING and (live := rayjob.sync.get_object(kinds.JOB, name)):
        if not rayjob.sync.claims(live.metadata):
            rayjob.waiting = sync_errors.unclaimed(rayjob.sync, "Job", live.metadata)
        return
    rayjob.status.dashboard_url = rayjob.cluster.dashboard_address
    rayjob.draft.want(manifest.job(rayjob, rayjob.cluster), f"it submits job {rayjob.status.job_id}")


def _start_submitter_early(rayjob: RayJob) -> None:
    nodes = early_start.nodes_to_await(rayjob)
    if nodes and rayjob.cluster and not rayjob.sync.children.has(kinds.JOB, manifest.job_name(rayjob)):
        rayjob.draft.want(
            manifest.job(rayjob, rayjob.cluster, nodes), f"it submits job {rayjob.status.job_id} once Ray is up"
        )


def _enter(rayjob: RayJob, state: State) -> None:
    rayjob.status.dashboard_url = rayjob.cluster.dashboard_address if rayjob.cluster else rayjob.status.dashboard_url
    rayjob.waiting = None
    rayjob.enter(state)


def _has_begun(rayjob: RayJob) -> bool:
    """Whether the job is on its way to Ray. Where we do not submit it, that can be before the cluster is ready."""
    if rayjob.mode == Mode.K8S_JOB and (job := submitter_status.observed_job(rayjob)):
        containers = mappings(dig(job.spec, "template", "spec", "containers"))
        env = [entry for container in containers for entry in mappings(container.get("env"))]
        submits = (env_entry({"env": env}, manifest.JOB_ID) or {}).get("value")
        rayjob.status.job_id = str(submits or rayjob.status.job_id).replace("$$", "$")
        is_ready = not rayjob.cluster or rayjob.cluster.is_ready
        return (
            is_ready
            or not early_start.has_started(rayjob)
            or bool(submitter_status.of(rayjob))
            or _ray_has_the_job(rayjob)
        )
    if rayjob.state == State.WAITING:
        return bool(rayjob.spec.job_id)
    if rayjob.mode in (Mode.K8S_JOB, Mode.HTTP) or not rayjob.status.job_id or not rayjob.cluster:
        return False
    if rayjob.mode == Mode.SIDECAR and (submitter_status.of(rayjob) or _head_is_lost(rayjob)):
        return True
    return _ray_has_the_job(rayjob)


def _ray_has_the_job(rayjob: RayJob) -> bool:
    """Asks only while the cluster is not ready, since afterwards the job counts as running anyway."""
    if not rayjob.cluster or not rayjob.cluster.head_is_ready or rayjob.cluster.is_ready:
        return False
    rayjob.draft.poll_after(_EARLY_JOB_SECONDS)
    return dashboard.job(rayjob.sync, rayjob.cluster.name, rayjob.status.job_id).code == 200


def _head_is_lost(rayjob: RayJob) -> bool:
    status = rayjob.cluster.status if rayjob.cluster else None
    return bool(status and status.is_condition_true(PROVISIONED) and not status.head.pod_name)


def _cluster_is_ready(rayjob: RayJob) -> bool:
    name, cluster = rayjob.status.ray_cluster_name, rayjob.cluster
    if rayjob.source.is_shared and not (cluster and cluster.is_ready):  # no event tells us of its changes
        waited = rayjob.sync.seconds_since(rayjob.status.start_time or rayjob.sync.now)
        rayjob.draft.poll_after(min(max(waited / 30, _SELECTED_CLUSTER_SECONDS), 10))
    if not cluster:
        rayjob.waiting = rayjob.waiting or rayjob.source.absence(name)
    elif not cluster.is_ready:
        rayjob.waiting = cluster.not_ready
    elif not cluster.dashboard_address:
        message = f"The head Service of RayCluster {name} has no port named dashboard. Declare it on the head"
        rayjob.waiting = Wait(Cause.PORT_MISSING, message)
    else:
        return True
    return False
