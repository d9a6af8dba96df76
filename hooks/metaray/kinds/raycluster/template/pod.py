"""`template`: from a group's pod template to the pod that is created."""

from copy import deepcopy

from metaray.api.raycluster import GroupSpec
from metaray.kinds.raycluster import ray_ports, room
from metaray.kinds.raycluster.features.base import RayPod
from metaray.kinds.raycluster.features.registry import FEATURES
from metaray.kinds.raycluster.ray_auth import RayAuth
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template import command, environment, hashes, probes, ray_start
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json, dig, pick, present
from metaray.reconcile.sync import Sync

_WAIT_FOR_HEAD = """\
trap 'exit 143' TERM
echo "Waiting for the head at $0:$1"
until timeout 2 bash -c ': <"/dev/tcp/$0/$1"' "$0" "$1" 2>/dev/null; do
  if ((SECONDS < 60)); then sleep 0.2; else sleep 2; fi
done"""


def group_pod(sync: Sync, cluster: Cluster, group: GroupSpec, auth: RayAuth) -> Json:
    """What all pods of a group have in common: everything but the name and the replica's labels."""
    pod = RayPod(sync, cluster, group, auth, {"metadata": _metadata(cluster, group), "spec": deepcopy(group.pod_spec)})
    start_line, settings = ray_start.start_line(cluster, group), cluster.settings

    if not group.is_head and settings.enable_init_container_injection:
        waiter = _head_waiter(sync, cluster, group)
        containers.append(pod.spec, "initContainers", waiter)
        pod.grpc_clients.append(waiter)
    for feature in FEATURES:
        feature.configure(pod)
    _share_logs(pod.spec, pod.sidecars)
    _share_memory(group, pod.spec)
    command.configure(pod.json, settings.shell, start_line)
    environment.configure(cluster, group, pod.spec, start_line)
    probes.configure(cluster, group, pod.ray)
    containers.append_absent(
        pod.ray, "ports", {"name": "metrics", "containerPort": ray_ports.of(group, ray_ports.METRICS)}
    )
    pod.spec["containers"] += settings.head_sidecar_containers if group.is_head else settings.worker_sidecar_containers
    return pod.json


def named_pod(common: Json, name: str, own_labels: dict[str, str]) -> Json:
    metadata = {**common["metadata"], "name": name, "labels": common["metadata"]["labels"] | own_labels}
    return {**kinds.POD.new(name), "metadata": metadata, "spec": common["spec"]}


def _metadata(cluster: Cluster, group: GroupSpec) -> Json:
    written = group.template.get("metadata", {})
    label_set = cluster.settings.default_pod_labels | cluster.node_labels(group.node_type) | {labels.IS_RAY_NODE: "yes"}
    label_set |= labels.inheritable(written.get("labels", {})) | group.labels
    label_set |= {labels.CLUSTER: cluster.name, labels.NODE_TYPE: group.node_type, labels.GROUP: group.name}
    if cluster.origin == "RayService":
        label_set[labels.SERVE] = str(not group.is_head and cluster.workers_have_proxies).lower()
    annotations = cluster.settings.default_pod_annotations | labels.inheritable(written.get("annotations", {}))
    annotations |= hashes.annotations(cluster, group)
    if cluster.has_true_annotation(command.KEEP):
        annotations[command.KEEP] = "true"
    return {"labels": label_set, "annotations": annotations, **pick(written, "finalizers")}


def _head_waiter(sync: Sync, cluster: Cluster, group: GroupSpec) -> Json:
    """It mounts none of the user's volumes: one that a sidecar serves does not exist before that sidecar starts."""
    return {
        "name": "wait-gcs-ready",
        **pick(group.ray_container, "image", "imagePullPolicy", "securityContext", "env"),
        "command": cluster.settings.shell,
        "args": [_WAIT_FOR_HEAD, cluster.head_host, cluster.gcs_port],
        "resources": sync.within_limits(room.HEAD_WAITER),
    }


def _share_memory(group: GroupSpec, spec: Json) -> None:
    if "plasma-directory" not in group.ray_start_params:
        ray = spec["containers"][0]
        size = dig(ray, "resources", "limits", "memory") or dig(ray, "resources", "requests", "memory")
        volume = {"name": "shared-mem", "emptyDir": present(medium="Memory", sizeLimit=size)}
        containers.mount(spec, ray, volume, "/dev/shm")


def _share_logs(spec: Json, sidecars: list[Json]) -> None:
    """Lets sidecars see Ray's session directory, on the user's own volume if there is one."""
    if sidecars:
        ray = spec["containers"][0]
        containers.mount(spec, ray, {"name": "ray-logs", "emptyDir": {}}, "/tmp/ray")
        shared = containers.mount_at(ray, "/tmp/ray") or {}
        for sidecar in sidecars:
            if not containers.mount_at(sidecar, "/tmp/ray"):
                containers.append(sidecar, "volumeMounts", shared)
