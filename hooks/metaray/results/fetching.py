"""Downloads the results of a finished job, and then lets its cluster go."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from metaray.api.download import AWAITING_DOWNLOAD, Download, Report, Stage, complaint_about
from metaray.api.rayjob import RayJobSpec, RayJobStatus
from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.kube import kinds, labels
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod
from metaray.reconcile.sync import read_spec
from metaray.results import heartbeat, process, receiving
from metaray.results.errors import BrokenTransfer, NotThere, ResultError
from metaray.results.process import Container, Stream
from metaray.results.receiving import Arrived, Progress

_STOP_POLLS, _POLL_SECONDS = 90, 1


@dataclass
class Fetched:
    arrived: list[Arrived] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """A sentence on each thing that has not arrived. With any, the download has failed."""
    may_be_retried: bool = False
    """Whether the results were left on the cluster for another try."""
    notes: list[str] = field(default_factory=list)


def download_of(job: Object) -> Download | None:
    spec = read_spec(RayJobSpec, job.spec, job.metadata.annotations).model
    return spec.download if spec else None


def fetch(kubectl: Kubectl, job: Object, folder: Path, progress: Progress = lambda path, done, size: None) -> Fetched:
    """Puts each path of `spec.download` under `folder`. `kubectl` must be for the job's namespace."""
    download = download_of(job)
    if not download:
        return Fetched()
    job = _once_stopped(kubectl, job)
    earlier = Report.of(job.metadata.uid, job.metadata.annotations)
    verdict = RayJobStatus.from_stored(job.status).condition(AWAITING_DOWNLOAD)
    if earlier.stage == Stage.DOWNLOADED or (verdict and verdict.reason == Stage.DOWNLOADED):
        return Fetched(notes=["The results have been downloaded before, so nothing is downloaded now"])
    if earlier.stage == Stage.INCOMPLETE:
        return Fetched(problems=[f"An earlier download took what there was. {earlier.message}"])
    return _Fetch(kubectl, job, download).run(folder, progress)


def _once_stopped(kubectl: Kubectl, job: Object) -> Object:
    """The job as it is now. A driver that is being stopped may still be writing its last checkpoint."""
    for _ in range(_STOP_POLLS):
        found = kubectl.get(kinds.RAY_JOB, job.name)
        live = Object.model_validate(found) if found else None
        if not live or live.metadata.uid != job.metadata.uid:
            raise ResultError(f"rayjob/{job.name} is gone, so its results cannot be downloaded")
        status = RayJobStatus.from_stored(live.status)
        if not status.is_finished:
            raise ResultError(f"rayjob/{job.name} has not finished, so it has no results yet")
        if not status.is_stopping:
            return live
        time.sleep(_POLL_SECONDS)
    raise ResultError(f"The driver of rayjob/{job.name} has not stopped yet, so its results cannot be downloaded")


