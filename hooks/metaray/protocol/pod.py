"""A narrow view of a pod, and the questions that decisions ask of it."""

from datetime import datetime, timedelta

from pydantic import Field

from metaray.api.base import Model
from metaray.api.causes import Cause, Wait
from metaray.kube import labels
from metaray.kube.wording import with_detail
from metaray.protocol.objects import Meta, time_in

_PASSING_STATES = ("", "ContainerCreating", "PodInitializing")
_FIRST_REPORT = timedelta(seconds=2)
"""A kubelet that is busy writes a pod's first status after its containers have started."""
_CAUSES = {
    "ErrImagePull": Cause.IMAGE_PULL_FAILED,
    "ImagePullBackOff": Cause.IMAGE_PULL_FAILED,
    "ErrImageNeverPull": Cause.IMAGE_PULL_FAILED,
    "InvalidImageName": Cause.IMAGE_PULL_FAILED,
    "CreateContainerConfigError": Cause.CONTAINER_CONFIG_ERROR,
    "CrashLoopBackOff": Cause.CRASH_LOOP,
}


class PodCondition(Model):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class StateDetails(Model):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: str | None = None
    finished_at: str | None = None


class ContainerState(Model):
    waiting: StateDetails | None = None
    running: StateDetails | None = None
    terminated: StateDetails | None = None


class ContainerStatus(Model):
    name: str
    ready: bool = False
    restart_count: int = 0
    started: bool | None = None
    state: ContainerState = Field(default_factory=ContainerState)
    last_state: ContainerState = Field(default_factory=ContainerState)

    @property
    def stopped(self) -> StateDetails | None:
        return self.state.waiting or self.state.terminated


class PodStatus(Model):
    phase: str = ""
    reason: str = ""
    message: str = ""
    pod_ip: str = Field("", alias="podIP")
    conditions: list[PodCondition] = Field(default_factory=list)
    container_statuses: list[ContainerStatus] = Field(default_factory=list)
    init_container_statuses: list[ContainerStatus] = Field(default_factory=list)


class Container(Model):
    name: str = ""


class PodSpec(Model):
    restart_policy: str = "Always"
    containers: list[Container] = Field(default_factory=list)


