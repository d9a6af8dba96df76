"""`Initializing` and `Waiting`: from a cluster that is asked for to a job that is being submitted."""

from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import State
from metaray.kinds.rayjob.attempt import attempt_spec, job_id, records
from metaray.kinds.rayjob.rayjob import STARTING, RayJob
from metaray.kinds.rayjob.submission import inputs
from metaray.kube import kinds
from metaray.reconcile import kueue

_EARLY_JOB_SECONDS = 2


def follow_edit(rayjob: RayJob) -> None:
    """Until an attempt has a cluster, the user may still say where it runs, as to correct a name."""
    status, written = rayjob.status, rayjob.validated.valid_spec
    if not written or not attempt_spec.has_other_fixed_fields(written, rayjob.spec):
        return
    has_had_a_cluster = records.ensure_current(status).cluster_ready_time
    if has_had_a_cluster or rayjob.sync.children.of(kinds.JOB) or rayjob.live_cluster:
        return
    start_time = status.start_time
    rayjob.begin(status.attempt)
    status.start_time = start_time


def catch_up(rayjob: RayJob) -> None:
    """Enters `Running` if the job is on its way to Ray already."""
    submitter, cluster = rayjob.submitter, rayjob.cluster
    rayjob.status.job_id = submitter.job_id()
    if submitter.has_begun():
        rayjob.hand_to_ray()
        return
    # Once the cluster is ready, the job counts as running anyway.
    if submitter.may_send_early() and cluster and cluster.head_is_ready and not cluster.is_ready:
        rayjob.draft.poll_after(_EARLY_JOB_SECONDS)
        if rayjob.ray.job(rayjob.status.job_id).code == 200:
            rayjob.hand_to_ray()


def advance(rayjob: RayJob) -> None:
    rayjob.source.acquire()
    if rayjob.state not in STARTING or not rayjob.source.is_settled():
        return
    if missing := inputs.first_missing(rayjob):
        inputs.wait_for(rayjob, missing)
        return
    rayjob.status.clear_condition(inputs.FOUND)
    if rayjob.state == State.INITIALIZING:
        _submit_once_ready(rayjob)
    if rayjob.state == State.WAITING:
        message = "Submit the job to Ray, and put its submission id in spec.jobId"
        rayjob.waiting = Wait(Cause.AWAITING_SUBMISSION, message)


def _submit_once_ready(rayjob: RayJob) -> None:
    if obstacle := _why_the_cluster_is_unusable(rayjob):
        rayjob.waiting = obstacle
        rayjob.submitter.prepare()
    elif job_id.is_taken(rayjob):
        job_id.fail_as_taken(rayjob)
    else:
        rayjob.submitter.start()


def _why_the_cluster_is_unusable(rayjob: RayJob) -> Wait | None:
    cluster = rayjob.cluster
    if not cluster:
        return rayjob.waiting or rayjob.source.absence()
    if cluster.cluster.spec.suspend and not rayjob.source.makes_cluster:  # it counts as ready until its pods have gone
        if admission := kueue.admission(rayjob.sync, "RayCluster", cluster.cluster.meta):
            return admission
        if cluster.is_ready:
            return Wait(Cause.SUSPENDED, f"RayCluster {cluster.name} is being suspended")
    if not cluster.is_ready:
        return cluster.not_ready
    if not cluster.dashboard_address:
        message = f"The head Service of RayCluster {cluster.name} has no port named dashboard. Declare it on the head"
        return Wait(Cause.PORT_MISSING, message)
    return None