class _Fetch:
    def __init__(self, kubectl: Kubectl, job: Object, download: Download) -> None:
        self._kubectl, self._meta, self._paths = kubectl, job.metadata, download.paths
        self._status = RayJobStatus.from_stored(job.status)
        self._heartbeat = heartbeat.Heartbeat(kubectl, job.metadata, heartbeat.period(download.wait_seconds))
        self._fetched = Fetched()

    def run(self, folder: Path, progress: Progress) -> Fetched:
        try:
            with self._heartbeat.beating():
                container = self._fetch_all(folder, progress)
        except BaseException:
            with suppress(KubectlError):
                heartbeat.report(self._kubectl, self._meta, Stage.AWAITED)
            raise
        is_reported = self._report_the_end()
        if container and is_reported and not self._fetched.may_be_retried and self._shares_a_cluster():
            self._discard(container)
        return self._fetched

    def _fetch_all(self, folder: Path, progress: Progress) -> Container | None:
        try:
            container = self._find_the_driver()
        except (ResultError, KubectlError) as error:
            self._note_problem("Nothing was downloaded. ", error)
            return None
        for path in self._paths:
            try:
                self._fetch_one(container, folder, path, progress)
            except ResultError as error:
                self._note_problem(f"{path} was not downloaded: ", error)
        return container

    def _fetch_one(self, container: Container, folder: Path, path: str, progress: Progress) -> None:
        if complaint := complaint_about(path):  # whoever may edit the RayJob has chosen it
            raise NotThere(f"it {complaint}")
        try:
            with self._agent(container, action="send", path=path) as stream:
                arrived = receiving.receive(stream, folder, path, progress)
        except BrokenTransfer as error:
            if self._is_lost(container):
                raise NotThere(f"pod {container.pod}, on which the driver ran, was lost") from error
            raise
        self._fetched.arrived.append(arrived)
        self._fetched.problems += arrived.failed
        self._fetched.may_be_retried |= bool(arrived.failed)

    def _note_problem(self, opening: str, error: Exception) -> None:
        self._fetched.problems.append(f"{opening}{error}")
        self._fetched.may_be_retried |= not isinstance(error, NotThere)

    def _find_the_driver(self) -> Container:
        """It ran on the head, unless it asked for resources or Ray was set up otherwise."""
        unanswered = ""
        for container in self._containers():
            try:
                with self._agent(container, action="find") as stream:
                    if stream.message()["type"] != "absent":
                        return container
            except BrokenTransfer as error:
                if not unanswered and not self._is_lost(container):
                    unanswered = f"Pod {container.pod} could not be asked, since {error}"
        if unanswered:
            raise ResultError(". ".join(filter(None, [self._verdict(), unanswered])))
        raise NotThere(self._why_it_is_nowhere())

    def _containers(self) -> list[Container]:
        """A pod that is being deleted still answers for a while."""
        pods = sorted(self._pods(), key=lambda pod: pod.metadata.labels.get(labels.NODE_TYPE) != "head")
        return [Container(pod.name, pod.ray.name) for pod in pods if pod.ray and pod.is_running and not pod.is_dead]

    def _is_lost(self, container: Container) -> bool:
        """Whether its pod is known to be gone or going."""
        try:
            return not any(pod.name == container.pod and pod.is_alive for pod in self._pods())
        except KubectlError:
            return False

    def _pods(self) -> list[Pod]:
        cluster = self._status.ray_cluster_name
        if not cluster:
            return []
        selector = f"--selector={labels.CLUSTER}={cluster},{labels.IS_RAY_NODE}=yes"
        listed = json.loads(self._kubectl.run("get", "pods", selector, "--output=json"))
        return [Pod.model_validate(pod) for pod in listed["items"]]

    def _verdict(self) -> str:
        """Why the operator no longer waits, if it does not."""
        condition = self._status.condition(AWAITING_DOWNLOAD)
        return condition.message if condition and condition.status == "False" else ""

    def _why_it_is_nowhere(self) -> str:
        if self._verdict():
            return self._verdict()
        cluster, last = self._status.ray_cluster_name, self._status.attempts[-1:]
        if not cluster:
            return "The job never had a cluster"
        nowhere = f"No pod of RayCluster {cluster} has the driver's working directory"
        if last and last[0].cause and last[0].exit_code is None:
            return f"{nowhere}. The driver never started, or its pod was lost ({last[0].cause}: {last[0].message})"
        return f"{nowhere}. The pod on which the driver ran was lost"

    def _report_the_end(self) -> bool:
        fetched = self._fetched
        is_explained = self._verdict() and not fetched.arrived
        if fetched.may_be_retried or is_explained:
            stage = Stage.AWAITED
        elif fetched.problems:
            stage = Stage.INCOMPLETE
        else:
            stage = Stage.DOWNLOADED
        try:
            heartbeat.report(self._kubectl, self._meta, stage, ". ".join(fetched.problems))
        except KubectlError as error:
            fetched.notes.append(
                f"The job could not be told of the download, so it waits until its time is up: {error}"
            )
            return False
        return True

    def _shares_a_cluster(self) -> bool:
        return RayJobSpec.from_stored(self._status.attempt_spec).shares_a_cluster

    def _discard(self, container: Container) -> None:
        """Each job's results would otherwise stay on a cluster that outlives them all."""
        try:
            with self._agent(container, action="discard") as stream:
                stream.message()
        except BrokenTransfer as error:
            self._fetched.notes.append(f"The results still take up room in pod {container.pod}, since {error}")

    @contextmanager
    def _agent(self, container: Container, **order: str) -> Iterator[Stream]:
        attempt = {"id": self._status.job_id, "key": f"{self._meta.uid}/{self._status.attempt}"}
        with process.agent_in(self._kubectl, container, attempt | order) as stream:
            self._heartbeat.watch(stream)
            yield stream
