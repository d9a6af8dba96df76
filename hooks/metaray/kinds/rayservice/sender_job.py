"""The Job that sends a cluster a Serve config, with the files and variables of its version."""

from metaray.api.serve_versions import ServeVersion
from metaray.kinds.inputs import env_from, working_dir
from metaray.kinds.raycluster.helpers import helper_jobs, helper_pods
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json, compact, digest
from metaray.protocol.objects import Object

MODULES = ("dashboard", "hiding", "variables", "package", "requirements", "named_files", "serve_inputs", "send_config")
_SCRATCH = "/var/run/metaray/scratch"
_LATE_SECONDS = 10


def name_for(cluster: ObservedCluster, purpose: object) -> str:
    return f"{cluster.name}-{digest(purpose)[:8]}"


def want(
    rayservice: RayService, cluster: ObservedCluster, name: str, order: Json, version: ServeVersion | None
) -> None:
    sync = rayservice.sync
    if sync.children.has(kinds.JOB, name):
        rayservice.draft.hold(kinds.JOB, name)
        return
    senders = rayservice.child_labels | {labels.HELPER_OF: cluster.name}
    if helper_pods.first_unfinished(sync, senders):  # an earlier config must not arrive after this one
        rayservice.draft.requeue_after(0.5)
        return
    job = helper_jobs.small_job(sync, name, senders, cluster.cluster, cluster.auth(sync), [], backoffLimit=0)
    pod_spec = job["spec"]["template"]["spec"]
    (container,) = pod_spec["containers"]
    order = {**order, "address": cluster.dashboard_address}
    if sync.settings.ip_family == "IPv6":
        order["config"] = _on_both_families(order["config"])
    if version:
        order |= _mount_inputs(version, pod_spec, container)
    container["command"] = containers.python(sync.settings.shell, program(*MODULES), compact(order))
    lack = "is to keep the files" if order.get("onlyFiles") else "lacks the Serve config"
    rayservice.draft.want(job, f"RayCluster {cluster.name} {lack}")


def has_failed(rayservice: RayService, job: Object) -> bool:
    if job.true_condition("Failed"):
        return True
    return any(end.get("exitCode") for end in helper_pods.exits(rayservice.sync, job))


def has_ended(rayservice: RayService, job: Object) -> bool:
    """A mesh's sidecar can keep the Job itself from ending."""
    sync = rayservice.sync
    if job.true_condition("Complete", "Failed"):
        return True
    is_late = sync.seconds_since(job.metadata.creation_timestamp or sync.now) > _LATE_SECONDS
    return is_late and bool(helper_pods.exits(sync, job))


def _on_both_families(config: Json) -> Json:
    """Serve's own default is IPv4 alone. The config keeps its id, and malformed options stay for Ray to refuse."""
    options = config.get("http_options") or {}
    if not isinstance(options, dict) or options.get("host") not in (None, "0.0.0.0"):
        return config
    return config | {"http_options": options | {"host": "::"}}


def _mount_inputs(version: ServeVersion, pod_spec: Json, container: Json) -> Json:
    """Each version has a pod of its own, so no mount has to be refreshed."""
    order = env_from.mount(version.env_from, pod_spec, container)
    if version.working_dir_from:
        order |= working_dir.mount(version.working_dir_from, pod_spec, container) | {"scratch": _SCRATCH}
        containers.mount(pod_spec, container, {"name": "metaray-scratch", "emptyDir": {}}, _SCRATCH)
    return order
