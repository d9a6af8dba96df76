"""Where an attempt's output can be: in a submitter's pod, in Ray, in the saved copy, and in the attempt's record."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from metaray.api.attempts import Attempt, FailureCause
from metaray.api.rayjob import Mode, RayJobStatus
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import Kubernetes
from metaray.kinds.raycluster.dashboard import Dashboard, time_of
from metaray.kinds.rayjob.attempt import records
from metaray.kinds.rayjob.output import from_ray, revision
from metaray.kinds.rayjob.output.excerpt import Excerpt
from metaray.kinds.rayjob.submitters.container import NAME as CONTAINER
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.protocol.objects import Object, mappings
from metaray.protocol.pod import Pod
from metaray.reconcile.facts import Get, List
from metaray.view.output import one_look, ray_notes
from metaray.view.output.submitter_pod import SubmitterPod


class Sources:
    """For one look at one attempt. Each gives None if it has nothing, or if it cannot be read, which is noted."""

    def __init__(self, reader: Kubernetes, job: Object, number: int, most_lines: int | None) -> None:
        self._reader, self._job, self._number, self.most_lines = reader, job, number, most_lines
        status = RayJobStatus.from_stored(job.status)
        if status.attempt == number:
            records.ensure_current(status)
        self.record = next((a for a in status.attempts if a.number == number), Attempt(number=number))
        self.has_reached_ray = bool(self.record.submission_time or (status.attempt == number and status.job_status))
        self._mode = status.attempt_spec.get("submissionMode") or job.spec.get("submissionMode", Mode.K8S_JOB)
        self._own_container = next(iter(mappings(dig(job.spec, "submitterPodTemplate", "spec", "containers"))), {})
        self.obstacles: list[Unreadable] = []

    @property
    def has_own_command(self) -> bool:
        """Whether the user's program submits. Its log has other lines than Ray's."""
        return self._mode == Mode.K8S_JOB and bool(self._own_container.get("command"))

    @contextmanager
    def noting_obstacles(self, what: str) -> Iterator[None]:
        """Without the API server, or with credentials that it refuses, no source can be read."""
        try:
            yield
        except Unreadable as error:
            if error.code in (0, 401):
                raise
            if error.code != 404:
                self.obstacles.append(Unreadable(f"{what} cannot be read ({error.reason})", error.code))

    async def submitter(self) -> SubmitterPod | None:
        """The latest pod in which the submitter has started."""
        head = f"{labels.CLUSTER}={self.record.ray_cluster_name},{labels.NODE_TYPE}=head"
        selector = {Mode.K8S_JOB: f"job-name={self._job.name}", Mode.SIDECAR: head}.get(self._mode)
        found: list[Json] = []
        with self.noting_obstacles("The submitter's pod"):
            found = await self._reader.list(List(kinds.POD, self._job.metadata.namespace, selector)) if selector else []
        container = str(self._own_container.get("name", CONTAINER))
        pods = [pod for pod in map(Pod.model_validate, found) if self._has_started_for_us(pod, container)]
        pods.sort(key=lambda pod: (pod.metadata.creation_timestamp or datetime.now(UTC), pod.name))
        return SubmitterPod(self._reader, pods[-1], container) if pods else None

    async def ray(self) -> Excerpt | None:
        if self.has_reached_ray and self.record.job_id:
            ray = Dashboard(one_look.OneLook(self._reader, self._job.metadata), self.record.ray_cluster_name)
            with self.noting_obstacles("Ray"):
                return await asyncio.to_thread(self._read_ray, ray)
        return None

    async def saved(self) -> Excerpt | None:
        if name := self.record.output_name:
            with self.noting_obstacles("The saved output"):
                found = await self._reader.get(Get(kinds.CONTROLLER_REVISION, self._job.metadata.namespace, name))
                return revision.output_in(found) if found else None
        return None

    def log_tail(self) -> Excerpt | None:
        record = self.record
        if not record.log_tail or record.cause == FailureCause.RUNTIME_ENV_FAILED:  # that is Ray's error
            return None
        lines = record.log_tail.split("\n")
        is_all = ray_notes.is_note(lines[0]) and records.LEFT_OUT not in lines
        return Excerpt(lines, 0 if is_all else None, reaches_the_end=record.exit_code is not None)

    def _has_started_for_us(self, pod: Pod, name: str) -> bool:
        """A pod that is older than the job belongs to an earlier one of its name."""
        container, born, ours = (
            pod.container(name),
            pod.metadata.creation_timestamp,
            self._job.metadata.creation_timestamp,
        )
        if pod.metadata.number(labels.ATTEMPT) not in (None, self._number) or (born and ours and born < ours):
            return False
        return bool(container and (container.state.running or container.state.terminated))

    def _read_ray(self, ray: Dashboard) -> Excerpt | None:
        job_id = self.record.job_id
        reply = ray.job(job_id)
        is_anothers = self.record.submission_time not in (None, time_of(reply.body.get("start_time")))
        if reply.code != 200 or is_anothers:
            return None
        return from_ray.read(ray, reply.body, job_id, self.most_lines)
