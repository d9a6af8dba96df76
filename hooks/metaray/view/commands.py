"""The commands with which a reader can act on an object. Only those are offered that would work as things are."""

from collections.abc import Iterator
from dataclasses import dataclass

from metaray.api.causes import Cause
from metaray.api.rayclusterpool import MAX_SPARE
from metaray.api.rayjob import RayJobSpec, RayJobStatus, State
from metaray.api.rayservice import RayServiceStatus
from metaray.clients.context import Context
from metaray.kinds.rayjob.validation import suspension_problems
from metaray.kube import kinds, labels
from metaray.kube.json import Json, compact, dig
from metaray.protocol.objects import Object
from metaray.protocol.pod import Pod
from metaray.reconcile.sync import read_spec
from metaray.view import crashes, state, versions
from metaray.view.advice import Step
from metaray.view.capacity import PoolSize
from metaray.view.crashes import Crash
from metaray.view.owner_tree import Resource

SMALL_JOB = ("--no-working-dir", "--", "ray", "status")
"""The end of a `metaray run` that works in any folder, and sends none of it."""


@dataclass(frozen=True)
class Command:
    purpose: str
    line: str


class Commands:
    def __init__(self, root: Resource, context: Context) -> None:
        self._root, self._context = root, context

    def towards(self, step: Step | None, crash: Crash | None) -> list[Command]:
        """Those that go with the advice."""
        found = [self._migrate()] if step is Step.MIGRATE or self._has_unclaimed_children() else []
        if crash:
            found.append(self._log("Read the whole log", crash.pod, crash.container, previous=crash.is_running_again))
        if step is Step.CHECK_THE_INSTALLATION:
            found.append(self._new("Check the installation", "metaray", "doctor"))
        elif step is Step.READ_THE_HEADS_LOG and not crash:
            found += self._heads_log()
        elif step is Step.DESCRIBE:
            found.append(self._describe())
        elif step is Step.RESUME:
            found += self._resume_what_is_suspended()
        elif step is Step.RAISE_THE_LIMIT:
            found += self._raise_the_limit_of_a_full_pool()
        elif step is Step.READ_THE_REPLICAS_OUTPUT:
            found += self._replicas_output()
        elif step is Step.LEAVE_THE_FAILED_VERSION:
            found += [*self._roll_back(), *self._try_the_version_again(), *self._replicas_output()]
        if _has_a_running_driver(self._root):
            found += self._look_inside()
        return found

    def in_general(self) -> list[Command]:
        root = self._root
        found = list(self._to_use())
        found.append(self._new("Explain it in a terminal", "metaray", "why", _target(root)))
        if not root.meta.is_terminating:
            found += self._to_change()
            found.append(self._new("Delete it", "kubectl", "delete", _target(root)))
        return found

    def _new(self, purpose: str, program: str, verb: str, *arguments: str) -> Command:
        return Command(purpose, self._context.command(program, verb, *arguments, namespace=self._root.meta.namespace))

    def _patch(self, purpose: str, resource: Resource, spec: Json) -> Command:
        return self._new(purpose, "kubectl", "patch", _target(resource), "--type=merge", "-p", compact({"spec": spec}))

    def _log(self, purpose: str, pod: Pod, container: str, *, previous: bool) -> Command:
        return self._new(purpose, "kubectl", "logs", pod.name, "-c", container, *(["--previous"] if previous else []))

    def _has_unclaimed_children(self) -> bool:
        return not state.other_manager(self._root) and any(each.unclaimed for each in self._root.with_descendants())

    def _migrate(self) -> Command:
        return self._new("Print the steps that hand it to metaray", "metaray", "migrate")

    def _heads_log(self) -> Iterator[Command]:
        has_ended = bool(dig(self._root.json, "status", "endTime"))
        last_head = dig(self._root.json, "status", "rayClusterStatus", "head", "podName")
        for pod in crashes.pods_at_work(self._root):
            is_meant = pod.name == last_head if has_ended else pod.metadata.labels.get(labels.NODE_TYPE) == "head"
            if is_meant and pod.ray and pod.ray.state.running:
                previous = has_ended and bool(pod.ray.last_state.terminated)
                yield self._log("Read the head's log", pod, pod.ray.name, previous=previous)
                return

    def _describe(self) -> Command:
        idle = {name for resource in self._root.with_descendants() for name in state.idle_workers(resource)}
        for pod in crashes.pods_at_work(self._root):
            if pod.is_alive and not pod.is_ready and pod.name not in idle:
                return self._new("Describe the pod", "kubectl", "describe", f"pod/{pod.name}")
        return self._new("Describe it", "kubectl", "describe", _target(self._root))

    def _resume_what_is_suspended(self) -> Iterator[Command]:
        """The outermost, since its children follow it."""
        ray_objects = (resource for resource in self._root.with_descendants() if resource.kind in kinds.RAY)
        suspended = next(filter(state.asks_for_suspension, ray_objects), None)
        if suspended and not state.is_in_a_kueue_queue(suspended):
            purpose = "Resume it" if suspended is self._root else f"Resume {suspended.kind.name} {suspended.meta.name}"
            fields = [field for field in ("suspend", "idleSuspend") if dig(suspended.json, "spec", field)]
            yield self._patch(purpose, suspended, dict.fromkeys(fields, False))

    def _raise_the_limit_of_a_full_pool(self) -> Iterator[Command]:
        pool = next((each for each in self._root.with_descendants() if each.kind is kinds.RAY_CLUSTER_POOL), None)
        if not pool:
            return
        size = PoolSize.of(pool)
        if size.limit is not None and size.in_use >= size.limit:
            yield self._one_more_cluster(pool)

    def _one_more_cluster(self, pool: Resource) -> Command:
        size = PoolSize.of(pool)
        limit = max(size.limit or 0, size.in_use) + 1
        return self._patch("Allow the pool one more cluster", pool, {"maxClusters": limit})

    def _replicas_output(self) -> Iterator[Command]:
        status = state.status_of(self._root)
        if not isinstance(status, RayServiceStatus):
            return
        if status.active_service_status.ray_cluster_name or status.pending_service_status.ray_cluster_name:
            yield self._new("Print its replicas' output", "metaray", "logs", _target(self._root))

    def _roll_back(self) -> Iterator[Command]:
        root, status = self._root, state.status_of(self._root)
        earlier = versions.way_back(status) if isinstance(status, RayServiceStatus) else None
        if earlier and not root.meta.controller and not state.asks_for_suspension(root):
            number = str(earlier.number)
            yield self._new(f"Roll back to version {number}", "metaray", "rollback", _target(root), "--to", number)

    def _try_the_version_again(self) -> Iterator[Command]:
        failed = state.failed_version(state.status_of(self._root))
        if failed and failed.cause != Cause.INVALID_SERVE_CONFIG:  # that would only be refused again
            purpose, annotation = f"Try version {failed.number} again", f"{labels.RETRY_VERSION}={failed.number}"
            yield self._new(purpose, "kubectl", "annotate", "--overwrite", _target(self._root), annotation)

    def _to_use(self) -> Iterator[Command]:
        root, status = self._root, state.status_of(self._root)
        if isinstance(status, RayJobStatus) and status.attempt:
            is_over = status.is_finished or status.job_deployment_status == State.SUSPENDED
            yield self._new("Print its output", "metaray", "logs", *([] if is_over else ["-f"]), _target(root))
        if root.meta.is_terminating:
            return
        yield from self._replicas_output()
        is_ready = status.is_condition_true("Ready")
        if root.kind is kinds.RAY_CLUSTER_POOL and is_ready and not PoolSize.of(root).is_full:
            yield self._new("Run a small job on it", "metaray", "run", "--pool", root.meta.name, *SMALL_JOB)
        if root.kind is kinds.RAY_CLUSTER and is_ready and not root.meta.controller:
            yield self._new("Run a small job on it", "metaray", "run", "--cluster", root.meta.name, *SMALL_JOB)
        yield from self._look_inside()

    def _look_inside(self) -> Iterator[Command]:
        root, name = self._root, present_cluster(self._root)
        clusters = (each for each in root.with_descendants() if each.kind is kinds.RAY_CLUSTER)
        cluster = next((each for each in clusters if each.meta.name == name and not each.meta.is_terminating), None)
        if cluster and Object.model_validate(cluster.json).true_condition("HeadPodReady"):
            yield self._new("Open Ray's dashboard", "metaray", "dashboard", _target(root))
            yield self._new("Open a shell in its head", "metaray", "exec", _target(root))

    def _to_change(self) -> Iterator[Command]:
        root = self._root
        job_state = dig(root.json, "status", "jobDeploymentStatus")
        if job_state in (State.COMPLETE, State.FAILED, State.VALIDATION_FAILED):
            return
        if root.meta.controller:  # an owner would undo the change
            return
        yield self._new("Change it", "kubectl", "edit", _target(root))
        if state.status_of(root).condition("SpecValid") or state.other_manager(root):  # no field would have an effect
            return
        yield from self._roll_back()
        if root.kind is kinds.RAY_CLUSTER_POOL:
            yield from self._to_grow_the_pool()
        elif state.asks_for_suspension(root):
            yield from self._resume_what_is_suspended()
        elif _may_be_suspended(root):
            yield self._patch("Suspend it", root, {"suspend": True})

    def _to_grow_the_pool(self) -> Iterator[Command]:
        pool, size = self._root, PoolSize.of(self._root)
        if size.is_full:
            yield self._one_more_cluster(pool)
        elif not size.is_at_its_limit and size.spare < MAX_SPARE:
            yield self._new("Keep one more spare", "kubectl", "scale", _target(pool), f"--replicas={size.spare + 1}")


def present_cluster(root: Resource) -> str:
    """The name of the cluster that a command on this object means, if any. It may have gone."""
    status = state.status_of(root)
    if isinstance(status, RayJobStatus):
        return status.ray_cluster_name
    if isinstance(status, RayServiceStatus):  # the pending one only until a first one serves
        return status.active_service_status.ray_cluster_name or status.pending_service_status.ray_cluster_name
    return root.meta.name if root.kind is kinds.RAY_CLUSTER else ""


def _target(resource: Resource) -> str:
    return f"{resource.kind.name.lower()}/{resource.meta.name}"


def _has_a_running_driver(root: Resource) -> bool:
    status = state.status_of(root)
    return isinstance(status, RayJobStatus) and status.job_status == "RUNNING" and not status.attempt_is_over


def _may_be_suspended(root: Resource) -> bool:
    if state.is_in_a_kueue_queue(root):
        return False
    if root.kind is not kinds.RAY_JOB:
        return True
    spec = read_spec(RayJobSpec, root.json.get("spec") or {}, root.meta.annotations).model
    return bool(spec and not any(suspension_problems(spec)))
