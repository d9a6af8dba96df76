"""`download`: a finished job keeps its cluster until its results have been fetched, or nobody has come for them."""

from metaray.api.causes import Cause, Wait
from metaray.api.download import AWAITING_DOWNLOAD, HEARTBEAT_SECONDS, Download, Report, Stage
from metaray.api.rayjob import RayJobSpec, RayJobStatus
from metaray.kinds.rayjob.rayjob import RayJob, has_lost_its_head
from metaray.kinds.rayjob.states import lost
from metaray.kube.json import digest
from metaray.kube.wording import first_few

_NOT_DOWNLOADED = "ResultsNotDownloaded"
_POLL_SECONDS = 5
_SILENT_SECONDS = 3 * HEARTBEAT_SECONDS
"""After this, a transfer that has not reported is no longer said to be under way."""


def is_pending(spec: RayJobSpec | None, status: RayJobStatus) -> bool:
    """For a finished job. The status that ends a job does not have the condition yet."""
    if status.condition(AWAITING_DOWNLOAD):
        return status.is_condition_true(AWAITING_DOWNLOAD)
    return bool(spec and spec.download)


def hold(rayjob: RayJob) -> bool:
    """Returns whether the cluster has to stay. It goes only once the stored status says why it may."""
    spec = rayjob.validated.spec  # an edit that is invalid elsewhere must not cost the results
    if not is_pending(spec, rayjob.stored):
        return False
    if spec and spec.download:
        _follow(rayjob, spec.download)
    else:
        rayjob.status.clear_condition(AWAITING_DOWNLOAD)
    if not rayjob.status.is_condition_true(AWAITING_DOWNLOAD):
        rayjob.draft.requeue_after(0)
    return True


def _follow(rayjob: RayJob, download: Download) -> None:
    meta, status, paths = rayjob.sync.meta, rayjob.status, first_few(download.paths)
    report = Report.of(meta.uid, meta.annotations)
    if report.stage == Stage.DOWNLOADED:
        _end(rayjob, Stage.DOWNLOADED, f"The results have been downloaded: {paths}")
    elif not status.ray_cluster_name or not (status.job_status or status.is_stopping):
        _end(rayjob, Stage.NOT_STARTED, "The job ended before it was seen in Ray")
    elif report.stage == Stage.INCOMPLETE:
        _end_with_a_warning(rayjob, Stage.INCOMPLETE, f"Not all results could be downloaded. {report.message}")
    elif loss := _loss(rayjob):
        _end_with_a_warning(rayjob, Stage.LOST, f"{loss}, and with it the results that were not downloaded: {paths}")
    else:
        _wait(rayjob, download, report)


def _wait(rayjob: RayJob, download: Download, report: Report) -> None:
    """Each report starts a new timer, so the command's clock plays no part."""
    paths, cluster, seconds = first_few(download.paths), rayjob.status.ray_cluster_name, download.wait_seconds
    timer = rayjob.draft.run_timer(f"Download-{digest(report.as_json())[:8]}", seconds)
    if timer.has_run_out:
        _end_with_a_warning(
            rayjob, Stage.TIMED_OUT, f"The job stopped waiting for the download of {paths} after {seconds} s"
        )
        return
    if report.stage == Stage.UNDER_WAY and seconds - timer.remaining_seconds < _SILENT_SECONDS:
        stage, wait = Stage.UNDER_WAY, Wait(Cause.DOWNLOADING, f"Downloading {paths} from RayCluster {cluster}")
    else:
        message = f"RayCluster {cluster} keeps {paths} for a download, for up to {seconds} s"
        stage, wait = Stage.AWAITED, Wait(Cause.AWAITING_DOWNLOAD, message)
    rayjob.status.set_condition(AWAITING_DOWNLOAD, True, stage.value, wait.message, rayjob.sync.now)
    rayjob.waiting = rayjob.waiting or wait
    if not rayjob.source.is_child:  # no event tells us that its head is lost
        rayjob.draft.poll_after(_POLL_SECONDS)


def _loss(rayjob: RayJob) -> str:
    """A driver on a worker can outlive a fault-tolerant head. Only the command finds out where it ran."""
    cluster, name = rayjob.cluster or rayjob.live_cluster, rayjob.status.ray_cluster_name
    if not cluster or cluster.cluster.meta.is_terminating:
        return f"RayCluster {name} is gone"
    if not lost.is_fault_tolerant(rayjob) and (has_lost_its_head(cluster) or lost.head_has_ended(rayjob)):
        return f"The head of RayCluster {name} was lost"
    return ""


def _end(rayjob: RayJob, stage: Stage, message: str) -> None:
    rayjob.status.set_condition(AWAITING_DOWNLOAD, False, stage.value, message, rayjob.sync.now)


def _end_with_a_warning(rayjob: RayJob, stage: Stage, message: str) -> None:
    _end(rayjob, stage, message)
    rayjob.draft.event(_NOT_DOWNLOADED, message, is_warning=True)
