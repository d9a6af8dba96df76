"""A container that has crashed below an object, if that concerns the object."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlencode

from metaray.clients.kubernetes import Kubernetes, path_of
from metaray.kube import kinds
from metaray.kube.json import dig
from metaray.protocol.objects import Object, time_in
from metaray.protocol.pod import ContainerStatus, Pod, StateDetails
from metaray.view import text
from metaray.view.owner_tree import Resource

_LINES, _BYTES = 20, 2**16
_GONE = "unable to retrieve container logs"


@dataclass(frozen=True)
class Crash:
    pod: Pod
    container: str
    is_running_again: bool
    """Then the crash is in its previous log. Until then the kubelet gives that log by default."""

    @property
    def title(self) -> str:
        return f"The last lines of container {self.container} in pod {self.pod.name}"


def first_in(root: Resource) -> Crash | None:
    """Of a job that has ended, only a crash that can have made it fail."""
    end = time_in(dig(root.json, "status", "endTime"))
    if dig(root.json, "status", "jobDeploymentStatus") == "Complete":
        return None
    for pod in pods_at_work(root):
        for container in (*pod.status.init_container_statuses, *pod.status.container_statuses):
            crash = _crash_of(pod, container)
            crashed_at = time_in(crash.finished_at) if crash else None
            if crash and (not end or (crashed_at and crashed_at <= end)):
                return Crash(pod, container.name, is_running_again=bool(container.state.running))
    return None


def pods_at_work(resource: Resource) -> Iterator[Pod]:
    """Without those that are going, and those of runs that have ended and of Jobs that have succeeded."""
    for child in resource.children:
        if child.meta.is_terminating or _is_over(child):
            continue
        if child.kind is kinds.POD:
            yield Pod.model_validate(child.json)
        yield from pods_at_work(child)


async def last_lines(reader: Kubernetes, crash: Crash) -> str:
    previous = str(crash.is_running_again).lower()
    options = urlencode({"container": crash.container, "tailLines": _LINES, "previous": previous, "limitBytes": _BYTES})
    log = await reader.text(f"{path_of(kinds.POD, crash.pod.metadata.namespace, crash.pod.name)}/log?{options}")
    if log.startswith(_GONE):
        return "(They are gone)"
    if len(log.encode()) >= _BYTES:
        whole_lines = log.rpartition("\n")[0] or text.shortened(log, len(log) - 1)
        log = f"{whole_lines}\n(The rest is too long to show)"
    return text.plain(log) or "(It printed nothing)"


def _is_over(resource: Resource) -> bool:
    if resource.kind is kinds.JOB:
        return bool(Object.model_validate(resource.json).true_condition("Complete"))
    return resource.kind is kinds.RAY_JOB and bool(dig(resource.json, "status", "endTime"))


def _crash_of(pod: Pod, container: ContainerStatus) -> StateDetails | None:
    """The end of its last run, if that keeps the pod from being ready."""
    if pod.is_ready:
        return None
    if ended := container.state.terminated:
        return ended if ended.exit_code else None
    if container.state.waiting or pod.is_unready_since_a_crash_of(container):
        return container.last_state.terminated
    return None