class Pod(Model):
    metadata: Meta
    spec: PodSpec = Field(default_factory=PodSpec)
    status: PodStatus = Field(default_factory=PodStatus)
    container_in_spec: str = Field("", exclude=True)
    """What the group's template calls the Ray container. It is set for a pod that another operator made."""

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def group(self) -> str:
        return self.metadata.labels.get(labels.GROUP, "")

    def condition(self, type: str) -> PodCondition | None:
        return next((condition for condition in self.status.conditions if condition.type == type), None)

    def container(self, name: str) -> ContainerStatus | None:
        return next((container for container in self.status.container_statuses if container.name == name), None)

    @property
    def is_running(self) -> bool:
        return self.status.phase == "Running"

    @property
    def is_ready(self) -> bool:
        ready = self.condition("Ready")
        return self.is_running and (ready is None or ready.status == "True")

    @property
    def is_dead(self) -> bool:
        """Whether Ray has ended in this pod and will not be restarted."""
        if self.status.phase in ("Failed", "Succeeded"):
            return True
        if self.spec.restart_policy != "Never" or not self.is_running or not self.spec.containers:
            return False
        if not any(container.state.terminated for container in self.status.container_statuses):
            return False
        return bool(self.ray and self.ray.state.terminated)

    @property
    def ray(self) -> ContainerStatus | None:
        """The container in which Ray runs."""
        named = self.container(self.metadata.applied_container or self.container_in_spec)
        if named or not self.spec.containers:
            return named
        return self.container(self.spec.containers[0].name)

    @property
    def is_unready_beside_ray(self) -> bool:
        """Whether only a sidecar or a readiness gate keeps the pod from being ready."""
        ready = self.condition("Ready")
        if not ready or ready.reason not in ("ContainersNotReady", "ReadinessGatesNotReady"):
            return False
        return self.is_running and self.is_alive and bool(self.ray and self.ray.ready)

    @property
    def dead_sidecars(self) -> list[str]:
        """The containers beside Ray's that have ended, and that the kubelet will not start again."""
        policy, dead = self.spec.restart_policy, []
        for container in self.status.container_statuses:
            ended = container.state.terminated
            if not ended or container is self.ray:
                continue
            if policy == "Never" or (policy == "OnFailure" and not ended.exit_code):
                dead.append(container.name)
        return dead

    @property
    def failure(self) -> str:
        """Why a dead pod has ended, in the kubelet's words."""
        if self.status.reason or self.status.message:
            words = ": ".join(filter(None, [self.status.reason, self.status.message]))
            return f"Pod {self.name} has failed: {words}"
        if self.stuck:
            return self.stuck.message
        if self.dead_sidecars and not self.is_dead:
            return f"Container {self.dead_sidecars[0]} has ended in pod {self.name}"
        return f"Ray has ended in pod {self.name}"

    @property
    def how_it_ended(self) -> str:
        """Why a dead pod is dropped, in words that pods of one fate share."""
        if self.status.reason:
            return f"Ray has ended in it ({self.status.reason})"
        for container in self.status.container_statuses:
            if ended := container.state.terminated:
                return f"Ray has ended in it ({ended.reason or 'Error'}, exit code {ended.exit_code})"
        return "Ray has ended in it"

    @property
    def is_alive(self) -> bool:
        return not self.metadata.is_terminating and not self.is_dead

    @property
    def is_scheduled(self) -> bool:
        scheduled = self.condition("PodScheduled")
        return self.is_running or bool(scheduled and scheduled.status == "True")

    @property
    def finds_no_node(self) -> bool:
        scheduled = self.condition("PodScheduled")
        return bool(scheduled and scheduled.reason == "Unschedulable")

    @property
    def is_gated(self) -> bool:
        """Whether a queue, such as Kueue's, holds it at a scheduling gate."""
        scheduled = self.condition("PodScheduled")
        return bool(scheduled and scheduled.reason == "SchedulingGated")

    @property
    def stuck(self) -> Wait | None:
        """Why the pod does not come up, if something keeps it from that."""
        scheduled = self.condition("PodScheduled")
        if scheduled and scheduled.status == "False":
            why = scheduled.message or scheduled.reason
            return Wait(Cause.UNSCHEDULABLE, f"Pod {self.name} is not scheduled: {why}")
        for container in (*self.status.init_container_statuses, *self.status.container_statuses):
            waiting, ended = container.state.waiting, container.state.terminated
            which = f"Container {container.name} of pod {self.name}"
            if waiting and waiting.reason not in _PASSING_STATES:
                cause = _CAUSES.get(waiting.reason, Cause.CONTAINER_NOT_STARTED)
                return Wait(cause, with_detail(f"{which} waits in {waiting.reason}", waiting.message))
            if ended and ended.exit_code:
                return Wait(Cause.CONTAINER_FAILED, f"{which} exited with {ended.exit_code} ({ended.reason})")
            if container.restart_count > 1 and self.is_unready_since_a_crash_of(container):
                return Wait(Cause.CRASH_LOOP, f"{which} keeps exiting, and has been started again")
        return None

    @property
    def running_since(self) -> datetime | None:
        """When the last of its containers started, if all of them run."""
        starts = []
        for container in self.status.container_statuses:
            running = container.state.running
            start = time_in(running.started_at) if running else None
            if not start:
                return None
            starts.append(start)
        return max(starts, default=None)

    @property
    def readiness_lost_at(self) -> datetime | None:
        """When it stopped being ready, if its containers have run all along. A new pod is unready before they start."""
        ready, since = self.condition("Ready"), self.running_since
        if not ready or ready.status == "True" or not since:
            return None
        changed = time_in(ready.last_transition_time)
        return changed if changed and changed > since + _FIRST_REPORT else None

    def is_unready_since_a_crash_of(self, container: ContainerStatus) -> bool:
        """Between two crashes a container runs, and looks as if it were starting."""
        ready, running = self.condition("Ready"), container.state.running
        if not ready or ready.status == "True" or not running or not container.last_state.terminated:
            return False
        return (ready.last_transition_time or "") <= (running.started_at or "")
