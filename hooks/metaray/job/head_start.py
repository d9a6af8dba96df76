"""The submitter's head start: its pod comes up while Ray does, and waits until Ray has every node.

That is the same as waiting for the cluster to be ready only where a pod's readiness is Ray's alone.
"""

from metaray.api.raycluster import GroupSpec
from metaray.api.rayjob import Mode
from metaray.cluster.dashboard import Running
from metaray.job import submitter, submitter_end
from metaray.job.run import Run
from metaray.kube import kinds, labels

_MOST_WORKERS = 100
_PATIENCE_SECONDS = 10


def nodes_to_await(run: Run) -> int:
    """How many nodes a submitter that starts now has to wait for. 0 if it may not start yet."""
    running = run.cluster
    if run.mode != Mode.K8S_JOB or run.spec.cluster_selector or submitter.has_own_command(run) or not running:
        return 0
    spec, status = running.cluster.spec, running.status
    is_current = status.observed_generation == running.cluster.meta.generation
    every_pod_runs = status.head.pod_ip and status.available_worker_replicas == spec.desired_workers
    if is_current and every_pod_runs and spec.desired_workers <= _MOST_WORKERS and _is_ready_with_ray(running):
        return spec.desired_workers + 1
    return 0


def is_taken(run: Run) -> bool:
    job = submitter_end.observed_job(run)
    return bool(job and labels.AWAITED_NODES in job.metadata.labels)


def end_if_overtaken(run: Run) -> None:
    """For a job that Ray lacks. A ready cluster can have fewer nodes than were awaited, as after a scale-down."""
    job = submitter_end.observed_job(run)
    ready = run.cluster.status.state_transition_times.get("ready") if run.cluster else None
    if job and is_taken(run) and ready and run.sync.seconds_since(ready) >= _PATIENCE_SECONDS:
        run.draft.drop(kinds.JOB, job.metadata, "the cluster is ready, and it still waits for nodes")


def _is_ready_with_ray(running: Running) -> bool:
    settings = running.cluster.settings
    has_sidecars = settings.head_sidecar_containers or settings.worker_sidecar_containers
    return not has_sidecars and not any(map(_has_own_readiness, running.cluster.spec.groups))


def _has_own_readiness(group: GroupSpec) -> bool:
    has_sidecars = len(group.containers) > 1 or any(
        container.get("restartPolicy") == "Always" for container in group.pod_spec.get("initContainers", [])
    )
    probes = group.ray_container.keys() & {"readinessProbe", "startupProbe"}
    return bool(has_sidecars or probes or group.pod_spec.get("readinessGates"))
