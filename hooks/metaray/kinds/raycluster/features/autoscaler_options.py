"""`enableInTreeAutoscaling` and `autoscalerOptions`: Ray's autoscaler as a sidecar of the head."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.kinds.raycluster import room
from metaray.kinds.raycluster.features.base import Feature, RayPod
from metaray.kinds.raycluster.ray_release import RayRelease
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import containers, labels
from metaray.kube.containers import env_entry, field_variable, label_variable, named, variable
from metaray.kube.json import Json, pick, present
from metaray.reconcile.sync import Sync

_V2 = "RAY_enable_autoscaler_v2"
_START_COMMAND = "KUBERAY_GEN_AUTOSCALER_START_CMD"
_START = "ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) --cluster-namespace $(RAY_CLUSTER_NAMESPACE)"
_OVERRIDES = ("image", "imagePullPolicy", "resources", "securityContext", "command", "args")


def start_params(cluster: Cluster) -> dict[str, str]:
    return {"no-monitor": "true"} if cluster.spec.enable_in_tree_autoscaling else {}


def configure(pod: RayPod) -> None:
    cluster = pod.cluster
    if not cluster.spec.enable_in_tree_autoscaling:
        return
    spec, version = pod.spec, cluster.spec.autoscaler_options.version
    if _forbids_restarts(cluster):
        spec["restartPolicy"] = "Never"
    if not pod.group.is_head:
        return
    if version:
        containers.append(pod.ray, "env", variable(_V2, str(version == "v2").lower()))
    sidecar = _sidecar(pod.sync, cluster)
    pod.add_sidecar(sidecar)
    pod.grpc_clients.append(sidecar)


def problems(cluster: Cluster) -> Iterator[Problem]:
    options, is_on = cluster.spec.autoscaler_options, cluster.spec.enable_in_tree_autoscaling
    entry = env_entry(cluster.head.ray_container, _V2)
    v2_by_env = bool(entry and entry.get("value", "").lower() in ("1", "true"))
    if v2_by_env and not is_on:
        yield Problem(("enableInTreeAutoscaling",), f"must be true when the head sets {_V2}")
    if is_on and entry and options.version:
        yield Problem(("autoscalerOptions", "version"), f"cannot be combined with the head's {_V2}")
    if (options.idle_timeout_seconds or 0) < 0:
        yield Problem(("autoscalerOptions", "idleTimeoutSeconds"), "cannot be negative")
    if named(options.env, _START_COMMAND):
        yield Problem(("autoscalerOptions", "env"), f"cannot set {_START_COMMAND}")
    for path, group in cluster.spec.groups_by_path:
        if is_on and _forbids_restarts(cluster) and group.pod_spec.get("restartPolicy", "Never") != "Never":
            rule = "must be Never with autoscaler v2, unless rayVersion is 2.56 or later"
            yield Problem((*path, "template", "spec", "restartPolicy"), rule)
    yield from _idle_problems(cluster, is_v1=options.version == "v1" or bool(entry and not v2_by_env))
    yield from _group_problems(cluster, is_v2=v2_by_env or options.version == "v2")


def _idle_problems(cluster: Cluster, *, is_v1: bool) -> Iterator[Problem]:
    if not cluster.spec.idle_termination_options:
        return
    field = ("idleTerminationOptions",)
    if is_v1 or not cluster.spec.enable_in_tree_autoscaling:
        yield Problem(field, "needs enableInTreeAutoscaling, with autoscaler v2")
    if cluster.maker:
        yield Problem(field, f"is not allowed in the cluster of a {cluster.maker}")


def _group_problems(cluster: Cluster, *, is_v2: bool) -> Iterator[Problem]:
    for index, group in enumerate(cluster.spec.worker_group_specs):
        path = ("workerGroupSpecs", index)
        if group.suspend and cluster.spec.enable_in_tree_autoscaling:
            yield Problem((*path, "suspend"), "cannot be combined with enableInTreeAutoscaling")
        if (group.idle_timeout_seconds or 0) < 0:
            yield Problem((*path, "idleTimeoutSeconds"), "cannot be negative")
        if group.idle_timeout_seconds is not None and not is_v2:
            yield Problem((*path, "idleTimeoutSeconds"), "needs autoscalerOptions.version v2")
        if group.priority and not (is_v2 and cluster.declares(RayRelease(2, 56))):
            yield Problem((*path, "priority"), "needs autoscalerOptions.version v2 and rayVersion 2.56.0 or later")


def _forbids_restarts(cluster: Cluster) -> bool:
    """Before Ray 2.56, autoscaler v2 terminates any pod whose raylet has died once."""
    return cluster.spec.autoscaler_options.version == "v2" and not cluster.declares(RayRelease(2, 56))


def _sidecar(sync: Sync, cluster: Cluster) -> Json:
    options = cluster.spec.autoscaler_options
    start = _START
    if cluster.gcs_port != "6379" and cluster.runs(RayRelease(2, 61)):
        start += f" --gcs-address 127.0.0.1:{cluster.gcs_port}"
    env = [
        label_variable("RAY_CLUSTER_NAME", labels.CLUSTER),
        field_variable("RAY_CLUSTER_NAMESPACE", "metadata.namespace"),
        field_variable("RAY_HEAD_POD_NAME", "metadata.name"),
        variable("KUBERAY_CRD_VER", "v1"),
        variable(_START_COMMAND, start),
    ]
    return {
        "name": "autoscaler",
        **pick(cluster.head.ray_container, "image"),
        "imagePullPolicy": "IfNotPresent",
        "command": cluster.settings.shell,
        "args": [start],
        "env": [*env, *options.env],
        "resources": sync.within_limits(room.AUTOSCALER),
        **present(envFrom=options.env_from, volumeMounts=options.volume_mounts),
        **pick(options.as_json(), *_OVERRIDES),
    }


FEATURE = Feature(problems=problems, configure=configure, head_start_params=start_params)
